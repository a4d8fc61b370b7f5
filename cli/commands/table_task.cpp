// Training on samples of numbers: rows, arrays or images.

#include <algorithm>

#include "commands/interrupts.h"
#include "commands/record.h"
#include "commands/task.h"
#include "commands/terminal.h"

namespace penlight::cli {
namespace {

class TableTask final : public Task {
 public:
  TableTask(const Model& model, const Options& options, bool resumes)
      : options_(options),
        loss_(choose_loss(model, options)),
        module_(make_training_module(model, options, loss_)),
        optimizer_(make_optimizer(module_, options)),
        batch_size_(choose_batch_size(module_, options)),
        reading_(training_data_options(resumes)),
        table_(read_table(options.data, Split::train, reading_)),
        batches_(make_batches(options.data, table_, module_, loss_, reading_)),
        data_record_(record_of(table_, reading_)) {
    data_record_.source = options.data;
    data_record_.escape.clear();
    data_record_.loss = options.loss;
  }

  TrainingModule& module() override { return module_; }
  Optimizer& optimizer() override { return optimizer_; }
  int64_t samples() const override { return batches_.samples(); }
  int64_t batch_size() const override { return batch_size_.size; }
  const DataRecord& record() const override { return data_record_; }

  int64_t count_steps() override {
    const int64_t samples = batches_.samples();
    if (options_.noise_multiplier) {
      if (batch_size_.fixed) {
        fail(options_.model,
             ": the batches of private steps vary in size; export the model with a dynamic batch "
             "size");
      }
      return (samples + batch_size_.size - 1) / batch_size_.size;
    }
    int64_t steps = samples / batch_size_.size;
    const int64_t rest = samples % batch_size_.size;
    // Batch norm cannot train on one value for each channel, so a last sample may have to go too.
    if (rest > 0 && !batch_size_.fixed && (rest > 1 || steps == 0 || takes_one_sample())) {
      ++steps;
    }
    if (steps == 0) {
      fail(options_.data, ": there are ", samples,
           " samples, but the export takes only batches of ", batch_size_.size,
           "; export it with a dynamic batch size");
    }
    return steps;
  }

  void read_test_data() override {
    const DataOptions reading =
        data_options(module_, loss_, options_, data_record_, /*adds_classes=*/false);
    const bool asked = !options_.eval.empty();
    const std::string& path = asked ? options_.eval : options_.data;
    try {
      const std::optional<Table> table =
          asked ? read_table(path, Split::test, reading) : read_test_split(path, reading);
      if (!table) return;
      test_batches_ = make_batches(path, *table, module_, loss_, reading);
      evaluate(module_, loss_, options_, *test_batches_, batch_size_,
               std::min(test_batches_->samples(), batch_size_.size));
    } catch (const std::runtime_error& error) {
      if (asked) throw;
      warn(text("training without evaluation: ", error.what()));
      test_batches_.reset();
    }
  }

  bool has_test_data() const override { return test_batches_.has_value(); }

  void check_resumption() const override {
    if (reading_.recorded.source == options_.checkpoint) {
      require_same_reading(reading_.recorded, data_record_);
    }
  }

  double step(std::span<const int64_t> indices) override {
    const std::vector<Tensor>& inputs = batches_.gather(indices);
    const Interruptible interruptible(module_);
    return only_number(module_.step(optimizer_, inputs)[0]);
  }

  std::optional<Metrics> test() override {
    if (!test_batches_) return std::nullopt;
    return evaluate(module_, loss_, options_, *test_batches_, batch_size_,
                    test_batches_->samples());
  }

  void save_result() override {
    detail::check(tooling::save_weights(module_.c_module(), options_.out, options_.changing_only,
                                        to_metadata(data_record_)));
    const bool has_choices = !data_record_.classes.empty() || !data_record_.features.empty() ||
                             !reading_.mean.empty() || !reading_.deviation.empty();
    if (options_.out.ends_with(".ptd") && has_choices) {
      warn(
          "a .ptd does not record how the data was read, so give eval and run the same "
          "--classes, --features, --mean and --std");
    }
  }

 private:
  /// A run whose checkpoint has numbered the classes takes no more.
  DataOptions training_data_options(bool resumes) const {
    const DataRecord recorded = find_record(options_);
    const bool numbered = resumes && recorded.source == options_.checkpoint;
    return data_options(module_, loss_, options_, recorded, /*adds_classes=*/!numbered);
  }

  bool takes_one_sample() {
    const std::vector<Tensor>& inputs = batches_.gather(index_range(0, 1));
    try {
      module_.prepare_step(optimizer_, inputs);
      return true;
    } catch (const Error& error) {
      warn(text("dropping each epoch's last batch, of one sample: ", error.what()));
      return false;
    }
  }

  const Options& options_;
  Loss loss_;
  TrainingModule module_;
  Optimizer optimizer_;
  BatchSize batch_size_;
  DataOptions reading_;
  Table table_;
  Batches batches_;
  DataRecord data_record_;
  std::optional<Batches> test_batches_;
};

}  // namespace

std::unique_ptr<Task> make_table_task(const Model& model, const Options& options, bool resumes) {
  if (extension(options.data) == ".jsonl" || !options.adapter.empty() || options.context > 0) {
    throw UsageError(text(options.model,
                          ": .jsonl data, --adapter and --context are for a language model, as "
                          "penlight.export_language_model writes it"));
  }
  return std::make_unique<TableTask>(model, options, resumes);
}

}  // namespace penlight::cli
