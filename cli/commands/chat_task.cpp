// Training a language model on conversations and texts.

#include <filesystem>

#include "commands/interrupts.h"
#include "commands/task.h"
#include "core/file.h"
#include "data/chats.h"
#include "data/compression.h"
#include "penlight/internal/tooling.hpp"

namespace penlight::cli {
namespace {

constexpr int64_t kDefaultChatsPerStep = 4;
/// In --out, for a model that has no adapter, or whose --trainable may reach past it.
constexpr const char* kWeightsInFolder = "/model.safetensors";

void refuse_options_for_tables(const Options& options) {
  const DataOptions& reading = options.reading;
  const std::pair<const char*, bool> given[] = {
      {"--loss", !options.loss.empty()},         {"--label-column", !reading.label_column.empty()},
      {"--features", !reading.features.empty()}, {"--decimal", !reading.decimal.empty()},
      {"--header", !reading.header.empty()},     {"--classes", !reading.classes.empty()},
      {"--mean", !reading.mean.empty()},         {"--std", !reading.deviation.empty()}};
  for (const auto& [name, is_given] : given) {
    if (is_given) throw UsageError(text(name, " does not apply to a language model"));
  }
}

/// Fails unless files could now be put in the folder, once it is made. Leaves nothing behind.
void require_writable_folder(const std::string& folder) {
  std::filesystem::path missing = std::filesystem::path(folder) / "adapter_model.safetensors";
  while (missing.has_parent_path() && missing.has_relative_path() &&
         !exists(missing.parent_path().string())) {
    missing = missing.parent_path();
  }
  require_writable(missing.string());
}

Options with_default_optimizer(Options options) {
  if (options.optimizer.empty()) options.optimizer = "adamw";
  return options;
}

class ChatTask final : public Task {
 public:
  ChatTask(const Model& model, const Options& options)
      : options_(options),
        module_(make_training_module(model, options, Loss::none)),
        model_(module_, options.context),
        optimizer_(make_optimizer(module_, with_default_optimizer(options))),
        examples_(read_examples(options.data)) {
    if (!options.adapter.empty()) model_.load_adapter(options.adapter);
  }

  TrainingModule& module() override { return module_; }
  Optimizer& optimizer() override { return optimizer_; }
  int64_t samples() const override { return std::ssize(examples_); }
  int64_t batch_size() const override {
    return options_.batch_size > 0 ? options_.batch_size : kDefaultChatsPerStep;
  }
  const DataRecord& record() const override { return record_; }

  int64_t count_steps() override { return (samples() + batch_size() - 1) / batch_size(); }

  void read_test_data() override {
    if (!options_.eval.empty()) test_examples_ = read_examples(options_.eval);
  }

  bool has_test_data() const override { return !test_examples_.empty(); }

  void check_resumption() const override {}

  double step(std::span<const int64_t> indices) override {
    std::vector<Conversation> batch;
    for (const int64_t index : indices) batch.push_back(examples_[index]);
    const Interruptible interruptible(module_);
    return model_.step(optimizer_, batch);
  }

  std::optional<Metrics> test() override {
    if (test_examples_.empty()) return std::nullopt;
    const Interruptible interruptible(module_);
    return Metrics{.samples = std::ssize(test_examples_), .loss = model_.loss(test_examples_)};
  }

  void save_result() override {
    if (model_.has_adapter()) model_.save_adapter(options_.out);
    if (model_.has_adapter() && options_.trainable.empty()) return;
    create_folder(options_.out);
    module_.save_weights(options_.out + kWeightsInFolder, options_.changing_only);
  }

 private:
  /// Checks them all now, so that a wrong one cannot end a run half way.
  std::vector<Conversation> read_examples(const std::string& path) const {
    const Bytes bytes = read_file(path);
    std::vector<Conversation> examples;
    for (Chat& chat : reading(path, [&] { return read_chats(bytes); })) {
      reading(text(path, ": line ", chat.line), [&] {
        const detail::Conversations borrowed({&chat.conversation, 1});
        detail::check(tooling::check_example(module_.c_module(), *borrowed.data()));
      });
      examples.push_back(std::move(chat.conversation));
    }
    return examples;
  }

  const Options& options_;
  TrainingModule module_;
  LanguageModel model_;
  Optimizer optimizer_;
  std::vector<Conversation> examples_;
  std::vector<Conversation> test_examples_;
  /// Empty: text is read in only one way.
  DataRecord record_;
};

}  // namespace

std::unique_ptr<Task> make_chat_task(const Model& model, const Options& options) {
  if (has_loss_options(options)) {
    throw UsageError("a language model holds its own loss, which takes no options");
  }
  refuse_options_for_tables(options);
  require_writable_folder(options.out);
  return std::make_unique<ChatTask>(model, options);
}

}  // namespace penlight::cli
