// The command line. CLI11 is slow to compile, so no other file includes it.

#include <CLI/CLI.hpp>
#include <cmath>
#include <cstdlib>

#include "commands/commands.h"
#include "commands/optimizers.h"
#include "commands/terminal.h"
#include "core/platform.h"
#include "data/csv_rows.h"
#include "penlight.hpp"

namespace penlight::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kMisused = 2;

/// Takes a number from `least` to `most`, and so never a NaN.
CLI::Validator between(double least, double most = 1e9) {
  return {[=](const std::string& given) {
            const double value = std::strtod(given.c_str(), nullptr);
            if (!given.empty() && value >= least && value <= most) return std::string();
            return text(formatted("expected a number from %g to %g", least, most), ", not '", given,
                        "'");
          },
          ""};
}

CLI::Validator one_of(const std::vector<std::string>& choices) {
  return {[=](const std::string& given) {
            const bool known = std::find(choices.begin(), choices.end(), given) != choices.end();
            return known ? "" : text("expected one of ", choices, ", not '", given, "'");
          },
          ""};
}

CLI::Validator not_empty() {
  return {[](const std::string& given) { return given.empty() ? "the path is empty" : ""; }, ""};
}

/// Rewrites "200M" as a number of bytes. K, M and G count in 1000s; Ki, Mi and Gi in 1024s.
std::string expand_size(std::string& given) {
  char* end = nullptr;
  double bytes = std::strtod(given.c_str(), &end);
  std::string unit = lower_case(end);
  std::erase(unit, ' ');
  if (unit.ends_with('b')) unit.pop_back();
  const size_t power = unit.empty() ? std::string::npos : std::string_view("kmg").find(unit[0]);
  if (power != std::string::npos && (unit.size() == 1 || unit.substr(1) == "i")) {
    bytes *= std::pow(unit.size() == 1 ? 1000 : 1024, power + 1);
    unit.clear();
  }
  if (!unit.empty() || !(bytes >= 1 && bytes < 1e18)) {
    return text("expected a size such as 200M, not '", given, "'");
  }
  given = text(std::llround(bytes));
  return "";
}

CLI::Option* add_path(CLI::App& command, const char* name, std::string& path, const char* help) {
  return command.add_option(name, path, help)->type_name("PATH")->check(not_empty());
}

/// Values with commas between.
CLI::Option* add_list(CLI::App& command, const char* name, std::vector<float>& values,
                      const char* help) {
  return command.add_option(name, values, help)->delimiter(',')->allow_extra_args(false);
}

/// As a row of a CSV file: with commas between, and in quotes if a name holds one.
void add_names(CLI::App& command, const char* name, std::vector<std::string>& names,
               const char* help) {
  const auto split = [&names](const std::string& given) {
    for (CsvRows rows(given, ','); rows.next();) {
      if (rows.unclosed()) throw CLI::ValidationError("a quote is never closed");
      for (const std::string& cell : rows.cells()) {
        if (!cell.empty()) names.push_back(cell);
      }
    }
  };
  command.add_option(name)->description(help)->type_name("NAMES")->take_all()->each(split);
}

void add_patterns(CLI::App& command, const char* name, std::vector<std::string>& patterns,
                  const char* help) {
  command.add_option(name, patterns, help)->type_name("GLOB")->allow_extra_args(false);
}

CLI::App& add_model_command(CLI::App& app, const char* name, const char* help, Options& options) {
  CLI::App& command = *app.add_subcommand(name, help);
  add_path(command, "MODEL", options.model, "A .pt2 or .pte file")->required();
  command
      .add_option("--weights", options.weights,
                  "A safetensors or .ptd file that supplies or replaces weights; may be repeated")
      ->type_name("PATH")
      ->allow_extra_args(false);
  command
      .add_option("--threads", options.threads,
                  "Default: the number of fast cores, or that of the run that is resumed")
      ->check(between(1, 256));
  command
      .add_option("--memory-budget", options.memory_budget,
                  "What the model may allocate, such as 200M or 1.5GiB")
      ->type_name("SIZE")
      ->transform(CLI::Validator(expand_size, ""));
  command
      .add_option("--precision", options.precision,
                  "float32 or mixed. Default: float32, or that of the run that is resumed")
      ->check(one_of({"float32", "mixed"}));
  command.add_option("--seed", options.seed, "Of shuffling, dropout and all else that is random")
      ->check(between(0, 0x1p64))
      ->capture_default_str();
  command.add_flag("--json", options.json, "Print one JSON object");
  return command;
}

/// One that runs a method on batches.
CLI::App& add_command(CLI::App& app, const char* name, const char* help, Options& options) {
  CLI::App& command = add_model_command(app, name, help, options);
  command.add_option("--method", options.method, "The model's method")->capture_default_str();
  command
      .add_option("--batch-size", options.batch_size,
                  "For a dynamic export; a static one has its own")
      ->check(between(1));
  return command;
}

void add_language_options(CLI::App& command, Options& options) {
  command.option_defaults()->group("Language models");
  add_path(command, "--adapter", options.adapter, "A folder with an adapter in PEFT's format");
  command
      .add_option("--context", options.context,
                  "The most tokens of a conversation. Default: 2048, or the model's limit if less")
      ->check(between(2));
}

CLI::Option* add_data_options(CLI::App& command, Options& options) {
  command.option_defaults()->group("Data");
  CLI::Option* data = add_path(
      command, "--data", options.data,
      "A .npz, .npy, safetensors or CSV file, or a folder of IDX files, .npy files or images; JSON "
      "Lines to train a language model");
  DataOptions& reading = options.reading;
  command.add_option("--label-column", reading.label_column,
                     "A CSV's labels, by name or by number from 1");
  add_names(command, "--features", reading.features,
            "A CSV's input columns, in order, with commas between. Default: all but the label");
  command.add_option("--decimal", reading.decimal, "A CSV's decimal mark: point or comma")
      ->check(one_of({"point", "comma"}));
  command.add_option("--header", reading.header, "Whether a CSV has one: yes or no")
      ->check(one_of({"yes", "no"}));
  add_names(command, "--classes", reading.classes,
            "The names of the classes, in order, with commas between");
  add_list(command, "--mean", reading.mean, "Subtracted from pixels of 0..1: one value, or R,G,B")
      ->check(between(-1e9));
  add_list(command, "--std", reading.deviation, "Then divides them")->check(between(1e-9));
  command.add_flag("--ignore-record", options.ignore_record,
                   "Do not read the data as it was read when --weights were trained");
  return data;
}

void add_loss_options(CLI::App& command, Options& options) {
  command
      .add_option("--loss", options.loss,
                  "cross_entropy, nll, mse, l1 or bce_with_logits. Default: the model's first "
                  "output if that is one number, or else cross_entropy")
      ->check(one_of({"cross_entropy", "nll", "mse", "l1", "bce_with_logits"}));
  add_list(command, "--class-weights", options.class_weights,
           "The loss's weight for each class, in order, with commas between")
      ->check(between(0));
  add_list(command, "--pos-weight", options.pos_weight,
           "For bce_with_logits: the weight of positive targets; one, or one for each output")
      ->check(between(0));
  command.add_option("--label-smoothing", options.label_smoothing, "For cross_entropy")
      ->check(between(0, 1));
  command
      .add_option("--ignore-index", options.reading.ignore_index,
                  "The label that does not count. Default: -100")
      ->check(between(-1e18, 1e18));
}

void add_optimizer_options(CLI::App& command, Options& options) {
  command
      .add_option("--optimizer", options.optimizer,
                  text("One of ", optimizer_names(),
                       ". Default: sgd, or adamw for a language model. Its settings follow, with "
                       "their defaults"))
      ->check(one_of(optimizer_names()));
  for (const SettingOption& row : setting_options()) {
    const auto set = [&options, name = row.setting](double value) {
      options.settings[name] = value;
    };
    if (row.is_flag) {
      command.add_flag_callback(row.option, [set] { set(1); }, row.help);
    } else {
      command.add_option_function<double>(row.option, set, row.help)->check(between(0, 1e38));
    }
  }
}

void add_step_options(CLI::App& command, Options& options) {
  command.option_defaults()->group("Training");
  add_loss_options(command, options);
  add_patterns(command, "--trainable", options.trainable,
               "The parameters to train, such as 'head.*'; may be repeated");
  add_patterns(command, "--train-mode", options.train_mode,
               "Modules to train as after PyTorch's train(); may be repeated");
  add_patterns(command, "--eval-mode", options.eval_mode,
               "Modules to train as after eval(), such as a frozen 'features'; may be repeated");
  add_optimizer_options(command, options);
  CLI::Option* norm =
      command
          .add_option("--max-grad-norm", options.max_grad_norm,
                      "Clip the gradients to this joint L2 norm; in private steps, each example's")
          ->check(between(0));
  CLI::Option* noise =
      command
          .add_option("--noise-multiplier", options.noise_multiplier,
                      "Take private steps (DP-SGD), with noise of this many times --max-grad-norm")
          ->check(between(0))
          ->needs(norm);
  command.add_option("--delta", options.delta, "For the epsilon of private steps")
      ->check(between(1e-300, 0.999))
      ->needs(noise)
      ->capture_default_str();
}

void add_epoch_options(CLI::App& command, Options& options) {
  add_path(command, "--eval", options.eval,
           "Data to test on after each epoch. Default: the test split of --data, if it has one");
  command.add_option("--epochs", options.epochs, "Passes over the data")
      ->check(between(1))
      ->capture_default_str();
  command
      .add_option("--schedule", options.schedule,
                  "constant; linear or cosine, down to 0 at the last step; or plateau, a tenth "
                  "whenever the test loss stalls")
      ->check(one_of({"constant", "linear", "cosine", "plateau"}))
      ->capture_default_str();
  command
      .add_option("--plateau-patience", options.plateau_patience,
                  "The epochs with no better test loss that --schedule plateau lets pass")
      ->check(between(0))
      ->capture_default_str();
  command
      .add_option(
          "--patience", options.patience,
          "Stop after this many epochs with no better test loss, and keep the best in --out")
      ->check(between(1));
  command
      .add_option("--warmup-steps", options.warmup_steps, "Steps over which the rate first rises")
      ->check(between(0));
}

/// Returns --out.
CLI::Option* add_output_options(CLI::App& command, Options& options) {
  CLI::Option* out = add_path(command, "--out", options.out,
                              "The trained weights: a .ptd if it ends so, or else safetensors; a "
                              "folder for a language model");
  command.add_flag("--changing-only", options.changing_only,
                   "Leave the frozen weights out of --out");
  add_path(command, "--log", options.log, "Metrics of each step and epoch, as JSON Lines");
  CLI::Option* checkpoint =
      add_path(command, "--checkpoint", options.checkpoint, "Where to keep the state of the run");
  command
      .add_option("--checkpoint-every", options.checkpoint_every,
                  "In steps. Default: each epoch, and every 30 seconds")
      ->check(between(1))
      ->needs(checkpoint);
  command.add_flag("--resume", options.resume, "Go on from the checkpoint, if there is one yet")
      ->needs(checkpoint);
  return out;
}

void add_train(CLI::App& app, Options& options) {
  CLI::App& command = add_command(app, "train", "Train a model and write its weights", options);
  add_data_options(command, options)->required();
  add_step_options(command, options);
  add_epoch_options(command, options);
  add_language_options(command, options);
  command.option_defaults()->group("Output");
  add_output_options(command, options)->required();
}

void add_chat(CLI::App& app, Options& options) {
  CLI::App& command = add_model_command(app, "chat", "Talk to a language model", options);
  add_language_options(command, options);
  command.add_option(
      "--prompt", options.prompt,
      "The one message to answer. Default: each line of standard input, as one chat");
  command.add_option("--system", options.system, "A system message to begin with");
  command
      .add_option("--max-new-tokens", options.max_new_tokens,
                  "Of a reply. Default: as many as the context has room for")
      ->check(between(1));
  command.add_option("--temperature", options.temperature, "0 takes the likeliest token")
      ->check(between(0))
      ->capture_default_str();
  command.add_option("--top-k", options.top_k, "Sample among this many likeliest tokens")
      ->check(between(0));
  command
      .add_option("--top-p", options.top_p,
                  "Sample among the likeliest tokens that have this much probability")
      ->check(between(0, 1));
  command.add_option("--stop", options.stop, "End a reply before this text; may be repeated")
      ->allow_extra_args(false);
}

void add_bench(CLI::App& app, Options& options, Options& ignored) {
  CLI::App& command =
      add_command(app, "bench", "Measure the time and peak memory of a step", options);
  command.add_option("--seconds", options.seconds, "How long to measure")
      ->check(between(0))
      ->capture_default_str();
  command.add_flag("--forward", options.forward, "Measure inference, not training");
  command.add_flag("--profile", options.profile, "Also give time and GFLOP/s by kernel");
  add_path(command, "--trace", options.trace,
           "Write one step's kernels as a trace that Perfetto opens");
  add_data_options(command, options);
  add_step_options(command, options);
  // So that a training command can be timed as it stands; they do not change a step.
  command.option_defaults()->group("");
  add_epoch_options(command, ignored);
  add_output_options(command, ignored);
}

void add_other_commands(CLI::App& app, Options& options) {
  CLI::App& evaluation = add_command(app, "eval", "Give the loss and accuracy on data", options);
  add_loss_options(evaluation, options);
  add_data_options(evaluation, options)->required();

  CLI::App& inference = add_command(app, "run", "Write a model's outputs for data", options);
  add_path(inference, "--out", options.out, "The outputs, as safetensors")->required();
  add_data_options(inference, options)->required();

  CLI::App& inspection = add_command(
      app, "inspect", "List inputs, parameters, operators and the memory of a step", options);
  add_step_options(inspection, options);
  inspection
      .add_flag("--selection", options.selection,
                "Print only the list that CMake's PENLIGHT_SELECTION takes, for a smaller library")
      ->excludes("--json");
}

int run_command_line(int count, char** arguments) {
  Options options;
  Options ignored;
  CLI::App app("Trains and runs PyTorch models, without PyTorch.", "penlight");
  // On Windows, CLI11 would take a path that starts with a slash for an option.
  app.allow_windows_style_options(false);
  app.set_version_flag("--version", text("penlight ", version()));
  app.require_subcommand(0, 1);
  add_train(app, options);
  add_other_commands(app, options);
  add_chat(app, options);
  add_bench(app, options, ignored);
  try {
    app.parse(count, arguments);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    throw UsageError(text(error.what(), " (see --help)"));
  }
  if (app.got_subcommand("train")) return train(options);
  if (app.got_subcommand("eval")) return eval(options);
  if (app.got_subcommand("run")) return run(options);
  if (app.got_subcommand("chat")) return chat(options);
  if (app.got_subcommand("inspect")) return inspect(options);
  if (app.got_subcommand("bench")) return bench(options);
  throw UsageError("give a command: train, eval, run, chat, inspect or bench (see --help)");
}

}  // namespace
}  // namespace penlight::cli

int main(int count, char** arguments) {
  namespace cli = penlight::cli;
  penlight::platform::prepare_process();
  try {
    const int status = cli::run_command_line(count, arguments);
    if (status == 0 && std::ferror(stdout) != 0) cli::fail("the results could not be printed");
    return status;
  } catch (const cli::UsageError& error) {
    cli::warn(error.what());
    return cli::kMisused;
  } catch (const std::bad_alloc&) {
    cli::warn("out of memory");
  } catch (const std::exception& error) {
    cli::warn(error.what());
  }
  return cli::kFailed;
}
