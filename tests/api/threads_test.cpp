#include <atomic>
#include <thread>

#include "api/fixtures.h"

namespace penlight::test {
namespace {

void on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back(work, i);
  for (std::thread& thread : threads) thread.join();
}

/// The weights of a module on two threads after `steps` steps on `batch`.
std::string bits_after(int steps, const ConvolutionalBatch& batch) {
  TrainingModule module = load_convolutional(2);
  Adam optimizer(module.named_parameters());
  for (int i = 0; i < steps; ++i) module.step(optimizer, batch.tensors());
  return bits(module);
}

TEST(Threads, ModulesRunSideBySide) {
  const ConvolutionalBatch batch(64);
  std::string results[3];
  on_threads(3, [&](int thread) { results[thread] = bits_after(3, batch); });
  EXPECT_THAT(results, testing::Each(bits_after(3, batch)));
}

TEST(Threads, CallsOnOneModuleTakeTurns) {
  const ConvolutionalBatch batch(16);
  TrainingModule module = load_convolutional(2);
  Adam optimizer(module.named_parameters());
  on_threads(3, [&](int) {
    for (int i = 0; i < 3; ++i) {
      const Tensors outputs = module.step(optimizer, batch.tensors());
      module.forward(batch.tensors());
      optimizer.set_lr(optimizer.lr());
      float sum = 0;
      for (const float loss : outputs[1].elements()) sum += loss;
      EXPECT_NEAR(outputs[0].item(), sum, 1e-3) << "another thread's call wrote to these outputs";
    }
  });
  EXPECT_EQ(bits(module), bits_after(9, batch));
}

TEST(Threads, EachHasItsOwnLastError) {
  EXPECT_NE(penlight_module_zero_grad(nullptr), PENLIGHT_OK);
  const std::string own = penlight_last_error();
  on_threads(1, [](int) { expect_error(Status::io, "absent", [] { Module::load("absent"); }); });
  EXPECT_EQ(penlight_last_error(), own);
}

/// Steps until a call fails, while another thread calls `interrupt` again and again after the
/// first.
int steps_until(Status status, TrainingModule& module, Optimizer& optimizer,
                const ConvolutionalBatch& batch, const std::function<void()>& interrupt) {
  std::atomic<int> steps = 0;
  std::atomic<bool> stopped = false;
  std::thread other([&] {
    for (; !stopped; std::this_thread::yield()) {
      if (steps > 0) interrupt();
    }
  });
  expect_error(status, "", [&] {
    for (;; ++steps) module.step(optimizer, batch.tensors());
  });
  stopped = true;
  other.join();
  return steps;
}

TEST(Threads, ACancelledStepLeavesNoTrace) {
  const ConvolutionalBatch batch(64);
  TrainingModule module = load_convolutional(2);
  Adam optimizer(module.named_parameters());
  int steps = 0;
  for (int i = 0; i < 3; ++i) {
    steps += steps_until(Status::cancelled, module, optimizer, batch, [&] { module.cancel(); });
  }
  module.cancel();  // with no call running, it does nothing
  module.step(optimizer, batch.tensors());
  EXPECT_EQ(bits(module), bits_after(steps + 1, batch));
}

TEST(Threads, ClosingWaitsForTheRunningStep) {
  const ConvolutionalBatch batch(64);
  TrainingModule module = load_convolutional(2);
  Adam optimizer(module.named_parameters());
  EXPECT_GE(steps_until(Status::invalid_state, module, optimizer, batch, [&] { module.close(); }),
            1);
}

}  // namespace
}  // namespace penlight::test
