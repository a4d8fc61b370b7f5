#include "train/checkpoint.h"

#include <array>
#include <cstring>

#include "formats/read.h"
#include "train/digest.h"
#include "train/update_rules.h"

namespace penlight::train {
namespace {

using core::NamedTensor;
using core::Tensor;
using formats::TensorFile;

constexpr int kVersion = 1;
constexpr ErrorCode kBadFile = ErrorCode::invalid_file;

using Pair = std::array<int64_t, 2>;
using GroupRow = std::array<double, 11>;
using ScheduleRow = std::array<double, 4>;
using ScheduleCounts = std::array<int64_t, 4>;

template <class Row>
constexpr DType kTypeOf =
    std::is_integral_v<typename Row::value_type> ? DType::int64 : DType::float64;

template <class Row>
void put(TensorFile& file, std::string name, const Row& row) {
  file.tensors.push_back(
      {std::move(name), Tensor::copy_of(kTypeOf<Row>, {std::ssize(row)}, row.data())});
}

/// A weight that is not in the state dict may have no name, or one that another has too.
std::string key_of(const runtime::Weights& weights, size_t index) {
  const runtime::Weight& weight = weights[index];
  return weight.in_state_dict() ? "weights/" + weight.name() : text("hidden/", index);
}

Tensor in_torch_order(const Tensor& tensor, const runtime::Weight& weight) {
  return tensor.permuted(inverse_order(weight.order));
}

/// The names of all the tensors that a parameter's state can have.
std::span<const char* const> all_state_names(Algorithm algorithm) {
  return state_names(algorithm, {.momentum = 1, .amsgrad = true});
}

void put_optimizer(TensorFile& file, const Optimizer& optimizer, const runtime::Weights& weights) {
  const OptimizerState& state = optimizer.state();
  file.metadata["algorithm"] = algorithm_name(optimizer.algorithm());
  put(file, "max_grad_norm", std::array{state.max_grad_norm});
  for (size_t i = 0; i < state.groups.size(); ++i) {
    const auto& [s, initial_rate] = state.groups[i];
    put(file, text("groups/", i),
        GroupRow{s.lr, initial_rate, s.weight_decay, s.momentum, s.dampening, s.beta1, s.beta2,
                 s.eps, s.nesterov ? 1.0 : 0.0, s.amsgrad ? 1.0 : 0.0, s.maximize ? 1.0 : 0.0});
  }
  for (const auto& [index, parameter] : state.parameters) {
    const runtime::Weight& weight = weights[index];
    put(file, "steps/" + weight.name(),
        Pair{static_cast<int64_t>(parameter.group), parameter.steps});
    for (size_t i = 0; i < parameter.tensors.size(); ++i) {
      file.tensors.push_back({text(all_state_names(optimizer.algorithm())[i], "/", weight.name()),
                              in_torch_order(parameter.tensors[i], weight)});
    }
  }
  if (const auto& s = state.schedule) {
    put(file, "schedule/counts",
        ScheduleCounts{static_cast<int64_t>(s->curve), s->period, s->warmup_steps, state.position});
    put(file, "schedule/factors",
        ScheduleRow{s->gamma, s->start_factor, s->end_factor, s->eta_min});
  }
}

class Reader {
 public:
  explicit Reader(const TensorFile& file) : metadata_(file.metadata) {
    for (const NamedTensor& entry : file.tensors) tensors_.emplace(entry.name, &entry);
  }

  std::string note(const char* key) const {
    const auto found = metadata_.find(key);
    return found != metadata_.end() ? found->second : "";
  }

  bool has(std::string_view name) const { return tensors_.contains(name); }

  const NamedTensor& operator[](std::string_view name) const {
    require(has(name), kBadFile, "the checkpoint has no '", name, "'");
    return *tensors_.at(name);
  }

  template <class Row>
  Row row(std::string_view name) const {
    const Tensor& tensor = (*this)[name].tensor;
    require(tensor.dtype() == kTypeOf<Row> && tensor.byte_size() == sizeof(Row), kBadFile, "'",
            name, "' has the wrong type or size");
    Row result;
    std::memcpy(result.data(), tensor.data(), sizeof(Row));
    return result;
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

void read_schedule(const Reader& reader, OptimizerState& state) {
  if (!reader.has("schedule/counts")) return;
  const auto [curve, period, warmup, position] = reader.row<ScheduleCounts>("schedule/counts");
  const auto [gamma, start, end, eta_min] = reader.row<ScheduleRow>("schedule/factors");
  require(curve >= 0 && curve <= static_cast<int64_t>(Schedule::Curve::cosine), kBadFile,
          "the schedule's curve is unknown");
  state.schedule = {
      static_cast<Schedule::Curve>(curve), period, warmup, gamma, start, end, eta_min};
  state.schedule->check();
  state.position = checked_count(position);
}

OptimizerState read_optimizer(const Reader& reader, const Optimizer& optimizer,
                              const runtime::Weights& weights) {
  const Algorithm algorithm = optimizer.algorithm();
  const std::string saved = reader.note("algorithm");
  require(saved == algorithm_name(algorithm), kBadFile, "the checkpoint was saved with ",
          saved.empty() ? "no optimiser" : saved, ", not with ", algorithm_name(algorithm));
  OptimizerState state = optimizer.state();
  require(reader.count("groups/") == state.groups.size() &&
              reader.count("steps/") == state.parameters.size(),
          kBadFile, "the checkpoint's optimiser has ", reader.count("steps/"), " parameters in ",
          reader.count("groups/"), " groups; this one has ", state.parameters.size(), " in ",
          state.groups.size());

  state.max_grad_norm = reader.row<std::array<double, 1>>("max_grad_norm")[0];
  check_not_negative("max_grad_norm", state.max_grad_norm);
  for (size_t i = 0; i < state.groups.size(); ++i) {
    const auto r = reader.row<GroupRow>(text("groups/", i));
    state.groups[i] = {{r[0], r[2], r[3], r[4], r[5], r[6], r[7], r[8] != 0, r[9] != 0, r[10] != 0},
                       r[1]};
    state.groups[i].settings.check(algorithm);
    check_not_negative("the initial rate", r[1]);
  }
  for (auto& [index, parameter] : state.parameters) {
    const runtime::Weight& weight = weights[index];
    const auto [group, steps] = reader.row<Pair>("steps/" + weight.name());
    require(group == static_cast<int64_t>(parameter.group), kBadFile, "'", weight.name(),
            "' was in parameter group ", group, "; here it is in ", parameter.group);
    parameter.steps = checked_count(steps);
    parameter.tensors.clear();
    for (const char* kind : all_state_names(algorithm)) {
      const std::string name = text(kind, "/", weight.name());
      if (!reader.has(name)) break;
      parameter.tensors.push_back(weight.imported(reader[name]).clone());
    }
  }
  state.schedule.reset();
  read_schedule(reader, state);
  return state;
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
  put(file, "random",
      Pair{static_cast<int64_t>(module.random.seed), static_cast<int64_t>(module.random.calls)});
  if (optimizer != nullptr) put_optimizer(file, *optimizer, weights);
  for (const auto& [name, tensor] : extras) file.tensors.push_back({"extras/" + name, tensor});
  file.metadata[formats::kCheckpointKey] = text(kVersion);
  file.metadata["model"] = module.fingerprint();
  file.metadata["checksum"] = checksum(file.tensors);
  return file;
}

Checkpoint read_checkpoint(const TensorFile& file, TrainingModule& module,
                           const Optimizer* optimizer) try {
  const Reader reader(file);
  const std::string version = reader.note(formats::kCheckpointKey);
  require(!version.empty(), kBadFile, "this is not a checkpoint; load plain weights as weights");
  require(version == text(kVersion), ErrorCode::unsupported, "the checkpoint has format version ",
          version, "; this Penlight reads version ", kVersion, ", so it needs a newer one");
  require(reader.note("checksum") == checksum(file.tensors), kBadFile,
          "the checkpoint is damaged: its checksum does not match");
  require(reader.note("model") == module.fingerprint(), kBadFile,
          "the checkpoint is of another model, or of this one with other frozen weights or another "
          "trainable set");

  const runtime::Weights& weights = module.weights();
  const auto [seed, calls] = reader.row<Pair>("random");
  Checkpoint checkpoint{.random = {static_cast<uint64_t>(seed), static_cast<uint64_t>(calls)}};
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i].changes) checkpoint.weights[i] = weights[i].imported(reader[key_of(weights, i)]);
  }
  if (optimizer != nullptr) checkpoint.optimizer = read_optimizer(reader, *optimizer, weights);
  for (const auto& [name, tensor] : file.tensors) {
    constexpr std::string_view kPrefix = "extras/";
    if (!name.starts_with(kPrefix)) continue;
    checkpoint.extras.push_back({name.substr(kPrefix.size()), tensor.clone()});
  }
  return checkpoint;
} catch (const Failure& failure) {
  // The checks of shapes and settings cannot know that these came from a file.
  if (failure.code() != ErrorCode::invalid_argument) throw;
  fail(kBadFile, failure.what());
}

void restore(Checkpoint checkpoint, TrainingModule& module, Optimizer* optimizer) noexcept {
  module.replace_weights(std::move(checkpoint.weights));
  module.random = checkpoint.random;
  module.zero_grad();
  if (optimizer != nullptr) optimizer->restore(std::move(checkpoint.optimizer));
}

}  // namespace penlight::train
