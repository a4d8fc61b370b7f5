package dev.penlight.flower;

import static dev.penlight.flower.Samples.floats;
import static dev.penlight.flower.Samples.valuesOf;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import dev.penlight.EValue;
import dev.penlight.Tensor;
import dev.penlight.training.TrainingModule;
import java.io.IOException;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Timeout;

/** A mock server, and a model whose loss is weight . x. The limit only ends a hang. */
@Timeout(value = 100, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
abstract class ClientFixture {
  static final double[] SHIPPED = {1, 2, 3};
  static final double[] GLOBAL = {10, 20, 30};

  /** The gradient is [3, 0, 4], and the batch counts as three examples. */
  static final List<EValue[]> BATCHES =
      batchesOf(Tensor.fromBlob(new float[] {3, 0, 4}, new long[] {3}));

  final MockSuperLink server = new MockSuperLink();
  final TrainingModule module = TrainingModule.load(data("java/dot.pt2"));

  static String data(String name) {
    return System.getProperty("penlight.root") + "/tests/data/" + name;
  }

  static List<EValue[]> batchesOf(Tensor input) {
    return Collections.singletonList(new EValue[] {EValue.from(input)});
  }

  static <B> FlowerClient.Builder<B> quick(FlowerClient.Builder<B> client) {
    client.settings.absenceMillis = 1;
    return client.allowCleartext(true).maxWait(Duration.ofMillis(1));
  }

  FlowerClient.Builder<EValue[]> client() {
    return quick(FlowerClient.builder(server.url(), module));
  }

  int run() throws IOException {
    return client().build().run(BATCHES);
  }

  Reply ask(String type, Map<String, ?> config) {
    return server.ask(type, Map.of("weight", floats(10, 20, 30)), config);
  }

  Reply askToTrain() {
    return ask("train", Map.of("lr", 1.0));
  }

  double[] sent(int reply) throws IOException {
    return valuesOf(server.reply(reply).arrays.get("arrays").get("weight"));
  }

  String reason(int reply) {
    return server.replies.get(reply).getFailure().getReason();
  }

  void assertHolds(double[] weight) {
    assertArrayEquals(weight, valuesOf(Array.of(module.stateDict().get("weight"))));
  }

  @AfterEach
  void close() {
    server.close();
    module.close();
  }
}
