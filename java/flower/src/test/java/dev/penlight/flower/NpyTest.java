package dev.penlight.flower;

import static dev.penlight.flower.Samples.assertRefused;
import static dev.penlight.flower.Samples.assertSameArray;
import static dev.penlight.flower.Samples.floats;
import static dev.penlight.flower.Samples.valuesOf;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import com.google.protobuf.ByteString;
import dev.penlight.Tensor;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HexFormat;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class NpyTest {
  private static ByteString file(String descr, String fortran, String shape, byte[] elements) {
    String header =
        "{'descr': %s, 'fortran_order': %s, 'shape': %s, }".formatted(descr, fortran, shape);
    String start = "\u0093NUMPY\1\0v\0" + "%-117s\n".formatted(header);
    return ByteString.copyFrom(start, StandardCharsets.ISO_8859_1)
        .concat(ByteString.copyFrom(elements));
  }

  /** The elements are those that NumPy 2.5 wrote for arange(6).reshape(2, 3). */
  @ParameterizedTest
  @CsvSource({
    "<f4, False, 000000000000803f0000004000004040000080400000a040",
    ">i2, True, 000000030001000400020005",
    "<f2, False, 0000003c0040004200440045",
    "|u1, False, 000102030405"
  })
  void readsWhatNumpyWrites(String descr, String fortran, String hex) throws IOException {
    Array array =
        Npy.parse(file("'" + descr + "'", fortran, "(2, 3)", HexFormat.of().parseHex(hex)));
    assertArrayEquals(new long[] {2, 3}, array.shape);
    assertArrayEquals(new double[] {0, 1, 2, 3, 4, 5}, valuesOf(array));
  }

  @Test
  void writesWhatNumpyWrites() {
    Array array = floats(1, 2);
    assertEquals(file("'<f4'", "False", "(2,)", array.bytes), Npy.encode(array));
  }

  @Test
  void everyArraySurvivesTheRoundTrip() throws IOException {
    for (int seed = 0; seed < 2000; seed++) {
      Array array =
          Samples.array(Samples.random(seed), Element.values()[seed % Element.values().length]);
      assertSameArray(array, Npy.parse(Npy.encode(array)));
    }
  }

  @Test
  void columnMajorIsRowMajorWithTheAxesReversed() throws IOException {
    for (int seed = 0; seed < 200; seed++) {
      int[] n = Samples.random(seed).ints(3, 1, 6).toArray();
      byte[] stored = new byte[n[0] * n[1] * n[2]];
      Samples.random(seed).nextBytes(stored);
      Array array =
          Npy.parse(file("'|i1'", "True", "(%d, %d, %d)".formatted(n[0], n[1], n[2]), stored));
      for (int at = 0; at < stored.length; at++) {
        int i = at % n[0], j = at / n[0] % n[1], k = at / n[0] / n[1];
        assertEquals(stored[at], array.get((i * n[1] + j) * n[2] + k));
      }
    }
  }

  @Test
  void everyTypeHoldsTheEndsOfItsRange() {
    for (Element type : Element.values()) {
      Array array = Array.zeros(type, new long[] {2});
      array.set(0, type.min);
      array.set(1, type.max);
      assertArrayEquals(new double[] {type.min, type.max}, valuesOf(array), type.name());
    }
  }

  @Test
  void refusalsNameTheirCause() {
    byte[] eight = new byte[8];
    assertRefused(".npy format", () -> Npy.parse(ByteString.EMPTY));
    assertRefused("real numbers", () -> Npy.parse(file("'|O'", "False", "(1,)", eight)));
    assertRefused("type c8", () -> Npy.parse(file("'<c8'", "False", "(1,)", eight)));
    assertRefused(
        "8 bytes for the shape [3]", () -> Npy.parse(file("'<f4'", "False", "(3,)", eight)));
    String overflowing = "(0, 999999999, 999999999, 999999999)";
    assertRefused("impossible", () -> Npy.parse(file("'<f4'", "False", overflowing, new byte[0])));
    assertRefused(
        "16 axes", () -> Npy.parse(file("'<f8'", "False", "(" + "1,".repeat(17) + ")", eight)));
  }

  @Test
  void aDamagedFileIsRefusedOrFillsItsShape() {
    Samples.fuzz(
        50_000,
        random -> {
          Element type = Element.values()[random.nextInt(Element.values().length)];
          Array valid = Samples.array(random, type);
          String shape = Arrays.toString(valid.shape).replace('[', '(').replace(']', ')');
          String descr = "'" + (random.nextBoolean() ? "<" : ">") + type.code + "'";
          ByteString file =
              file(descr, random.nextBoolean() ? "True" : "False", shape, valid.bytes);
          Array array = Npy.parse(Samples.mutate(file, random));
          assertEquals(Tensor.numel(array.shape), valuesOf(array).length);
        });
  }
}
