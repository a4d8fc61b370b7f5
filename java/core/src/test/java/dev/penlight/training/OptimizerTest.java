package dev.penlight.training;

import static dev.penlight.Fixtures.XOR_INPUTS;
import static dev.penlight.Fixtures.XOR_LABELS;
import static dev.penlight.Fixtures.assertFails;
import static dev.penlight.Fixtures.first;
import static dev.penlight.Fixtures.floats;
import static dev.penlight.Fixtures.power;
import static dev.penlight.Fixtures.vector;
import static dev.penlight.Fixtures.xor;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.penlight.EValue;
import dev.penlight.Tensor;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.junit.jupiter.api.Test;

class OptimizerTest {
  private static final EValue SQUARE = vector(0, 1);
  private static final EValue SLOPE_ONE = vector(1, 0);

  /** The weight after each step, both fused and in two calls. */
  private static void assertPath(
      Function<Map<String, Tensor>, Optimizer> make, EValue x, double... path) {
    for (boolean fused : new boolean[] {false, true}) {
      try (TrainingModule module = power()) {
        Map<String, Tensor> parameters = module.namedParameters();
        Optimizer optimizer = make.apply(parameters);
        for (double expected : path) {
          if (fused) {
            module.step(optimizer, x);
          } else {
            module.forwardBackward(x);
            optimizer.step(module.namedGradients());
          }
          assertEquals(expected, weight(parameters), 1e-6);
          assertEquals(expected, first(module.forward(SLOPE_ONE))[0], 1e-6);
        }
      }
    }
  }

  private static float weight(Map<String, Tensor> tensors) {
    return tensors.get("weight").getDataAsFloatArray()[0];
  }

  @Test
  void updatesTheModulesOwnWeights() {
    assertPath(p -> SGD.create(p, 0.1), SQUARE, 0.8, 0.64);
  }

  @Test
  void keepsMomentumBetweenSteps() {
    assertPath(
        p -> SGD.builder(p).learningRate(0.1).momentum(0.9).build(), SLOPE_ONE, 0.9, 0.71, 0.439);
  }

  @Test
  void passesEverySettingOfSgd() {
    assertPath(p -> SGD.create(p, 0.1, 0.9, 0.5, 0, false), SLOPE_ONE, 0.9, 0.76);
    assertPath(p -> SGD.create(p, 0.1, 0.9, 0, 0, true), SLOPE_ONE, 0.81);
    assertPath(p -> SGD.create(p, 0.1, 0, 0, 0.5, false), SLOPE_ONE, 0.85);
    assertPath(p -> SGD.builder(p).maximize(true).build(), SLOPE_ONE, 1.001);
  }

  @Test
  void passesEverySettingOfAdagrad() {
    assertPath(p -> Adagrad.create(p, 0.1), SLOPE_ONE, 0.9, 0.9 - 0.1 / Math.sqrt(2));
    assertPath(
        p -> Adagrad.builder(p).initialAccumulatorValue(3).eps(2).learningRateDecay(1).build(),
        SLOPE_ONE,
        0.9975,
        0.9975 - 0.005 / (Math.sqrt(5) + 2));
  }

  @Test
  void sparseAdamTakesOnlySparseTables() {
    try (TrainingModule module = power()) {
      SparseAdam.Builder builder = SparseAdam.builder(module.namedParameters()).betas(0.5, 0.6);
      assertFails(IllegalArgumentException.class, builder.eps(0.1)::build, "sparse=True");
    }
  }

  @Test
  void aPlateauLowersTheRate() {
    try (TrainingModule module = power()) {
      ReduceLROnPlateau plateau =
          ReduceLROnPlateau.builder(SGD.create(module.namedParameters(), 1))
              .maximize(true)
              .absoluteThreshold(true)
              .threshold(1)
              .patience(1)
              .cooldown(1)
              .factor(0.5)
              .minLearningRate(0.3)
              .build();
      double[] metrics = {10, 12, 12.5, 13, 0, 0, 0};
      double[] rates = {1, 1, 1, 0.5, 0.5, 0.5, 0.3};
      for (int i = 0; i < metrics.length; i++) {
        plateau.step(metrics[i]);
        assertArrayEquals(new double[] {rates[i]}, plateau.getLastLearningRates());
      }
    }
  }

  @Test
  void privateStepsTakeAnySampleAndCountWhatTheySpend() {
    try (TrainingModule module = xor().build()) {
      SGD optimizer = SGD.create(module.namedParameters(), 0.1);
      optimizer.makePrivate(2, 1, 1, 4);
      int empty = 0;
      for (int step = 0; step < 100; step++) {
        int[] batch = optimizer.sampleBatch();
        float[] bits = new float[2 * batch.length];
        long[] labels = new long[batch.length];
        for (int i = 0; i < batch.length; i++) {
          bits[2 * i] = batch[i] / 2;
          bits[2 * i + 1] = batch[i] % 2;
          labels[i] = batch[i] / 2 ^ batch[i] % 2;
        }
        EValue y = EValue.from(Tensor.fromBlob(labels, new long[] {batch.length}));
        EValue[] outputs = module.step(optimizer, floats(bits, batch.length, 2), y);
        assertArrayEquals(new long[] {batch.length, 2}, outputs[1].toTensor().shape());
        empty += batch.length == 0 ? 1 : 0;
      }
      assertEquals(32, empty, 30);
      // As Opacus's Rényi accountant gives it.
      assertEquals(7.03344, optimizer.epsilon(1e-5), 1e-4);
    }
  }

  @Test
  void onlyAdamWDecaysApartFromTheGradient() {
    EValue half = vector(0.5f, 0);
    assertPath(p -> AdamW.builder(p).learningRate(0.1).weightDecay(0.1).build(), half, 0.89);
    assertPath(p -> AdamW.create(p, 0.1), half, 0.899);
    assertPath(p -> Adam.builder(p).learningRate(0.1).weightDecay(0.1).build(), half, 0.9);
  }

  @Test
  void passesEverySettingOfAdam() {
    // With beta2 = 0 the second moment is the last gradient's square; the gradients are 2 and 1.8.
    assertPath(
        p -> Adam.builder(p).learningRate(0.2).betas(0.5, 0).eps(2).build(),
        SQUARE,
        0.9,
        0.9 - 0.2 * (1.4 / 0.75) / 3.8);
    assertPath(
        p -> Adam.builder(p).learningRate(0.1).betas(0, 0).amsgrad(true).build(),
        SQUARE,
        0.9,
        0.81);
  }

  @Test
  void passesEverySettingOfRmsprop() {
    assertPath(p -> RMSprop.builder(p).build(), SLOPE_ONE, 0.9, 0.9 - 0.01 / Math.sqrt(0.0199));
    assertPath(
        p -> RMSprop.builder(p).learningRate(0.1).alpha(0).eps(1).momentum(0.5).build(),
        SLOPE_ONE,
        0.95,
        0.875);
    assertPath(p -> RMSprop.builder(p).alpha(0.5).centered(true).build(), SLOPE_ONE, 0.98);
  }

  @Test
  void clipsByNorm() {
    assertPath(
        p -> {
          SGD sgd = SGD.create(p, 0.1);
          sgd.setMaxGradNorm(0.5);
          return sgd;
        },
        SQUARE,
        0.95,
        0.9);
    try (TrainingModule module = power()) {
      module.forwardBackward(SQUARE);
      assertEquals(2, module.clipGradNorm(0.5), 1e-6);
      assertEquals(0.5, weight(module.namedGradients()), 1e-6);
    }
  }

  @Test
  void takesTheCallersOwnGradients() {
    try (TrainingModule module = power();
        TrainingModule other = power()) {
      SGD sgd = SGD.create(module.namedParameters(), 0.1);
      sgd.step(Map.of("weight", floats(new float[] {3}).toTensor()));
      assertEquals(0.7, weight(module.namedParameters()), 1e-6);
      module.forwardBackward(SLOPE_ONE);
      other.forwardBackward(SQUARE);
      sgd.step(other.namedGradients());
      assertEquals(0.5, weight(module.namedParameters()), 1e-6);
    }
  }

  @Test
  void groupsHaveTheirOwnRates() {
    try (TrainingModule module = xor().build()) {
      Map<String, Tensor> parameters = module.namedParameters();
      SGD sgd = SGD.create(Map.of("0.weight", parameters.get("0.weight")), 0);
      sgd.addParamGroup(SGD.builder(Map.of("2.bias", parameters.get("2.bias"))).learningRate(1));
      Map<String, Tensor> before = module.stateDict();
      module.step(sgd, XOR_INPUTS, XOR_LABELS);
      before.forEach(
          (name, old) ->
              assertEquals(
                  name.equals("2.bias"),
                  !Arrays.equals(old.toByteArray(), parameters.get(name).toByteArray()),
                  name));
      assertEquals(List.of(0.0, 1.0), List.of(sgd.getLearningRate(), sgd.getLearningRate(1)));
      sgd.setLearningRate(0.25);
      assertEquals(List.of(0.25, 0.25), List.of(sgd.getLearningRate(), sgd.getLearningRate(1)));
      assertFails(IllegalArgumentException.class, () -> sgd.getLearningRate(2), "no group 2");
    }
  }

  @Test
  void schedulesFollowTheirCurves() {
    assertRates(o -> new StepLR(o, 2, 0.1), 1, 1, 0.1, 0.1, 0.01);
    assertRates(o -> new LinearLR(o, 0.5, 0.1, 2), 0.5, 0.3, 0.1, 0.1);
    assertRates(o -> new CosineAnnealingLR(o, 2, 0.2), 1, 0.6, 0.2);
    assertRates(o -> new CosineAnnealingLR(o, 2, 0, 2), 0.5, 1, 1, 0.5);
  }

  @Test
  void schedulesChainAndGoOnFromARateSetByHand() {
    try (TrainingModule module = power()) {
      SGD sgd = SGD.create(module.namedParameters(), 1);
      LRScheduler warmUp = new LinearLR(sgd, 0.25, 1, 3);
      LRScheduler decay = new StepLR(sgd, 1, 0.5);
      warmUp.step();
      decay.step();
      assertArrayEquals(new double[] {0.5}, warmUp.getLastLearningRates());
      assertArrayEquals(new double[] {0.25}, decay.getLastLearningRates());
      sgd.setLearningRate(2);
      warmUp.step();
      assertEquals(3, sgd.getLearningRate(), 1e-12);
    }
  }

  private static void assertRates(Function<Optimizer, LRScheduler> make, double... rates) {
    try (TrainingModule module = power()) {
      SGD sgd = SGD.create(module.namedParameters(), 1);
      LRScheduler schedule = make.apply(sgd);
      for (double rate : rates) {
        assertEquals(rate, sgd.getLearningRate(), 1e-12);
        schedule.step();
      }
    }
  }

  @Test
  void refusesWhatIsNotItsModules() {
    Class<IllegalArgumentException> wrong = IllegalArgumentException.class;
    try (TrainingModule module = power();
        TrainingModule other = power()) {
      SGD sgd = SGD.create(module.namedParameters(), 0.1);
      assertFails(wrong, () -> SGD.create(module.stateDict(), 0.1), "namedParameters");
      assertFails(wrong, () -> SGD.create(Map.of(), 0.1), "no parameters");
      assertFails(wrong, () -> SGD.create(module.namedParameters(), -1), "-1");
      assertFails(wrong, () -> other.step(sgd, SQUARE), "another module");
      assertFails(
          wrong, () -> sgd.addParamGroup(SGD.builder(other.namedParameters())), "another module");
      assertFails(wrong, () -> sgd.step(module.namedParameters()), "not a gradient");
      assertEquals(1, weight(module.namedParameters()));
    }
  }
}
