#include "api/fixtures.h"

namespace penlight::test {
namespace {

/// Dropout, batch norm, AdamW and a schedule: all that a checkpoint has to hold.
struct ResumableRun {
  void train(int steps) {
    for (int i = 0; i < steps; ++i) {
      module.step(optimizer, batch.tensors());
      schedule.step();
    }
  }

  ConvolutionalBatch batch;
  TrainingModule module = load_convolutional();
  AdamW optimizer{module.named_parameters(), {.lr = 0.01}};
  LinearLR schedule{optimizer, {.total_iters = 8, .warmup_steps = 2}};
};

TEST(Checkpoint, ResumingGivesTheBitsOfAnUnbrokenRun) {
  const ScratchFile file;
  ResumableRun unbroken;
  unbroken.train(5);
  unbroken.module.save_checkpoint(file.path, unbroken.optimizer, {{"epoch", "3"}, {"empty", ""}});
  unbroken.train(5);
  ResumableRun resumed;
  resumed.train(1);
  EXPECT_EQ(resumed.module.load_checkpoint(file.path, resumed.optimizer),
            (Extras{{"epoch", "3"}, {"empty", ""}}));
  resumed.train(5);
  EXPECT_EQ(bits(resumed.module), bits(unbroken.module));
}

TEST(Checkpoint, VersionOneGoesOnAsPyTorchDoes) {
  TrainingModule module = load_xor();
  AdamW optimizer(module.named_parameters());
  CosineAnnealingLR schedule(optimizer, {.T_max = 1});
  EXPECT_EQ(module.load_checkpoint(data_path("checkpoint_v1.safetensors"), optimizer).at("step"),
            "5");
  for (int i = 0; i < 5; ++i) {
    module.step(optimizer, xor_batch());
    schedule.step();
  }
  const Tensors expected = load_tensors(data_path("xor.safetensors"));
  for (const Tensor& weight : module.state_dict()) {
    expect_near(weight, values(expected.at(weight.name())), 1e-4F);
  }
}

TEST(Checkpoint, NoDamagedOrShortenedFileIsAccepted) {
  TrainingModule module = load_xor();
  AdamW optimizer(module.named_parameters());
  const std::string before = bits(module);
  const std::string whole = read_bytes(data_path("checkpoint_v1.safetensors"));
  const auto loads = [&](const std::string& bytes) {
    const Source file = Source::buffer(bytes.data(), bytes.size());
    const penlight_source source = file.c_source();
    return penlight_module_load_checkpoint(module.c_module(), &source, optimizer.c_optimizer(),
                                           nullptr) == PENLIGHT_OK;
  };
  for (size_t at = 0; at < whole.size(); at += 7) {
    std::string damaged = whole;
    damaged[at] = static_cast<char>(damaged[at] ^ 1 << at % 4);
    ASSERT_FALSE(loads(damaged)) << at;
    ASSERT_FALSE(loads(whole.substr(0, at))) << at;
  }
  EXPECT_EQ(bits(module), before);
  EXPECT_EQ(optimizer.lr(), 1e-3);
  EXPECT_TRUE(loads(whole));
}

}  // namespace
}  // namespace penlight::test
