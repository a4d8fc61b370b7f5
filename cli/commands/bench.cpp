// penlight bench

#include <algorithm>
#include <functional>

#include "commands/metrics.h"
#include "commands/profile.h"
#include "commands/record.h"
#include "commands/terminal.h"
#include "core/platform.h"

namespace penlight::cli {
namespace {

using Step = std::function<void()>;

std::optional<double> peak_rss_mib() {
  const std::optional<uint64_t> bytes = platform::peak_memory();
  return bytes ? std::optional(static_cast<double>(*bytes) / (1 << 20)) : std::nullopt;
}

struct Timing {
  int64_t steps = 0;
  double median_ms = 0;
  double fastest_ms = 0;
};

double time_ms(const Step& step, int64_t repeats) {
  const Stopwatch stopwatch;
  for (int64_t i = 0; i < repeats; ++i) step();
  return 1e3 * stopwatch.seconds() / static_cast<double>(repeats);
}

Timing time_steps(const Step& step, double seconds) {
  // Short steps are timed in groups, so that neither the clock nor the list of times weighs in.
  constexpr double kShortestGroupMs = 0.1;
  constexpr size_t kFewestGroups = 3;
  const auto group = static_cast<int64_t>(1 + kShortestGroupMs / std::max(time_ms(step, 1), 1e-4));
  std::vector<double> times;
  for (const Stopwatch clock; times.size() < kFewestGroups || clock.seconds() < seconds;) {
    times.push_back(time_ms(step, group));
  }
  return {group * std::ssize(times), median(times), *std::min_element(times.begin(), times.end())};
}

std::vector<KernelTime> time_kernels(const Module& module, const Step& step) {
  std::vector<KernelTime> kernels;
  detail::check(tooling::record_kernels(module.c_module(), &kernels));
  step();
  detail::check(tooling::record_kernels(module.c_module(), nullptr));
  return kernels;
}

/// `load_ms` ends with the first step.
void measure(Module& module, const Step& step, double load_ms, const Options& options) {
  constexpr int kMostProfiledSteps = 100;
  const File trace = options.trace.empty() ? nullptr : open_file(options.trace, "w");
  const Timing timing = time_steps(step, options.seconds);
  const std::optional<double> peak = peak_rss_mib();

  std::vector<KernelTime> kernels = time_kernels(module, step);
  int64_t flops = 0;
  for (const KernelTime& kernel : kernels) flops += kernel.flops;
  const double gflops = static_cast<double>(flops) / timing.median_ms / 1e6;
  Profile profile;
  profile.add(std::move(kernels));
  const Stopwatch clock;
  for (int i = 1; options.profile && i < kMostProfiledSteps && clock.seconds() < options.seconds;
       ++i) {
    profile.add(time_kernels(module, step));
  }
  if (trace) write_text(trace, profile.trace(), options.trace);

  if (options.json) {
    Json json;
    json.set("forward", options.forward)
        .set("step_ms", timing.median_ms)
        .set("fastest_step_ms", timing.fastest_ms)
        .set("steps", timing.steps)
        .set("load_to_first_step_ms", load_ms)
        .set("peak_rss_mib", peak)
        .set("flops", flops)
        .set("gflops", gflops)
        .set("threads", module.threads())
        .set("instruction_set", module.instruction_set());
    if (options.profile) profile.add_to(json);
    print_json(json);
    return;
  }
  print_table({{options.forward ? "forward pass" : "training step",
                text(formatted("%.4g ms", timing.median_ms), " (median of ", timing.steps, ")")},
               {"arithmetic", formatted("%.1f GFLOP/s", gflops)},
               {"load to first step", formatted("%.1f ms", load_ms)},
               {"peak memory", peak ? formatted("%.1f MiB", *peak) : "unknown"},
               {"threads", text(module.threads(), ", on ", module.instruction_set())}},
              2);
  if (options.profile) profile.print();
}

/// Times `call` on the first batch of --data, or on example inputs.
void bench_module(Module& module, Loss loss, const Stopwatch& since_start, const Options& options,
                  const std::function<void(const std::vector<Tensor>&)>& call) {
  const double loaded_ms = 1e3 * since_start.seconds();
  const auto bench_on = [&](const std::vector<Tensor>& inputs) {
    const Step step = [&] { call(inputs); };
    measure(module, step, loaded_ms + time_ms(step, 1), options);
  };
  if (options.data.empty()) return bench_on(ExampleInputs(module, options).tensors());
  const DataOptions reading =
      data_options(module, loss, options, find_record(options), /*adds_classes=*/true);
  const Table table = read_table(options.data, Split::train, reading);
  Batches batches = make_batches(options.data, table, module, loss, reading);
  bench_on(batches.gather(padded_batch(0, batches.samples(), choose_batch_size(module, options))));
}

void bench_inference(const Model& model, const Stopwatch& since_start, Options options) {
  options.forward = true;
  Module module = make_module(model, options);
  bench_module(module, Loss::none, since_start, options,
               [&](const std::vector<Tensor>& inputs) { module.forward(inputs); });
}

void bench_training(const Model& model, const Stopwatch& since_start, const Options& options) {
  const Loss loss = choose_loss(model, options);
  TrainingModule module = make_training_module(model, options, loss);
  Optimizer optimizer = make_optimizer(module, options);
  const int64_t batch_size = choose_batch_size(module, options).size;
  apply_privacy(optimizer, options, batch_size, batch_size);
  // Thousands of steps on one batch must neither diverge nor drive the gradients to zero.
  if (!options.settings.contains("lr")) optimizer.set_lr(1e-6);
  bench_module(module, loss, since_start, options,
               [&](const std::vector<Tensor>& inputs) { module.step(optimizer, inputs); });
}

}  // namespace

int bench(const Options& options) {
  check_outputs(options);
  const Stopwatch since_start;
  const Model model = load_model(options);
  try {
    options.forward ? bench_inference(model, since_start, options)
                    : bench_training(model, since_start, options);
  } catch (const std::runtime_error&) {
    // Asking first would add to the time to the first step of every other model.
    if (options.forward || !options.trainable.empty() || can_train(outline(model, options))) throw;
    warn("the model has no floating-point parameters to train, so this times inference");
    bench_inference(model, since_start, options);
  }
  return 0;
}

}  // namespace penlight::cli
