package dev.penlight.training;

import static dev.penlight.Fixtures.XOR_INPUTS;
import static dev.penlight.Fixtures.XOR_LABELS;
import static dev.penlight.Fixtures.assertFails;
import static dev.penlight.Fixtures.assertSameBits;
import static dev.penlight.Fixtures.data;
import static dev.penlight.Fixtures.first;
import static dev.penlight.Fixtures.floats;
import static dev.penlight.Fixtures.longs;
import static dev.penlight.Fixtures.mnist;
import static dev.penlight.Fixtures.power;
import static dev.penlight.Fixtures.vector;
import static dev.penlight.Fixtures.whiteImages;
import static dev.penlight.Fixtures.xor;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.penlight.DType;
import dev.penlight.EValue;
import dev.penlight.Memory;
import dev.penlight.PenlightException.Reason;
import dev.penlight.Precision;
import dev.penlight.Source;
import dev.penlight.Tensor;
import dev.penlight.TensorFile;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TrainingModuleTest {
  @Test
  void executesAnotherMethodOnTheTrainedWeights() {
    try (TrainingModule module = TrainingModule.load(data("api/methods.pt2"))) {
      module.loadMethod("scale");
      assertArrayEquals(new float[] {1, 2}, first(module.execute("scale", vector(1, 2))));
      module.step(SGD.create(module.namedParameters(), 1.0), vector(1, 2));
      assertArrayEquals(new float[] {-2, -4}, first(module.execute("scale", vector(1, 2))));
    }
  }

  @TempDir Path folder;

  @Test
  void badInputsThrowAndChangeNothing() {
    Class<IllegalArgumentException> wrong = IllegalArgumentException.class;
    try (TrainingModule module = xor().build()) {
      SGD sgd = SGD.create(module.namedParameters(), 0.1);
      Map<String, Tensor> before = module.stateDict();
      EValue integers = EValue.from(Tensor.zeros(new long[] {4, 2}, DType.INT32));
      assertFails(
          wrong, () -> module.step(sgd, floats(new float[12], 4, 3), XOR_LABELS), "[4, 3]", ", 2]");
      assertFails(wrong, () -> module.step(sgd, vector(0, 1), XOR_LABELS), "[2]", ", 2]");
      assertFails(wrong, () -> module.step(sgd, integers, XOR_LABELS), "int32", "float32");
      assertFails(wrong, () -> module.step(sgd, XOR_INPUTS, longs(0, 1, 7, 0)), "7", "2");
      assertFails(wrong, () -> module.step(sgd, XOR_INPUTS), "1", "2");
      assertFails(wrong, () -> module.step(sgd, EValue.from("x"), XOR_LABELS), "input 0");
      assertThrows(NullPointerException.class, () -> module.step(sgd, XOR_INPUTS, null));
      assertThrows(NullPointerException.class, () -> module.step(null, XOR_INPUTS, XOR_LABELS));
      assertSameBits(before, module.stateDict());
      assertEquals(Math.log(2), first(module.step(sgd, XOR_INPUTS, XOR_LABELS))[0], 0.2);
    }
  }

  @Test
  void nonFiniteLossIsRefusedUnlessAllowed() {
    EValue x = vector(Float.NaN, 0);
    try (TrainingModule strict = power();
        TrainingModule lax =
            TrainingModule.builder(data("api/power.pt2")).allowNonFinite(true).build()) {
      assertFails(Reason.NOT_FINITE, () -> strict.forwardBackward(x));
      assertEquals(Float.NaN, first(lax.forwardBackward(x))[0]);
    }
  }

  @Test
  void eachLossHasItsFormula() {
    // The prediction is 1 + 2 + 3.
    Map<Loss, Double> expected =
        Map.of(Loss.MSE, 30.25, Loss.L1, 5.5, Loss.BCE_WITH_LOGITS, 3 + Math.log1p(Math.exp(-6)));
    expected.forEach(
        (loss, value) -> {
          try (TrainingModule module =
              TrainingModule.builder(data("java/dot.pt2")).loss(loss).build()) {
            assertEquals(
                value,
                first(module.forwardBackward(vector(1, 1, 1), floats(new float[] {0.5f})))[0],
                1e-5);
          }
        });
    try (TrainingModule module = xor().loss(Loss.NLL).build()) {
      EValue row = floats(new float[] {1, 0}, 1, 2);
      assertEquals(-first(module.forward(row))[1], first(module.forward(row, longs(1)))[0], 1e-6);
    }
  }

  @Test
  void aLossTakesItsOptions() {
    try (TrainingModule module = xor().weight(1, 3).labelSmoothing(0.5).ignoreIndex(7).build()) {
      EValue[] outputs = module.forward(floats(new float[] {1, 0, 0, 0}, 2, 2), longs(0, 7));
      float[] z = outputs[1].toTensor().getDataAsFloatArray();
      double total = Math.log(Math.exp(z[0]) + Math.exp(z[1]));
      assertEquals(0.75 * (total - z[0]) + 0.75 * (total - z[1]), first(outputs)[0], 1e-5);
    }
    TrainingModule.Builder binary =
        TrainingModule.builder(data("java/dot.pt2")).loss(Loss.BCE_WITH_LOGITS);
    try (TrainingModule module = binary.posWeight(4).build()) {
      EValue[] outputs = module.forward(vector(0, 0, 0), floats(new float[] {1}));
      assertEquals(4 * Math.log(2), first(outputs)[0], 1e-5);
    }
  }

  @Test
  void gradientsAccumulateOnRequest() {
    try (TrainingModule module = power()) {
      module.forwardBackward(vector(5, 0));
      Tensor gradient = module.namedGradients().get("weight");
      module.forwardBackward(vector(1, 0));
      module.forwardBackward(true, vector(2, 0));
      assertArrayEquals(new float[] {3}, gradient.getDataAsFloatArray());
      module.zeroGrad();
      assertEquals(Map.of(), module.namedGradients());
      assertThrows(IllegalStateException.class, gradient::getDataAsFloatArray);
    }
  }

  @Test
  void inputGradientPassesThroughFrozenWeights() {
    try (TrainingModule module =
        TrainingModule.builder(data("java/dot.pt2")).trainable().inputGradients("x").build()) {
      module.forwardBackward(vector(4, 5, 6));
      assertEquals(Map.of(), module.namedParameters());
      assertArrayEquals(
          new float[] {1, 2, 3}, module.inputGradients().get("x").getDataAsFloatArray());
    }
  }

  @Test
  void patternsChooseTheParameters() {
    try (TrainingModule module = xor().trainable("2.*").build()) {
      assertEquals(List.of("2.weight", "2.bias"), List.copyOf(module.namedParameters().keySet()));
      assertEquals(module.namedParameters().keySet(), module.stateDict(true).keySet());
    }
    assertFails(IllegalArgumentException.class, xor().trainable("head.*")::build, "head.*");
  }

  @Test
  void onlyAJointMethodTrains() {
    try (TrainingModule module = TrainingModule.load(data("java/two_methods.pte"))) {
      assertEquals(Set.of("forward", "infer"), Set.of(module.getMethods()));
      assertEquals(Set.of("net.weight", "net.bias"), module.namedParameters("forward").keySet());
      // Its constants are the weights from before training, so it must not seem to predict.
      String remedy =
          assertThrows(IllegalArgumentException.class, () -> module.execute("infer")).getMessage();
      assertTrue(remedy.contains("Module.builder(path).method(\"infer\")"), remedy);
      String unknown =
          assertThrows(IllegalArgumentException.class, () -> module.execute("other")).getMessage();
      assertTrue(unknown.contains("there is no method 'other'"), unknown);
    }
  }

  @Test
  void budgetBoundsTheStep() {
    EValue[] batch = whiteImages(256);
    long needed;
    try (TrainingModule module = mnist().build()) {
      Memory memory = module.prepareStep(AdamW.create(module.namedParameters(), 0.1), batch);
      assertTrue(memory.getOptimizer() >= 2 * 4 * 21840, memory.toString());
      assertTrue(module.prepareForwardBackward(batch).getGradients() >= 4 * 21840);
      needed = memory.getTotal();
      assertEquals(
          needed,
          memory.getWeights()
              + memory.getGradients()
              + memory.getOptimizer()
              + memory.getActivations());
    }
    try (TrainingModule ample = mnist().memoryBudget(needed).build();
        TrainingModule tight = mnist().memoryBudget(needed / 20).build()) {
      assertTrue(first(ample.step(AdamW.create(ample.namedParameters(), 0.1), batch))[0] > 0);
      assertFails(
          Reason.OUT_OF_MEMORY,
          () -> tight.step(AdamW.create(tight.namedParameters(), 0.1), batch),
          "budget");
    }
  }

  @Test
  void resumesWithTheSameBits() {
    String path = folder.resolve("checkpoint.safetensors").toString();
    Map<String, String> extras = Map.of("position", "5", "empty", "", "\uD83D\uDD26", "a\0\u00e9");
    try (Run unbroken = new Run(7);
        Run stopped = new Run(7);
        Run resumed = new Run(0);
        Run reseeded = new Run(0)) {
      stopped.train(5);
      stopped.module.saveCheckpoint(path, stopped.adamw, extras);
      assertEquals(extras, resumed.module.loadCheckpoint(path, resumed.adamw));
      float loss = unbroken.train(10);
      assertEquals(loss, resumed.train(5));
      assertSameBits(unbroken.module.stateDict(), resumed.module.stateDict());
      assertNotEquals(loss, reseeded.train(10));
    }
  }

  @Test
  void checkpointNeedsNoOptimizer() {
    String path = folder.resolve("checkpoint.safetensors").toString();
    try (TrainingModule saved = power();
        TrainingModule loaded = power()) {
      saved.step(SGD.create(saved.namedParameters(), 0.1), vector(1, 0));
      saved.saveCheckpoint(path, null);
      assertEquals(Map.of(), loaded.loadCheckpoint(path, null));
      assertSameBits(saved.stateDict(), loaded.stateDict());
    }
  }

  @Test
  void checkpointRecordsMixedPrecision() {
    String path = folder.resolve("checkpoint.safetensors").toString();
    for (Precision precision : Precision.values()) {
      try (TrainingModule module = mnist().precision(precision).build()) {
        module.saveCheckpoint(path, null);
      }
      Map<String, Tensor> saved = TensorFile.load(Source.file(path));
      assertEquals(precision == Precision.MIXED, saved.containsKey("precision"));
    }
  }

  @Test
  void modulesInEvalModeDropNothing() {
    try (TrainingModule still = mnist().eval("*").build();
        TrainingModule noisy = mnist().train("*").build()) {
      float expected = first(still.forward(whiteImages(4)))[0];
      assertEquals(expected, first(still.forwardBackward(whiteImages(4)))[0], 1e-5);
      assertNotEquals(expected, first(noisy.forwardBackward(whiteImages(4)))[0], 1e-5);
    }
    assertFails(
        IllegalArgumentException.class, () -> mnist().train("head").build(), "matches no module");
  }

  /** AdamW, dropout and a schedule. */
  private static final class Run implements AutoCloseable {
    final TrainingModule module;
    final AdamW adamw;
    final LRScheduler schedule;

    Run(long seed) {
      module = mnist().seed(seed).build();
      adamw = AdamW.create(module.namedParameters(), 0.001);
      schedule = new CosineAnnealingLR(adamw, 12, 0);
    }

    float train(int steps) {
      float loss = 0;
      for (int step = 0; step < steps; step++) {
        loss = first(module.step(adamw, whiteImages(4)))[0];
        schedule.step();
      }
      return loss;
    }

    @Override
    public void close() {
      module.close();
    }
  }
}
