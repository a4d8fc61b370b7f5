// penlight train: epochs, schedules, checkpoints and reports, for any task.

#include <algorithm>
#include <cmath>

#include "commands/interrupts.h"
#include "commands/log.h"
#include "commands/optimizers.h"
#include "commands/position.h"
#include "commands/record.h"
#include "commands/task.h"
#include "commands/terminal.h"

namespace penlight::cli {
namespace {

constexpr double kSecondsBetweenCheckpoints = 30;

class Trainer {
 public:
  Trainer(Task& task, const Options& options, bool resumes)
      : options_(options),
        task_(task),
        module_(task.module()),
        optimizer_(task.optimizer()),
        batch_size_(task.batch_size()),
        steps_per_epoch_(task.count_steps()),
        bar_(options.json) {
    apply_privacy(optimizer_, options, batch_size_, task.samples());
    set_schedule();
    task_.read_test_data();
    if ((options.patience > 0 || plateau_) && !task.has_test_data()) {
      throw UsageError("--patience and --schedule plateau go by the test loss; give --eval");
    }
    if (resumes) resume();
    if (!options.log.empty()) log_ = open_log(options.log, position_);
    if (position_.step == 0) warn_of_unstored_weights();
  }

  /// Returns the number of the signal that stopped it, or 0.
  int train() {
    catch_interrupts();
    clock_ = {};
    int signal = 0;
    try {
      while (position_.epoch < options_.epochs && !has_lost_patience()) train_epoch();
      if (!metrics_ && position_.best_epoch == 0) metrics_ = task_.test();
    } catch (const std::exception& error) {
      bar_.clear();
      signal = interruption();
      if (signal == 0) {
        keep_progress();
        fail("after step ", position_.step, ": ", error.what(), advice(error));
      }
      save_checkpoint();
    }
    if (position_.best_epoch == 0) task_.save_result();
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

  int64_t total_steps() const { return options_.epochs * steps_per_epoch_; }

  bool has_lost_patience() const {
    return options_.patience > 0 && position_.epoch - position_.best_epoch >= options_.patience;
  }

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
    if (options_.schedule == "plateau") {
      plateau_ = ReduceLROnPlateau(optimizer_, {.patience = options_.plateau_patience});
    }
  }

  /// What a resumed run must share with the one that was saved.
  Extras settings() const {
    const auto number = [](double value) { return formatted("%.15g", value); };
    const auto if_given = [](bool is_given, const std::string& value) {
      return is_given ? value : kNotGiven;
    };
    const auto list = [&](const std::vector<float>& numbers) {
      return if_given(!numbers.empty(), list_text(numbers));
    };
    const bool decays = options_.schedule == "linear" || options_.schedule == "cosine";
    Extras shared = {
        {"a data set of", text(task_.samples(), " samples")},
        {"--batch-size", text(batch_size_)},
        {"--seed", text(options_.seed)},
        {"--loss", options_.loss.empty() ? kNotGiven : options_.loss},
        {"--class-weights", list(options_.class_weights)},
        {"--pos-weight", list(options_.pos_weight)},
        {"--label-smoothing",
         if_given(options_.label_smoothing != 0, number(options_.label_smoothing))},
        {"--ignore-index", if_given(options_.reading.ignore_index.has_value(),
                                    text(options_.reading.ignored_label()))},
        {"--noise-multiplier", if_given(options_.noise_multiplier.has_value(),
                                        number(options_.noise_multiplier.value_or(0)))},
        {"--plateau-patience", if_given(plateau_.has_value(), text(options_.plateau_patience))},
        {"--patience and --out", if_given(options_.patience > 0, options_.out)},
        {"--max-grad-norm", number(options_.max_grad_norm)},
        {"--warmup-steps", text(options_.warmup_steps)},
        {"--schedule",
         options_.schedule + (decays ? text(" over ", options_.epochs, " epochs") : "")}};
    std::map<std::string, double> given = options_.settings;
    given.emplace("momentum", 0);  // as release 0.1.0 saves it
    for (const SettingOption& row : setting_options()) {
      shared[row.option] = given.contains(row.setting) ? number(given[row.setting]) : kNotGiven;
    }
    return shared;
  }

  void resume() {
    task_.check_resumption();
    const Extras extras = module_.load_checkpoint(options_.checkpoint, optimizer_);
    position_ = reading(options_.checkpoint, [&] { return from_extras(extras, settings()); });
    if (position_.best_epoch > 0 && !exists(options_.out)) {
      fail(options_.out,
           ": this held the best epoch so far, and is gone; put it back, or start again");
    }
    first_step_ = position_.step;
    if (!options_.json) warn(text("resuming after step ", position_.step));
  }

  void train_epoch() {
    const std::vector<int64_t> order =
        shuffled_indices(task_.samples(), options_.seed, position_.epoch);
    if (position_.batch == 0) position_.start_epoch();
    while (position_.batch < steps_per_epoch_) {
      const int64_t first = position_.batch * batch_size_;
      if (options_.noise_multiplier) {
        train_step(optimizer_.sample_batch());
      } else {
        train_step(
            std::span(order).subspan(first, std::min(batch_size_, std::ssize(order) - first)));
      }
      const int64_t every = options_.checkpoint_every;
      if (every > 0 ? position_.step % every == 0
                    : since_checkpoint_.seconds() > kSecondsBetweenCheckpoints) {
        save_checkpoint();
      }
    }
    // Testing may take long. A run that is resumed from here tests and reports again.
    const bool is_last = position_.epoch + 1 == options_.epochs;
    if (options_.checkpoint_every == 0 || is_last) save_checkpoint();
    metrics_ = task_.test();
    ++position_.epoch;
    position_.batch = 0;
    const bool is_best = metrics_ && heed(metrics_->loss);
    report_epoch();
    if (is_last || is_best || has_lost_patience()) save_checkpoint();
  }

  /// Takes an epoch's test loss, and says whether its weights have gone to --out as the best.
  bool heed(double test_loss) {
    if (plateau_) plateau_->step(test_loss);
    const bool improves =
        position_.best_epoch == 0 ? std::isfinite(test_loss) : test_loss < position_.best_loss;
    if (options_.patience == 0 || !improves) return false;
    task_.save_result();
    position_.best_epoch = position_.epoch;
    position_.best_loss = test_loss;
    return true;
  }

  void train_step(std::span<const int64_t> indices) {
    const Stopwatch stopwatch;
    const double rate = optimizer_.lr();
    const double loss = task_.step(indices);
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

  void save_checkpoint() {
    if (options_.checkpoint.empty()) return;
    detail::check(
        tooling::save_checkpoint(module_.c_module(), options_.checkpoint, optimizer_.c_optimizer(),
                                 to_extras(position_, settings()), to_metadata(task_.record())));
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
               metrics_ ? "; test " + metrics_->summary() : "",
               options_.noise_multiplier ? "; " + privacy_summary() : ""));
  }

  std::string privacy_summary() const {
    return formatted("epsilon %.4g at delta %g", optimizer_.epsilon(options_.delta),
                     options_.delta);
  }

  Json with_results(Json json) const {
    json.set("loss", position_.mean_loss()).set("samples_per_second", samples_per_second());
    if (metrics_) json.set("test_loss", metrics_->loss).set("accuracy", metrics_->accuracy);
    if (position_.best_epoch > 0) {
      json.set("best_epoch", position_.best_epoch).set("best_test_loss", position_.best_loss);
    }
    if (options_.noise_multiplier) {
      json.set("epsilon", optimizer_.epsilon(options_.delta)).set("delta", options_.delta);
    }
    return json;
  }

  void report(bool interrupted) const {
    if (options_.json) {
      Json json = with_results(record(interrupted ? "interrupted" : "finished", position_.epoch));
      json.set("batch_size", batch_size_).set("threads", module_.threads());
      json.set("out", options_.out);
      print_json(with_names(json, task_.record()));
      return;
    }
    curve_.print(position_.step);
    print_names(task_.record());
    const bool keeps_best = position_.best_epoch > 0;
    if (metrics_ && !keeps_best) print(text("test ", metrics_->summary()));
    if (options_.noise_multiplier) print(privacy_summary());
    const std::string which = keeps_best ? text("of epoch ", position_.best_epoch,
                                                formatted(" (test loss %.4f)", position_.best_loss))
                                         : text("after step ", position_.step);
    print(text(interrupted ? "interrupted; " : "", "wrote the weights ", which, " to ",
               options_.out));
    if (interrupted && !options_.checkpoint.empty()) print("add --resume to go on");
  }

  const Options& options_;
  Task& task_;
  TrainingModule& module_;
  Optimizer& optimizer_;
  std::optional<LRScheduler> scheduler_;
  std::optional<ReduceLROnPlateau> plateau_;
  int64_t batch_size_;
  int64_t steps_per_epoch_;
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
  const Model model = load_model(options);
  const bool is_language_model = penlight_language_check(model.c_model()) == PENLIGHT_OK;
  Options files = options;
  // That of a language model is a folder, which its task checks.
  if (is_language_model) files.out.clear();
  check_outputs(files, true);
  if (!options.resume && exists(options.checkpoint)) {
    throw UsageError(text(
        options.checkpoint,
        ": this checkpoint exists; give --resume to go on from it, or delete it to start again"));
  }
  const bool resumes = options.resume && exists(options.checkpoint);
  const std::unique_ptr<Task> task =
      is_language_model ? make_chat_task(model, options) : make_table_task(model, options, resumes);
  const int signal = Trainer(*task, options, resumes).train();
  return signal == 0 ? 0 : 128 + signal;
}

}  // namespace penlight::cli
