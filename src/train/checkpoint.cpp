#include "train/checkpoint.h"

#include <algorithm>

#include "formats/read.h"
#include "train/digest.h"

namespace penlight::train {
namespace {

using core::NamedTensor;
using core::Tensor;
using formats::TensorFile;

constexpr int kVersion = 1;
constexpr ErrorCode kBadFile = ErrorCode::invalid_file;

using Counts = std::vector<int64_t>;
using Reals = std::vector<double>;

/// In place of the last rate of a group that a schedule has not set yet.
constexpr double kNoRate = -1;

template <class Number>
constexpr DType kTypeOf = std::is_integral_v<Number> ? DType::int64 : DType::float64;

template <class Number>
void write_numbers(TensorFile& file, std::string name, const std::vector<Number>& row) {
  file.tensors.push_back(
      {std::move(name), Tensor::copy_of(kTypeOf<Number>, {std::ssize(row)}, row.data())});
}

/// A weight that is not in the state dict may have no name, or one that another has too.
std::string key_of(const runtime::Weights& weights, size_t index) {
  const runtime::Weight& weight = weights[index];
  return weight.in_state_dict() ? "weights/" + weight.name() : text("hidden/", index);
}

Tensor in_torch_order(const Tensor& tensor, const runtime::Weight& weight) {
  return tensor.permuted(inverse_order(weight.order));
}

/// The settings that "groups/INDEX" holds, with the initial rate in the gap. A rule that lacks one
/// writes 0, and a setting that is not among them has a tensor of its own.
constexpr std::string_view kGroupColumns[] = {"lr",        "",        "weight_decay", "momentum",
                                              "dampening", "beta1",   "beta2",        "eps",
                                              "nesterov",  "amsgrad", "maximize"};
constexpr size_t kInitialRateColumn = 1;

std::optional<size_t> column_of(const Setting& setting) {
  const auto* found = std::ranges::find(kGroupColumns, setting.name);
  return found != std::end(kGroupColumns) ? std::optional<size_t>(found - kGroupColumns)
                                          : std::nullopt;
}

void write_group(TensorFile& file, size_t index, const OptimizerState::Group& group,
                 const UpdateRule& rule) {
  Reals row(std::size(kGroupColumns));
  row[kInitialRateColumn] = group.initial_rate;
  for (const Setting& setting : rule.settings) {
    if (const std::optional<size_t> column = column_of(setting)) {
      row[*column] = group.settings[setting.name];
    } else {
      write_numbers(file, text("settings/", index, "/", setting.name),
                    Reals{group.settings[setting.name]});
    }
  }
  write_numbers(file, text("groups/", index), row);
}

void write_plateau(TensorFile& file, size_t index, const Plateau& p) {
  write_numbers(file, text("plateau/", index, "/factors"),
                Reals{p.factor, p.threshold, p.min_lr, p.eps, p.best});
  write_numbers(file, text("plateau/", index, "/counts"),
                Counts{p.patience, p.cooldown, p.maximizes ? 1 : 0, p.absolute_threshold ? 1 : 0,
                       p.bad_reports, p.cooldown_left});
}

void write_schedules(TensorFile& file, std::span<const RunningSchedule> schedules) {
  Counts counts;
  Reals factors;
  Counts history;
  Reals rates;
  for (const auto& [s, position, of_groups, first_groups, superseded, plateau] : schedules) {
    if (plateau) write_plateau(file, history.size() / 2, *plateau);
    counts.insert(counts.end(),
                  {static_cast<int64_t>(s.curve), s.period, s.warmup_steps, position});
    factors.insert(factors.end(), {s.gamma, s.start_factor, s.end_factor, s.eta_min});
    history.insert(history.end(), {static_cast<int64_t>(first_groups), superseded ? 1 : 0});
    for (const auto& [base, last] : of_groups)
      rates.insert(rates.end(), {base, last.value_or(kNoRate)});
  }
  write_numbers(file, "schedule/counts", counts);
  write_numbers(file, "schedule/factors", factors);
  write_numbers(file, "schedule/history", history);
  write_numbers(file, "schedule/rates", rates);
}

void write_privacy(TensorFile& file, const Privacy& privacy) {
  const auto& [noise_multiplier, max_grad_norm, batch_size, dataset_size] = privacy.settings;
  Reals factors = {noise_multiplier, max_grad_norm, batch_size};
  Counts counts = {dataset_size};
  for (const PrivateSteps& steps : privacy.history) {
    factors.insert(factors.end(), {steps.noise_multiplier, steps.sample_rate});
    counts.push_back(steps.count);
  }
  write_numbers(file, "privacy/factors", factors);
  write_numbers(file, "privacy/counts", counts);
}

void write_optimizer(TensorFile& file, const Optimizer& optimizer,
                     const runtime::Weights& weights) {
  const OptimizerState& state = optimizer.state();
  file.metadata["algorithm"] = optimizer.rule().name;
  write_numbers(file, "max_grad_norm", Reals{state.max_grad_norm});
  for (size_t i = 0; i < state.groups.size(); ++i) {
    write_group(file, i, state.groups[i], optimizer.rule());
  }
  for (const auto& [index, parameter] : state.parameters) {
    const runtime::Weight& weight = weights[index];
    write_numbers(file, "steps/" + weight.name(),
                  Counts{static_cast<int64_t>(parameter.group), parameter.steps});
    for (const auto& [name, tensor] : parameter.tensors) {
      file.tensors.push_back({text(name, "/", weight.name()), in_torch_order(tensor, weight)});
    }
  }
  if (optimizer.is_private()) write_privacy(file, state.privacy);
  if (!state.schedules.empty()) write_schedules(file, state.schedules);
}

class Reader {
 public:
  explicit Reader(const TensorFile& file) : metadata_(file.metadata) {
    for (const NamedTensor& entry : file.tensors) tensors_.emplace(entry.name, &entry);
  }

  std::string metadata(const char* key) const {
    const auto found = metadata_.find(key);
    return found != metadata_.end() ? found->second : "";
  }

  bool has(std::string_view name) const { return tensors_.contains(name); }

  const NamedTensor& operator[](std::string_view name) const {
    require(has(name), kBadFile, "the checkpoint has no '", name, "'");
    return *tensors_.at(name);
  }

  template <class Number>
  std::vector<Number> row(std::string_view name, size_t size) const {
    const Tensor& tensor = (*this)[name].tensor;
    const std::span<const Number> numbers = tensor.elements<const Number>();
    require(tensor.dtype() == kTypeOf<Number> && numbers.size() == size, kBadFile, "'", name,
            "' has the wrong type or size");
    return {numbers.begin(), numbers.end()};
  }

  size_t count(std::string_view prefix) const {
    size_t total = 0;
    for (const auto& [name, entry] : tensors_) total += name.starts_with(prefix) ? 1 : 0;
    return total;
  }

 private:
  const std::map<std::string, std::string>& metadata_;
  std::map<std::string_view, const NamedTensor*> tensors_;
};

/// Far past any run, and far enough below 2^63 that counting on cannot overflow.
int64_t checked_count(int64_t count) {
  require(count >= 0 && count < int64_t{1} << 60, kBadFile, "a count of ", count, " is not valid");
  return count;
}

RunningSchedule read_schedule(const int64_t* counts, const double* factors) {
  require(counts[0] >= 0 && counts[0] <= static_cast<int64_t>(Schedule::Curve::cosine), kBadFile,
          "the schedule's curve is unknown");
  const Schedule schedule{static_cast<Schedule::Curve>(counts[0]),
                          counts[1],
                          counts[2],
                          factors[0],
                          factors[1],
                          factors[2],
                          factors[3]};
  schedule.check();
  return {.schedule = schedule, .position = checked_count(counts[3])};
}

std::optional<Plateau> read_plateau(const Reader& reader, size_t index) {
  if (!reader.has(text("plateau/", index, "/counts"))) return std::nullopt;
  const Reals factors = reader.row<double>(text("plateau/", index, "/factors"), 5);
  const Counts counts = reader.row<int64_t>(text("plateau/", index, "/counts"), 6);
  const Plateau plateau{.factor = factors[0],
                        .patience = counts[0],
                        .threshold = factors[1],
                        .cooldown = counts[1],
                        .min_lr = factors[2],
                        .eps = factors[3],
                        .maximizes = counts[2] != 0,
                        .absolute_threshold = counts[3] != 0,
                        .best = factors[4],
                        .bad_reports = checked_count(counts[4]),
                        .cooldown_left = checked_count(counts[5])};
  plateau.check();
  return plateau;
}

std::vector<RunningSchedule> read_schedules(const Reader& reader,
                                            std::span<const OptimizerState::Group> groups) {
  if (!reader.has("schedule/counts")) return {};
  // Release 0.1.0 kept one schedule, whose rates are those of the groups.
  const bool has_history = reader.has("schedule/history");
  const size_t count = has_history ? reader["schedule/history"].tensor.byte_size() / 16 : 1;
  const Counts counts = reader.row<int64_t>("schedule/counts", 4 * count);
  const Reals factors = reader.row<double>("schedule/factors", 4 * count);
  Counts history = {std::ssize(groups), 0};
  Reals rates;
  for (const auto& [settings, initial_rate] : groups) {
    rates.insert(rates.end(), {initial_rate, settings["lr"]});
  }
  if (has_history) {
    history = reader.row<int64_t>("schedule/history", 2 * count);
    rates = reader.row<double>("schedule/rates", uint64_t{2} * count * groups.size());
  }

  std::vector<RunningSchedule> schedules;
  auto rate = rates.begin();
  for (size_t i = 0; i < count; ++i) {
    RunningSchedule& running =
        schedules.emplace_back(read_schedule(&counts[4 * i], &factors[4 * i]));
    running.first_groups =
        static_cast<size_t>(std::min<int64_t>(checked_count(history[2 * i]), std::ssize(groups)));
    running.superseded = history[2 * i + 1] != 0;
    running.plateau = read_plateau(reader, i);
    for (; running.rates.size() < groups.size(); rate += 2) {
      check_not_negative("a schedule's base rate", rate[0]);
      running.rates.push_back({.base = rate[0]});
      if (rate[1] == kNoRate) continue;
      check_not_negative("a schedule's last rate", rate[1]);
      running.rates.back().last = rate[1];
    }
  }
  return schedules;
}

Privacy read_privacy(const Reader& reader) {
  const size_t size = std::max<size_t>(reader["privacy/counts"].tensor.byte_size() / 8, 1);
  const Counts counts = reader.row<int64_t>("privacy/counts", size);
  const Reals factors = reader.row<double>("privacy/factors", 2 * size + 1);
  Privacy privacy;
  for (size_t i = 1; i < size; ++i) {
    const PrivateSteps steps = {factors[2 * i + 1], factors[2 * i + 2], checked_count(counts[i])};
    require(
        is_not_negative(steps.noise_multiplier) && steps.sample_rate > 0 && steps.sample_rate <= 1,
        kBadFile, "the checkpoint's private steps are not valid");
    privacy.history.push_back(steps);
  }
  privacy.change({factors[0], factors[1], factors[2], counts[0]});
  return privacy;
}

/// A setting that the rule gained after the file was written keeps its default.
OptimizerState::Group read_group(const Reader& reader, size_t index, const UpdateRule& rule) {
  const Reals row = reader.row<double>(text("groups/", index), std::size(kGroupColumns));
  OptimizerState::Group group{rule.defaults(), row[kInitialRateColumn]};
  for (const Setting& setting : rule.settings) {
    const std::string own_tensor = text("settings/", index, "/", setting.name);
    if (const std::optional<size_t> column = column_of(setting)) {
      group.settings[setting.name] = row[*column];
    } else if (reader.has(own_tensor)) {
      group.settings[setting.name] = reader.row<double>(own_tensor, 1)[0];
    }
  }
  rule.check(group.settings);
  check_not_negative("the initial rate", group.initial_rate);
  return group;
}

OptimizerState read_optimizer(const Reader& reader, const Optimizer& optimizer,
                              const runtime::Weights& weights) {
  const UpdateRule& rule = optimizer.rule();
  const std::string saved = reader.metadata("algorithm");
  require(saved == rule.name, kBadFile, "the checkpoint was saved with ",
          saved.empty() ? "no optimiser" : saved, ", not with ", rule.name);
  OptimizerState state = optimizer.state();
  require(reader.count("groups/") == state.groups.size() &&
              reader.count("steps/") == state.parameters.size(),
          kBadFile, "the checkpoint's optimiser has ", reader.count("steps/"), " parameters in ",
          reader.count("groups/"), " groups; this one has ", state.parameters.size(), " in ",
          state.groups.size());

  state.max_grad_norm = reader.row<double>("max_grad_norm", 1)[0];
  check_not_negative("max_grad_norm", state.max_grad_norm);
  for (size_t i = 0; i < state.groups.size(); ++i) state.groups[i] = read_group(reader, i, rule);
  for (auto& [index, parameter] : state.parameters) {
    const runtime::Weight& weight = weights[index];
    const Counts row = reader.row<int64_t>("steps/" + weight.name(), 2);
    const int64_t group = row[0];
    require(group == static_cast<int64_t>(parameter.group), kBadFile, "'", weight.name(),
            "' was in parameter group ", group, "; here it is in ", parameter.group);
    parameter.steps = checked_count(row[1]);
    parameter.tensors.clear();
    for (const UpdateRule::State& kind : rule.state) {
      const std::string name = text(kind.name, "/", weight.name());
      if (reader.has(name)) parameter.tensors[kind.name] = weight.imported(reader[name]).clone();
    }
  }
  // A private optimiser stays so after a checkpoint that was not.
  if (reader.has("privacy/counts")) state.privacy = read_privacy(reader);
  state.schedules = read_schedules(reader, state.groups);
  optimizer.fit_schedules(state.schedules);
  return state;
}

/// The first of the lines that is not among the others; empty if there is none.
std::string_view first_missing(std::string_view lines, std::string_view others) {
  const std::string all = text("\n", others);
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    if (all.find(text("\n", line, "\n")) == std::string::npos) return line;
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
  }
  return {};
}

void check_modes(const Reader& reader, const TrainingModule& module) {
  constexpr const char* kRemedy =
      "; load the model with the same train and eval patterns, or go on from saved weights";
  const Tensor tensor = reader.has("modes") ? reader["modes"].tensor : Tensor();
  const std::string_view saved(static_cast<const char*>(tensor.data()), tensor.byte_size());
  const std::string_view lacked = first_missing(saved, module.switches());
  require(lacked.empty(), kBadFile, "the checkpoint was saved with the mode '", lacked,
          "', which this module lacks", kRemedy);
  const std::string_view added = first_missing(module.switches(), saved);
  require(added.empty(), kBadFile, "the checkpoint was saved without the mode '", added, "'",
          kRemedy);
}

runtime::RandomState read_random(const Reader& reader, const TrainingModule& module) {
  const Counts row = reader.row<int64_t>("random", 2);
  return {static_cast<uint64_t>(row[0]), static_cast<uint64_t>(row[1]),
          reader.has("forward_calls")
              ? static_cast<uint64_t>(reader.row<int64_t>("forward_calls", 1)[0])
              : module.random.forward_calls};
}

/// Sums are split by the number of threads, and the default number varies with the cores that the
/// system lends the process.
std::unique_ptr<ThreadPool> read_threads(const Reader& reader, TrainingModule& module) {
  if (!reader.has("threads")) return nullptr;
  const int64_t threads = reader.row<int64_t>("threads", 1)[0];
  require(threads >= 1 && threads <= runtime::kMaxThreads, kBadFile, "the checkpoint has ", threads,
          " threads; the number must be from 1 to ", runtime::kMaxThreads);
  if (module.has_chosen_threads() || threads == module.executor().threads()) return nullptr;
  return std::make_unique<ThreadPool>(static_cast<int>(threads));
}

/// The module's own, if its caller chose one.
Precision read_precision(const Reader& reader, TrainingModule& module) {
  const int64_t saved = reader.has("precision") ? reader.row<int64_t>("precision", 1)[0] : 0;
  require(saved == 0 || saved == 1, kBadFile, "the checkpoint's precision is ", saved,
          "; this Penlight knows 0 for float32 and 1 for mixed");
  if (module.has_chosen_precision()) return module.executor().precision();
  return saved == 1 ? Precision::mixed : Precision::float32;
}

}  // namespace

TensorFile make_checkpoint(TrainingModule& module, const Optimizer* optimizer,
                           std::span<const NamedTensor> extras) {
  const runtime::Weights& weights = module.weights();
  TensorFile file;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!weights[i].changes) continue;
    file.tensors.push_back({key_of(weights, i), in_torch_order(weights[i].stored, weights[i])});
  }
  const auto [seed, training_calls, forward_calls] = module.random;
  write_numbers(file, "random",
                Counts{static_cast<int64_t>(seed), static_cast<int64_t>(training_calls)});
  write_numbers(file, "forward_calls", Counts{static_cast<int64_t>(forward_calls)});
  write_numbers(file, "threads", Counts{module.executor().threads()});
  if (module.executor().precision() == Precision::mixed)
    write_numbers(file, "precision", Counts{1});
  if (const std::string& lines = module.switches(); !lines.empty()) {
    file.tensors.push_back(
        {"modes", Tensor::copy_of(DType::uint8, {std::ssize(lines)}, lines.data())});
  }
  if (optimizer != nullptr) write_optimizer(file, *optimizer, weights);
  for (const auto& [name, tensor] : extras) file.tensors.push_back({"extras/" + name, tensor});
  file.metadata[formats::kCheckpointKey] = text(kVersion);
  file.metadata["model"] = module.fingerprint();
  file.metadata["checksum"] = checksum(file.tensors);
  return file;
}

Checkpoint read_checkpoint(const TensorFile& file, TrainingModule& module,
                           const Optimizer* optimizer) try {
  const Reader reader(file);
  const std::string version = reader.metadata(formats::kCheckpointKey);
  require(!version.empty(), kBadFile, "this is not a checkpoint; load plain weights as weights");
  require(version == text(kVersion), ErrorCode::unsupported, "the checkpoint has format version ",
          version, "; this Penlight reads version ", kVersion, ", so it needs a newer one");
  require(reader.metadata("checksum") == checksum(file.tensors), kBadFile,
          "the checkpoint is damaged: its checksum does not match");
  check_modes(reader, module);
  require(reader.metadata("model") == module.fingerprint(), kBadFile,
          "the checkpoint is of another model, or of this one with other frozen weights or another "
          "trainable set");

  const runtime::Weights& weights = module.weights();
  Checkpoint checkpoint{.random = read_random(reader, module)};
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i].changes) checkpoint.weights[i] = weights[i].imported(reader[key_of(weights, i)]);
  }
  if (optimizer != nullptr) checkpoint.optimizer = read_optimizer(reader, *optimizer, weights);
  for (const auto& [name, tensor] : file.tensors) {
    constexpr std::string_view kPrefix = "extras/";
    if (!name.starts_with(kPrefix)) continue;
    checkpoint.extras.push_back({name.substr(kPrefix.size()), tensor.clone()});
  }
  checkpoint.precision = read_precision(reader, module);
  checkpoint.pool = read_threads(reader, module);
  return checkpoint;
} catch (const Failure& failure) {
  // The checks of shapes and settings cannot know that these came from a file.
  if (failure.code() != ErrorCode::invalid_argument) throw;
  fail(kBadFile, failure.what());
}

void restore(Checkpoint checkpoint, TrainingModule& module, Optimizer* optimizer) noexcept {
  module.replace_weights(std::move(checkpoint.weights));
  module.random = checkpoint.random;
  if (checkpoint.pool) module.replace_threads(std::move(checkpoint.pool));
  module.replace_precision(checkpoint.precision);
  module.zero_grad();
  if (optimizer != nullptr) optimizer->restore(std::move(checkpoint.optimizer));
}

}  // namespace penlight::train
