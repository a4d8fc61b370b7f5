package dev.penlight;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.penlight.training.Loss;
import dev.penlight.training.TrainingModule;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.function.Executable;

/** The models and checks that tests share. */
public final class Fixtures {
  public static final EValue XOR_INPUTS = floats(new float[] {0, 0, 0, 1, 1, 0, 1, 1}, 4, 2);
  public static final EValue XOR_LABELS = longs(0, 1, 1, 0);

  private Fixtures() {}

  /** The path of a file under tests/data. */
  public static String data(String name) {
    return Path.of(System.getProperty("penlight.root"), "tests/data", name).toString();
  }

  public static TrainingModule.Builder xor() {
    return TrainingModule.builder(data("api/xor.pt2")).loss(Loss.CROSS_ENTROPY);
  }

  public static TrainingModule.Builder mnist() {
    return TrainingModule.builder(data("java/mnist.pt2")).loss(Loss.CROSS_ENTROPY);
  }

  /** A batch for {@link #mnist}. */
  public static EValue[] whiteImages(int count) {
    return new EValue[] {
      EValue.from(Tensor.ones(new long[] {count, 1, 28, 28}, DType.FLOAT)), longs(new long[count])
    };
  }

  /** The loss is x[0] * weight + x[1] * weight^2, and the weight starts at 1. */
  public static TrainingModule power() {
    return TrainingModule.load(data("api/power.pt2"));
  }

  public static EValue floats(float[] values, long... shape) {
    return EValue.from(Tensor.fromBlob(values, shape));
  }

  public static EValue vector(float... values) {
    return floats(values, values.length);
  }

  public static EValue longs(long... values) {
    return EValue.from(Tensor.fromBlob(values, new long[] {values.length}));
  }

  public static float[] first(EValue[] outputs) {
    return outputs[0].toTensor().getDataAsFloatArray();
  }

  public static void assertSameBits(Map<String, Tensor> expected, Map<String, Tensor> actual) {
    assertEquals(expected.keySet(), actual.keySet());
    expected.forEach(
        (name, tensor) ->
            assertArrayEquals(tensor.toByteArray(), actual.get(name).toByteArray(), name));
  }

  public static <T extends Throwable> T assertFails(
      Class<T> type, Executable call, String... words) {
    T failure = assertThrows(type, call);
    for (String word : words) {
      assertTrue(failure.getMessage().contains(word), failure.getMessage());
    }
    return failure;
  }

  public static void assertFails(
      PenlightException.Reason reason, Executable call, String... words) {
    assertEquals(reason, assertFails(PenlightException.class, call, words).getReason());
  }

  /** A number from /proc/self/status, such as "RssAnon" in KiB. */
  public static long processStatus(String key) throws IOException {
    for (String line : Files.readAllLines(Path.of("/proc/self/status"))) {
      if (line.startsWith(key + ":")) {
        return Long.parseLong(line.replaceAll("\\D", ""));
      }
    }
    throw new IOException("no " + key + " in /proc/self/status");
  }
}
