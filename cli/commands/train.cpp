// penlight train

#include <algorithm>

#include "commands/interrupts.h"
#include "commands/log.h"
#include "commands/metrics.h"
#include "commands/position.h"
#include "commands/terminal.h"

namespace penlight::cli {
namespace {

constexpr double kSecondsBetweenCheckpoints = 30;

class Trainer {
 public:
  Trainer(const Model& model, const Options& options)
      : options_(options),
        loss_(choose_loss(model, options)),
        module_(make_training_module(model, options, loss_)),
        optimizer_(make_optimizer(module_, options)),
        batch_size_(choose_batch_size(module_, options)),
        table_(read_table(options.data, Split::train, data_options(module_, options))),
        batches_(make_batches(options.data, table_, module_, loss_, options)),
        bar_(options.json) {
    count_steps();
    set_schedule();
    read_test_data();
    if (options.resume && exists(options.checkpoint)) resume();
    if (!options.log.empty()) log_ = open_log(options.log, position_.step);
    if (position_.step == 0) warn_of_unstored_weights();
  }

  /// Returns the number of the signal that stopped it, or 0.
  int train() {
    catch_interrupts();
    clock_ = {};
    int signal = 0;
    try {
      while (position_.epoch < options_.epochs) train_epoch();
      if (!metrics_) test();
    } catch (const std::exception& error) {
      bar_.clear();
      signal = interruption();
      if (signal == 0) {
        keep_progress();
        fail("after step ", position_.step, ": ", error.what(), advice(error));
      }
      save_checkpoint();
    }
    module_.save_weights(options_.out, options_.changing_only);
    report(signal != 0);
    return signal;
  }

 private:
  void warn_of_unstored_weights() const {
    std::vector<std::string> names;
    for (const TensorInfo& weight : module_.weights()) {
      if (!weight.stored) names.push_back(weight.name);
    }
    if (names.empty()) return;
    warn(text("the file holds no values for ", names, "; give them with --weights"));
  }

  void count_steps() {
    const int64_t samples = batches_.samples();
    steps_per_epoch_ = samples / batch_size_.size;
    const int64_t rest = samples % batch_size_.size;
    // Batch norm cannot train on one value for each channel, so a last sample may have to go too.
    if (rest > 0 && !batch_size_.fixed &&
        (rest > 1 || steps_per_epoch_ == 0 || takes_one_sample())) {
      ++steps_per_epoch_;
    }
    if (steps_per_epoch_ == 0) {
      fail(options_.data, ": there are ", samples,
           " samples, but the export takes only batches of ", batch_size_.size,
           "; penlight.export makes the batch dynamic");
    }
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

  int64_t total_steps() const { return options_.epochs * steps_per_epoch_; }

  void set_schedule() {
    const int64_t warmup = options_.warmup_steps;
    const int64_t rest = std::max<int64_t>(total_steps() - warmup, 1);
    if (options_.schedule == "cosine") {
      scheduler_ = CosineAnnealingLR(optimizer_, {.T_max = rest, .warmup_steps = warmup});
    } else if (options_.schedule == "linear") {
      scheduler_ = LinearLR(
          optimizer_,
          {.start_factor = 1, .end_factor = 0, .total_iters = rest, .warmup_steps = warmup});
    } else if (warmup > 0) {
      scheduler_ = StepLR(optimizer_, {.gamma = 1, .warmup_steps = warmup});
    }
  }

  /// Tries one batch now, so that a model that cannot be evaluated does not end the run later.
  void read_test_data() {
    DataOptions reading = data_options(module_, options_);
    reading.classes = table_.classes;
    reading.features = table_.features;
    const bool asked = !options_.eval.empty();
    const std::string& path = asked ? options_.eval : options_.data;
    try {
      const std::optional<Table> table =
          asked ? read_table(path, Split::test, reading) : read_test_split(path, reading);
      if (!table) return;
      test_batches_ = make_batches(path, *table, module_, loss_, options_);
      evaluate(module_, loss_, *test_batches_, batch_size_,
               std::min(test_batches_->samples(), batch_size_.size));
    } catch (const std::runtime_error& error) {
      if (asked) throw;
      warn(text("training without evaluation: ", error.what()));
      test_batches_.reset();
    }
  }

  /// What a resumed run must share with the one that was saved.
  Extras settings() const {
    static constexpr const char* kDefault = "(the default)";
    const auto number = [](std::optional<double> value) {
      return value ? formatted("%.15g", *value) : kDefault;
    };
    const bool decays = options_.schedule != "constant";
    return {{"a data set of", text(batches_.samples(), " samples")},
            {"--batch-size", text(batch_size_.size)},
            {"--seed", text(options_.seed)},
            {"--loss", options_.loss.empty() ? kDefault : options_.loss},
            {"--lr", number(options_.lr)},
            {"--momentum", number(options_.momentum)},
            {"--weight-decay", number(options_.weight_decay)},
            {"--max-grad-norm", number(options_.max_grad_norm)},
            {"--warmup-steps", text(options_.warmup_steps)},
            {"--schedule",
             options_.schedule + (decays ? text(" over ", options_.epochs, " epochs") : "")}};
  }

  void resume() {
    const Extras extras = module_.load_checkpoint(options_.checkpoint, optimizer_);
    position_ = reading(options_.checkpoint, [&] { return from_extras(extras, settings()); });
    first_step_ = position_.step;
    if (!options_.json) warn(text("resuming after step ", position_.step));
  }

  void train_epoch() {
    const std::vector<int64_t> order =
        shuffled_indices(batches_.samples(), options_.seed, position_.epoch);
    if (position_.batch == 0) position_ = {.epoch = position_.epoch, .step = position_.step};
    while (position_.batch < steps_per_epoch_) {
      const int64_t first = position_.batch * batch_size_.size;
      train_step(
          std::span(order).subspan(first, std::min(batch_size_.size, std::ssize(order) - first)));
      const int64_t every = options_.checkpoint_every;
      if (every > 0 ? position_.step % every == 0
                    : since_checkpoint_.seconds() > kSecondsBetweenCheckpoints) {
        save_checkpoint();
      }
    }
    ++position_.epoch;
    position_.batch = 0;
    if (options_.checkpoint_every == 0 || position_.epoch == options_.epochs) save_checkpoint();
    test();
    report_epoch();
  }

  void train_step(std::span<const int64_t> indices) {
    const Stopwatch stopwatch;
    const std::vector<Tensor>& inputs = batches_.gather(indices);
    const double rate = optimizer_.lr();
    double loss = 0;
    {
      const Interruptible interruptible(module_);
      loss = only_number(module_.step(optimizer_, inputs)[0]);
    }
    if (scheduler_) scheduler_->step();
    metrics_.reset();
    ++position_.step;
    ++position_.batch;
    position_.loss_sum += loss * static_cast<double>(indices.size());
    position_.samples += std::ssize(indices);
    samples_trained_ += std::ssize(indices);
    seconds_trained_ += stopwatch.seconds();

    curve_.add(loss);
    if (log_) log(record("step", position_.epoch + 1).set("loss", loss).set("lr", rate));
    const auto steps_done = static_cast<double>(position_.step - first_step_);
    const auto steps_left = static_cast<double>(total_steps() - position_.step);
    bar_.update(
        {.epoch = position_.epoch + 1,
         .epochs = options_.epochs,
         .fraction = static_cast<double>(position_.batch) / static_cast<double>(steps_per_epoch_),
         .loss = position_.mean_loss(),
         .samples_per_second = samples_per_second(),
         .seconds_left = clock_.seconds() / steps_done * steps_left});
  }

  void test() {
    if (!test_batches_) return;
    metrics_ = evaluate(module_, loss_, *test_batches_, batch_size_, test_batches_->samples());
  }

  void save_checkpoint() {
    if (options_.checkpoint.empty()) return;
    module_.save_checkpoint(options_.checkpoint, optimizer_, to_extras(position_, settings()));
    since_checkpoint_ = {};
  }

  /// After a failure, which is the one to report.
  void keep_progress() {
    try {
      if (position_.step > first_step_) save_checkpoint();
    } catch (const Error&) {
      return;
    }
  }

  static const char* advice(const std::exception& error) {
    const auto* failure = dynamic_cast<const Error*>(&error);
    if (failure == nullptr || failure->status() != Status::not_finite) return "";
    return "; try a lower --lr or --max-grad-norm 1";
  }

  double samples_per_second() const {
    return static_cast<double>(samples_trained_) / seconds_trained_;
  }

  Json record(const char* event, int64_t epoch) const {
    return Json()
        .set("event", event)
        .set("epoch", epoch)
        .set("step", position_.step)
        .set("seconds", clock_.seconds());
  }

  void log(const Json& json) const { write_text(log_, json.text() + "\n", options_.log); }

  void report_epoch() {
    if (log_) log(with_results(record("epoch", position_.epoch)));
    if (options_.json) return;
    bar_.clear();
    print(text("epoch ", position_.epoch, "/", options_.epochs,
               formatted(": loss %.4f", position_.mean_loss()),
               samples_trained_ > 0 ? formatted(", %.0f samples/s", samples_per_second()) : "",
               metrics_ ? "; test " + metrics_->summary() : ""));
  }

  Json with_results(Json json) const {
    json.set("loss", position_.mean_loss()).set("samples_per_second", samples_per_second());
    if (metrics_) json.set("test_loss", metrics_->loss).set("accuracy", metrics_->accuracy);
    return json;
  }

  void report(bool interrupted) const {
    if (options_.json) {
      Json json = with_results(record(interrupted ? "interrupted" : "finished", position_.epoch));
      json.set("batch_size", batch_size_.size).set("out", options_.out);
      print_json(with_names(json, table_));
      return;
    }
    curve_.print(position_.step);
    print_names(table_);
    if (metrics_) print(text("test ", metrics_->summary()));
    print(text(interrupted ? "interrupted; " : "", "wrote the weights after step ", position_.step,
               " to ", options_.out));
    if (interrupted && !options_.checkpoint.empty()) print("add --resume to go on");
  }

  const Options& options_;
  Loss loss_;
  TrainingModule module_;
  Optimizer optimizer_;
  std::optional<LRScheduler> scheduler_;
  BatchSize batch_size_;
  Table table_;
  Batches batches_;
  std::optional<Batches> test_batches_;
  int64_t steps_per_epoch_ = 0;
  Position position_;
  /// Of the present weights, if they have been evaluated.
  std::optional<Metrics> metrics_;

  // Of this process alone, in a run that was resumed.
  int64_t first_step_ = 0;
  int64_t samples_trained_ = 0;
  double seconds_trained_ = 0;
  Stopwatch clock_;
  Stopwatch since_checkpoint_;
  ProgressBar bar_;
  LossCurve curve_;
  File log_;
};

}  // namespace

int train(const Options& options) {
  check_outputs(options, true);
  if (!options.resume && exists(options.checkpoint)) {
    throw UsageError(text(
        options.checkpoint,
        ": this checkpoint exists; give --resume to go on from it, or delete it to start again"));
  }
  const int signal = Trainer(load_model(options), options).train();
  return signal == 0 ? 0 : 128 + signal;
}

}  // namespace penlight::cli
