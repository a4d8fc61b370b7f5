package dev.penlight.flower;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.protobuf.ByteString;
import dev.penlight.Tensor;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.charset.StandardCharsets;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.function.Executable;

/** Seeded inputs for the parsers: valid ones, and damaged copies of those. */
final class Samples {
  private static final byte[] TELLING =
      "\0\377 ,:()[]{}\"'\\-.e019".getBytes(StandardCharsets.ISO_8859_1);

  private Samples() {}

  static Array array(Random random, Element type) {
    Array array = Array.zeros(type, random.longs(random.nextInt(5), 0, 5).toArray());
    random.nextBytes(array.bytes);
    return array;
  }

  /** With quotes, control characters, and characters beyond ASCII and beyond 16 bits. */
  static String name(Random random) {
    int[] limits = {0x80, 0xd800};
    int[] points = random.ints(random.nextInt(8), 0, limits[random.nextInt(2)]).toArray();
    return new String(points, 0, points.length) + (random.nextInt(9) == 0 ? "🔦" : "");
  }

  /** Up to three times: sets a byte, or cuts, drops or repeats a stretch. */
  static ByteString mutate(ByteString original, Random random) {
    ByteString bytes = original;
    for (int count = random.nextInt(3); count >= 0 && !bytes.isEmpty(); count--) {
      int at = random.nextInt(bytes.size());
      int end = Math.min(bytes.size(), at + 1 + random.nextInt(8));
      byte[] one = {
        random.nextBoolean() ? TELLING[random.nextInt(TELLING.length)] : (byte) random.nextInt()
      };
      ByteString start = bytes.substring(0, at);
      bytes =
          switch (random.nextInt(8)) {
            case 0 -> start;
            case 1 -> start.concat(bytes.substring(end));
            case 2 -> bytes.substring(0, end).concat(bytes.substring(at));
            default -> start.concat(ByteString.copyFrom(one)).concat(bytes.substring(at + 1));
          };
    }
    return bytes;
  }

  /** Each trial must succeed or throw a ProtocolException, and there must be some of each. */
  static void fuzz(int trials, Trial trial) {
    int refused = 0;
    for (int seed = 0; seed < trials; seed++) {
      try {
        trial.run(random(seed));
      } catch (ProtocolException expected) {
        refused++;
      } catch (IOException | RuntimeException failure) {
        throw new AssertionError("with the seed " + seed, failure);
      }
    }
    assertTrue(
        refused > trials / 100 && refused < trials - trials / 100, refused + " were refused");
  }

  /** Neighbouring seeds would give Random nearly the same first numbers. */
  static Random random(int seed) {
    return new Random(seed * 0x9e3779b97f4a7c15L);
  }

  static void assertSameArray(Array expected, Array found) {
    assertEquals(expected.type, found.type);
    assertArrayEquals(expected.shape, found.shape);
    assertArrayEquals(expected.bytes, found.bytes);
  }

  static void assertRefused(String words, Executable action) {
    String message = assertThrows(ProtocolException.class, action).getMessage();
    assertTrue(message.contains(words), message);
  }

  static Array floats(float... values) {
    return Array.of(Tensor.fromBlob(values, new long[] {values.length}));
  }

  static double[] valuesOf(Array array) {
    return IntStream.range(0, array.length()).mapToDouble(array::get).toArray();
  }

  interface Trial {
    void run(Random random) throws IOException;
  }
}
