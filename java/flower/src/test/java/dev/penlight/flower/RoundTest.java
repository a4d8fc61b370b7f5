package dev.penlight.flower;

import static dev.penlight.flower.Samples.assertRefused;
import static dev.penlight.flower.Samples.floats;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import dev.penlight.DType;
import dev.penlight.EValue;
import dev.penlight.Tensor;
import dev.penlight.internal.flower.Wire.Setting;
import dev.penlight.training.LanguageModel;
import dev.penlight.training.Message;
import dev.penlight.training.SGD;
import dev.penlight.training.TrainingModule;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** What a device makes of each message. */
class RoundTest extends ClientFixture {
  @Test
  void sendsItsTrainingAndKeepsTheGlobalWeights() throws IOException {
    String question = askToTrain().tree.getObjectId();
    AtomicInteger saves = new AtomicInteger();
    Runnable save =
        () -> {
          assertHolds(GLOBAL);
          saves.incrementAndGet();
        };
    assertEquals(1, client().onGlobalWeights(save).build().run(BATCHES));
    assertArrayEquals(new double[] {7, 20, 26}, sent(0));
    assertEquals(
        Map.of("train_loss", 150.0, "num-examples", 3L), server.reply(0).metrics.get("metrics"));
    assertEquals(question, server.replies.get(0).getHeader().getInReplyTo());
    assertEquals(1, saves.get());
    assertHolds(GLOBAL);
    assertEquals(0, server.count("get-fab"));
  }

  @Test
  void theStrategysConfigOverridesTheRuns() throws IOException {
    server.runSettings.put("lr", Setting.newBuilder().setReal(100).build());
    server.runSettings.put("local-epochs", Setting.newBuilder().setInteger(2).build());
    ask("train", Map.of("lr", 1L, "momentum", 0.5));
    run();
    assertArrayEquals(new double[] {10 - 2.5 * 3, 20, 30 - 2.5 * 4}, sent(0));
  }

  @Test
  void fedProxPullsTowardsTheGlobalWeights() throws IOException {
    ask("train", Map.of("lr", 1.0, "local-epochs", 2L, "proximal-mu", 0.5));
    run();
    assertArrayEquals(new double[] {10 - 1.5 * 3, 20, 30 - 1.5 * 4}, sent(0));
  }

  @Test
  void theAppsOptimizerSeesTheConfig() throws IOException {
    ask("train", Map.of("rate", 2.0));
    client()
        .optimizer((parameters, config) -> SGD.create(parameters, (Double) config.get("rate")))
        .build()
        .run(BATCHES);
    assertArrayEquals(new double[] {4, 20, 22}, sent(0));
  }

  @Test
  void aClippedUpdateTellsNothingElse() throws IOException {
    askToTrain();
    ask("get_parameters", Map.of());
    client().clipAndAddNoise(2.5, 0).build().run(BATCHES);
    assertTrue(reason(1).contains("without noise"));
    assertArrayEquals(new double[] {8.5, 20, 28}, sent(0));
    assertEquals(Map.of("num-examples", 1L), server.reply(0).metrics.get("metrics"));
  }

  @Test
  void eachRoundHasItsOwnNoise() throws IOException {
    askToTrain();
    askToTrain();
    client().clipAndAddNoise(1, 1).build().run(BATCHES);
    assertNotEquals(sent(0)[1], sent(1)[1]);
  }

  @Test
  void evaluatesWithTheAppsMetrics() throws IOException {
    ask("evaluate", Map.of());
    FlowerClient.Builder<EValue[]> client =
        client()
            .evaluateBatches(BATCHES)
            .metrics((outputs, batch) -> Map.of("half", outputs[0].toDouble() / 2));
    assertEquals(0, client.build().run(BATCHES));
    assertEquals(
        Map.of("eval_loss", 150.0, "half", 75.0, "num-examples", 3L),
        server.reply(0).metrics.get("metrics"));
  }

  @Test
  void declinesWhatItCannotDoAndStays() throws IOException {
    ask("query", Map.of());
    askToTrain();
    server.ask("evaluate", Map.of("weight", floats(4, 5, 6)), Map.of());
    assertEquals(1, run());
    assertTrue(reason(0).contains("query"));
    assertTrue(reason(2).contains("evaluateBatches"));
    assertHolds(new double[] {4, 5, 6});
  }

  @Test
  void tellsALegacyStrategyThatItHasNoProperties() throws IOException {
    ask("get_properties", Map.of());
    run();
    assertEquals(1L, server.reply(0).configs.get("getpropertiesres.status").get("code"));
  }

  static List<Arguments> unfit() {
    Array huge = Array.of(Tensor.fromBlob(new double[] {1, 1e300, 1}, new long[] {3}));
    return List.of(
        arguments(Map.of(), "missing: 'weight'"),
        arguments(Map.of("weight", floats(0, 0, 0), "bias", floats(0)), "unknown: 'bias'"),
        arguments(Map.of("weight", floats(0, 0)), "has shape [2]; the model takes [3]"),
        arguments(Map.of("weight", floats(0, Float.NaN, 0)), "not a finite FLOAT"),
        arguments(Map.of("weight", huge), "not a finite FLOAT"),
        arguments(
            Map.of("weight", floats(new float[3 << 20])), "more than this model's weights need"));
  }

  @ParameterizedTest
  @MethodSource("unfit")
  void weightsThatDoNotFitChangeNothing(Map<String, Array> arrays, String words) {
    server.ask("train", arrays, Map.of());
    assertRefused(words, this::run);
    assertTrue(reason(0).contains(words));
    assertHolds(SHIPPED);
  }

  @Test
  void badSettingsAreNotReplacedByDefaults() {
    Map.of("lr", "fast", "local-epochs", 1.5, "proximal-mu", -1.0, "momentum", Double.NaN)
        .forEach(
            (key, value) -> {
              ask("train", Map.of(key, value));
              assertRefused(key, this::run);
            });
  }

  @Test
  void theServerLearnsOnlyTheClassOfTheAppsException() {
    askToTrain();
    Iterable<EValue[]> failing =
        Stream.iterate(0, step -> step + 1)
                .map(step -> BATCHES.get(Integer.parseInt(step < 2 ? "0" : "secret")))
            ::iterator;
    assertThrows(NumberFormatException.class, () -> client().build().run(failing));
    assertEquals("the device has left after a NumberFormatException", reason(0));
    assertHolds(GLOBAL);
  }

  @Test
  void noBatchesOrDivergenceGiveNoUpdate() {
    askToTrain();
    assertThrows(IllegalArgumentException.class, () -> client().build().run(List.of()));
    ask("train", Map.of("lr", 1e30));
    List<EValue[]> steep = batchesOf(Tensor.fromBlob(new float[] {1e20f, 0, 0}, new long[] {3}));
    assertThrows(ArithmeticException.class, () -> client().build().run(steep));
    assertTrue(server.replies.get(0).hasFailure() && server.replies.get(1).hasFailure());
    assertHolds(GLOBAL);
  }

  @Test
  void aTiedWeightTravelsOnceAndBuffersAreMadeValid() throws IOException {
    Map<String, Array> arrays = new LinkedHashMap<>();
    arrays.put(
        "norm.num_batches_tracked", Array.of(Tensor.fromBlob(new double[] {6.7}, new long[0])));
    arrays.put("norm.running_var", floats(-1, 1, 1));
    arrays.put("first.weight", floats(4, 5, 6));
    List<EValue[]> batches = batchesOf(Tensor.ones(new long[] {2, 3}, DType.FLOAT));
    try (TrainingModule tied = TrainingModule.load(data("java/tied.pt2"))) {
      FlowerClient<EValue[]> client = quick(FlowerClient.builder(server.url(), tied)).build();
      server.ask("train", arrays, Map.of());
      assertRefused("missing: 'norm.running_mean';", () -> client.run(batches));

      arrays.put("norm.running_mean", floats(0, 0, 0));
      server.ask("train", arrays, Map.of());
      assertEquals(1, client.run(batches));
      Map<String, Array> sent = server.reply(1).arrays.get("arrays");
      assertEquals(List.copyOf(arrays.keySet()), List.copyOf(sent.keySet()));
      assertEquals(Element.DOUBLE, sent.get("norm.num_batches_tracked").type);
      assertEquals(8, sent.get("norm.num_batches_tracked").get(0));
      assertArrayEquals(
          new float[] {4, 5, 6}, tied.stateDict().get("second.weight").getDataAsFloatArray());
      assertArrayEquals(
          new float[] {0, 1, 1}, tied.stateDict().get("norm.running_var").getDataAsFloatArray());

      server.ask("train", arrays, Map.of());
      quick(FlowerClient.builder(server.url(), tied)).clipAndAddNoise(1, 1).build().run(batches);
      assertEquals(7, server.reply(2).arrays.get("arrays").get("norm.num_batches_tracked").get(0));
    }
  }

  @Test
  void aLanguageModelTrainsItsAdapter() throws IOException {
    var batches = List.of(List.of(List.of(Message.user("Hi"), Message.assistant("Hello"))));
    try (LanguageModel model = LanguageModel.load(data("api/language.pt2"))) {
      var client =
          quick(FlowerClient.builder(server.url(), model)).evaluateBatches(batches).build();
      double before = model.loss(batches.get(0));
      server.ask("train", Weights.forServer(model.stateDict(true)), Map.of("lr", 1.0));
      assertEquals(1, client.run(batches));
      Map<String, Array> adapter = server.reply(0).arrays.get("arrays");
      assertEquals(model.namedParameters().keySet(), adapter.keySet());

      server.ask("evaluate", adapter, Map.of());
      client.run(batches);
      assertTrue((Double) server.reply(1).metrics.get("metrics").get("eval_loss") < before);

      server.ask("train", adapter, Map.of("proximal-mu", 1.0));
      assertRefused("FedProx", () -> client.run(batches));
    }
  }
}
