package dev.penlight.flare;

import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.penlight.DType;
import dev.penlight.Tensor;
import dev.penlight.internal.federated.Privacy;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.Map;
import java.util.Random;
import org.json.JSONArray;
import org.json.JSONObject;
import org.junit.jupiter.api.Test;

class UpdateTest {
  private static JSONArray sent(Update update, String name) {
    StringBuilder json = new StringBuilder();
    update.appendJson(json);
    return new JSONObject(json.toString()).getJSONObject(name).getJSONArray("data");
  }

  @Test
  void clipsAllTensorsTogether() {
    FloatBuffer a = Tensor.allocateFloatBuffer(1).put(0, 1);
    FloatBuffer b = Tensor.allocateFloatBuffer(1);
    Update update =
        new Update(
            Map.of("a", Tensor.fromBlob(a, new long[0]), "b", Tensor.fromBlob(b, new long[0])));
    a.put(4);
    b.put(-4);
    update.measure();
    update.clipAndAddNoise(new Privacy(1, 0), new Random(0));
    assertEquals(0.6, sent(update, "a").getDouble(0), 1e-6);
    assertEquals(-0.8, sent(update, "b").getDouble(0), 1e-6);
  }

  @Test
  void noiseHasTheGivenDeviation() {
    Update update = new Update(Map.of("w", Tensor.ones(new long[] {10_000}, DType.FLOAT)));
    update.measure();
    update.clipAndAddNoise(new Privacy(1, 3), new Random(0));
    double[] noise =
        sent(update, "w").toList().stream().mapToDouble(x -> ((Number) x).doubleValue()).toArray();
    assertEquals(0, Arrays.stream(noise).average().orElseThrow(), 0.1);
    assertEquals(9, Arrays.stream(noise).map(x -> x * x).average().orElseThrow(), 0.4);
  }
}
