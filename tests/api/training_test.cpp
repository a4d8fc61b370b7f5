#include <fcntl.h>
#include <unistd.h>

#include <cmath>

#include "api/fixtures.h"

namespace penlight::test {
namespace {

using testing::ElementsAre;

/// x[0] * weight + x[1] * weight^2
TrainingModule load_power() { return TrainingModule::load(data_path("power.pt2")); }

float weight_after_step(TrainingModule& module, Optimizer& optimizer, std::vector<float> x) {
  module.step(optimizer, {Tensor(x, {2})});
  return module.named_parameters()[0].read().item();
}

TEST(Training, LearnsXor) {
  TrainingModule module = load_xor();
  SGD optimizer(module.named_parameters(), {.lr = 0.5, .momentum = 0.9});
  for (int i = 0; i < 200; ++i) module.step(optimizer, xor_batch());
  EXPECT_LT(module.forward(xor_batch())[0].item(), 0.01);
}

TEST(Training, AdamWAndAScheduleFollowPyTorch) {
  TrainingModule module = load_xor();
  AdamW optimizer(module.named_parameters(), {.lr = 0.1, .amsgrad = true});
  CosineAnnealingLR schedule(optimizer, {.T_max = 12});
  for (int i = 0; i < 10; ++i) {
    module.forward_backward(xor_batch());
    optimizer.step(module.named_gradients());
    schedule.step();
  }
  const Tensors expected = load_tensors(data_path("xor.safetensors"));
  for (const Tensor& weight : module.state_dict()) {
    expect_near(weight, values(expected.at(weight.name())), 1e-4F);
  }
}

TEST(Training, SchedulesChainAndGoOnFromARateSetByHand) {
  SGD optimizer(load_xor().named_parameters(), {.lr = 1});
  LinearLR warm_up(optimizer, {.start_factor = 0.25, .total_iters = 3});
  StepLR decay(optimizer, {.step_size = 1, .gamma = 0.5});
  warm_up.step();
  decay.step();
  EXPECT_THAT(warm_up.get_last_lr(), testing::ElementsAre(0.5));
  EXPECT_THAT(decay.get_last_lr(), testing::ElementsAre(0.25));
  optimizer.set_lr(2);
  warm_up.step();
  EXPECT_DOUBLE_EQ(optimizer.lr(), 3);
}

TEST(Training, ModulesInEvalModeTrainOnWhatForwardGives) {
  auto module = TrainingModule::load(data_path("convolutional.pt2"), {.eval = {"net", "dropout"}});
  const ConvolutionalBatch batch;
  const std::string before = bits(module);
  expect_near(module.forward_backward(batch.tensors())[1],
              values(module.forward(batch.tensors())[1]));
  EXPECT_EQ(bits(module), before);
  expect_error(Status::invalid_argument, "'head' matches no module",
               [] { TrainingModule::load(data_path("convolutional.pt2"), {.train = {"head"}}); });
}

/// The sum of the rows of `each`, weighted by `factors`.
std::vector<float> weighted_sum(const Tensor& each, const std::vector<float>& factors) {
  std::vector<float> sum(each.size() / factors.size());
  for (size_t i = 0; i < each.size(); ++i) {
    sum[i % sum.size()] += factors[i / sum.size()] * each.elements()[i];
  }
  return sum;
}

TEST(Training, GradientsThroughConvolutionBatchNormAndDropoutMatchPyTorch) {
  const Tensors expected = load_tensors(data_path("convolutional.safetensors"));
  // Copies of the four samples leave the batch's statistics, and so each sample's loss, the same.
  for (const auto& [threads, size] : {std::pair{1, 4}, {3, 64}}) {
    TrainingModule module = load_convolutional(threads);
    const Tensor kept = module.forward_backward(ConvolutionalBatch(size).tensors())[1];
    std::vector<float> factors(4);
    for (int i = 0; i < size; ++i) {
      if (kept.elements()[i] == 0) continue;
      EXPECT_NEAR(kept.elements()[i], 2 * expected.at("losses").elements()[i % 4], 1e-5);
      factors[i % 4] += 2;
    }
    const float total = factors[0] + factors[1] + factors[2] + factors[3];
    ASSERT_THAT(total, testing::AllOf(testing::Gt(0), testing::Lt(2 * size)));
    ASSERT_EQ(module.named_gradients().size(), 7);
    for (const LiveTensor& gradient : module.named_gradients()) {
      const Tensor each = expected.at(std::string("gradients/") + gradient.name());
      expect_near(gradient.read(), weighted_sum(each, factors), 2e-6F * total);
    }
  }
}

TEST(Training, ForwardUsesTheRunningStatisticsThatTrainingLeft) {
  const Tensors expected = load_tensors(data_path("convolutional.safetensors"));
  TrainingModule module = load_convolutional();
  module.forward_backward(ConvolutionalBatch().tensors());
  expect_near(module.forward(ConvolutionalBatch().tensors())[1],
              values(expected.at("eval_losses")));
  for (const char* name : {"net.1.running_mean", "net.1.running_var"}) {
    expect_near(module.state_dict().at(name), values(expected.at(name)));
  }
}

TEST(Training, TheOptimizerChangesTheModulesOwnWeights) {
  TrainingModule module = load_power();
  SGD optimizer(module.named_parameters(), {.lr = 0.1});
  EXPECT_FLOAT_EQ(weight_after_step(module, optimizer, {0, 1}), 0.8F);
  EXPECT_FLOAT_EQ(weight_after_step(module, optimizer, {0, 1}), 0.64F);
}

TEST(Training, AdamWDecaysApartFromTheGradient) {
  TrainingModule module = load_power();
  AdamW optimizer(module.named_parameters(), {.lr = 0.1, .weight_decay = 0.1});
  EXPECT_FLOAT_EQ(weight_after_step(module, optimizer, {0.5, 0}), 0.89F);
}

TEST(Training, SettingsGoByNameAndTheOthersHavePyTorchsDefaults) {
  TrainingModule module = load_power();
  Optimizer optimizer =
      Optimizer::create(Algorithm::adamw, module.named_parameters(), {{"lr", 0.1}});
  EXPECT_EQ(optimizer.setting(0, "beta2"), 0.999);
  EXPECT_EQ(optimizer.settings().weight_decay, 0.01);
  optimizer.change_settings(0, {{"weight_decay", 0.1}});
  EXPECT_FLOAT_EQ(weight_after_step(module, optimizer, {0.5, 0}), 0.89F);
}

TEST(Training, SettingsChangeAllTogetherOrNotAtAll) {
  SGD optimizer(load_power().named_parameters(), {.lr = 0.5});
  const auto refused = [&](penlight_setting setting, const char* words) {
    expect_error(Status::invalid_argument, words,
                 [&] { optimizer.change_settings(0, {{"lr", 2}, setting}); });
    EXPECT_EQ(optimizer.lr(), 0.5);
  };
  refused({"beta1", 0.9}, "no setting 'beta1'; choose among lr, momentum");
  refused({"momentum", -1}, "momentum is -1");
  refused({"maximize", 0.5}, "0 or 1");
  refused({"nesterov", 1}, "needs a momentum");
  refused({nullptr, 1}, "NULL");
  optimizer.change_settings(0, {{"nesterov", 1}, {"momentum", 0.9}});
  EXPECT_TRUE(optimizer.settings().nesterov);
}

TEST(Training, RMSpropTakesEverySetting) {
  TrainingModule module = load_power();
  RMSprop optimizer(module.named_parameters(), {.lr = 0.1,
                                                .alpha = 0.5,
                                                .eps = 3,
                                                .weight_decay = 5,
                                                .momentum = 0.25,
                                                .centered = true,
                                                .maximize = true});
  // The gradient is -1 + 5 = 4, and its deviation the root of 16 / 2 - (4 / 2)^2.
  EXPECT_FLOAT_EQ(weight_after_step(module, optimizer, {1, 0}), 1 - 0.1F * 4 / (2 + 3));
  optimizer.set_lr(0.2);
  EXPECT_EQ(optimizer.setting(0, "alpha"), 0.5);
  EXPECT_EQ(optimizer.setting(0, "momentum"), 0.25);
}

TEST(Training, RMSpropHasPyTorchsDefaultsInC) {
  TrainingModule module = load_power();
  penlight_optimizer* optimizer = nullptr;
  ASSERT_EQ(penlight_optimizer_create(module.c_module(), PENLIGHT_RMSPROP, &optimizer),
            PENLIGHT_OK);
  EXPECT_EQ(penlight_optimizer_add_group_with(optimizer, nullptr, 0, nullptr, 0), PENLIGHT_OK);
  for (const auto& [name, expected] : RMSpropOptions().named()) {
    double value = -1;
    EXPECT_EQ(penlight_optimizer_get_setting(optimizer, 0, name, &value), PENLIGHT_OK);
    EXPECT_EQ(value, expected) << name;
  }
  const float x[] = {1, 0};
  const Tensor input(x, {2});
  module.forward_backward({input});
  EXPECT_EQ(penlight_optimizer_step(optimizer, nullptr, 0), PENLIGHT_OK);
  expect_near(module.state_dict().at("weight"), {0.9F});
  penlight_optimizer_release(optimizer);
}

TEST(Training, AdagradAndAPlateauTakeTheirSettings) {
  TrainingModule module = load_power();
  Adagrad optimizer(module.named_parameters(), {.lr = 0.1,
                                                .lr_decay = 1,
                                                .weight_decay = 5,
                                                .initial_accumulator_value = 9,
                                                .eps = 3,
                                                .maximize = true});
  // The gradient is -1 + 5 = 4, and the root of 9 + 16 is 5.
  EXPECT_FLOAT_EQ(weight_after_step(module, optimizer, {1, 0}), 1 - 0.1F * 4 / (5 + 3));
  EXPECT_EQ(optimizer.setting(0, "lr_decay"), 1);
  ReduceLROnPlateau plateau(optimizer, {.factor = 0.5, .patience = 1, .maximize = true});
  for (const double metric : {1, 2, 3, 2}) plateau.step(metric);
  EXPECT_EQ(optimizer.lr(), 0.1);
  plateau.step(2);
  EXPECT_EQ(plateau.get_last_lr(), std::vector{0.05});
}

TEST(Training, APrivateStepMovesTheWeightsByAtMostItsBound) {
  auto module = TrainingModule::load(data_path("xor.pt2"), {.loss = Loss::cross_entropy});
  SGD optimizer(module.named_parameters(), {.lr = 100});
  optimizer.make_private(
      {.noise_multiplier = 0, .max_grad_norm = 0.01, .expected_batch_size = 2, .dataset_size = 2});
  EXPECT_EQ(optimizer.sample_batch(), (std::vector<int64_t>{0, 1}));
  const Tensors before = module.state_dict();
  const float x[] = {1, 0};
  const int64_t label = 1;
  const Tensors outputs = module.step(optimizer, {Tensor(x, {1, 2}), Tensor(&label, {1})});
  EXPECT_EQ(outputs[1].shape()[0], 1);
  const Tensors after = module.state_dict();
  double squares = 0;
  for (size_t i = 0; i < before.size(); ++i) {
    for (size_t j = 0; j < before[i].size(); ++j) {
      const double change = after[i].elements()[j] - before[i].elements()[j];
      squares += change * change;
    }
  }
  EXPECT_NEAR(squares, 0.5 * 0.5, 1e-4);
  EXPECT_GT(optimizer.epsilon(1e-5), 1e300);
}

TEST(Training, MomentumOutlastsBatches) {
  TrainingModule module = load_power();
  const float zero = 0;
  module.load_state_dict({Tensor(&zero, {}).named("weight")});
  SGD optimizer(module.named_parameters(), {.lr = 0.1, .momentum = 0.9});
  for (const float expected : {-0.1F, -0.29F, -0.561F}) {
    EXPECT_FLOAT_EQ(weight_after_step(module, optimizer, {1, 0}), expected);
  }
}

TEST(Training, InputsGetGradientsThroughFrozenWeights) {
  auto module = TrainingModule::load(
      data_path("power.pt2"), {.trainable = std::vector<std::string>(), .input_gradients = {"x"}});
  const float x[] = {5, 7};
  const float weight = 3;
  module.load_state_dict({Tensor(&weight, {}).named("weight")});
  module.forward_backward({Tensor(x, {2})});
  EXPECT_THAT(values(module.input_gradients().at("x")), ElementsAre(3, 9));
  EXPECT_TRUE(module.named_gradients().empty());
}

TEST(Training, BadInputsChangeNothingAndTheNextCallWorks) {
  TrainingModule module = load_xor();
  SGD optimizer(module.named_parameters(), {.lr = 1});
  const std::string before = bits(module);
  const float x[] = {0, 1, NAN};
  const int64_t labels[] = {1, 2};
  const auto refused = [&](Status status, const char* words, Tensor input, Tensor label) {
    expect_error(status, words, [&] { module.step(optimizer, {input, label}); });
    EXPECT_EQ(bits(module), before);
  };
  const Tensor label(labels, {1});
  refused(Status::invalid_argument, "has shape [1, 3]", Tensor(x, {1, 3}), label);
  refused(Status::invalid_argument, "has shape [2]", Tensor(x, {2}), label);
  refused(Status::invalid_argument, "is int64", Tensor(labels, {1, 2}), label);
  refused(Status::invalid_argument, " 2", Tensor(x, {1, 2}), Tensor(labels + 1, {1}));
  refused(Status::not_finite, "the loss is not finite", Tensor(x + 1, {1, 2}), label);
  module.step(optimizer, {Tensor(x, {1, 2}), label});
  EXPECT_NE(bits(module), before);
}

TEST(Training, AModelLoadsFromAnOffsetInADescriptorOrFromMemory) {
  const std::string model = read_bytes(data_path("xor.pt2"));
  const float expected = load_xor().forward_backward(xor_batch())[0].item();
  const auto loss_of = [](TrainingModule module) {
    return module.forward_backward(xor_batch())[0].item();
  };
  for (const size_t offset : {1, 4, 70004}) {
    const std::string package = std::string(offset, 'x') + model + "tail";
    const ScratchFile file;
    write_bytes(file.path, package);
    const int descriptor = open(file.path.c_str(), O_RDONLY);
    const TrainingOptions options{.loss = Loss::cross_entropy, .trainable = {"2.*"}};
    const auto module =
        TrainingModule::load(Source::descriptor(descriptor, offset, model.size()), options);
    close(descriptor);
    EXPECT_FLOAT_EQ(loss_of(module), expected);
    EXPECT_FLOAT_EQ(
        loss_of(TrainingModule::load(Source::buffer(&package[offset], model.size()), options)),
        expected);
  }
}

}  // namespace
}  // namespace penlight::test
