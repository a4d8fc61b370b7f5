package dev.penlight;

import static dev.penlight.Fixtures.assertFails;
import static dev.penlight.Fixtures.vector;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.nio.BufferOverflowException;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;

class TensorTest {
  private static final long[] TWO = {2};
  private static final Class<IllegalArgumentException> WRONG = IllegalArgumentException.class;

  @Test
  void arraysAndShapesAreCopied() {
    float[] values = {1, 2};
    long[] shape = {1, 2};
    Tensor tensor = Tensor.fromBlob(values, shape);
    values[0] = shape[0] = tensor.shape()[1] = 9;
    assertArrayEquals(new float[] {1, 2}, tensor.getDataAsFloatArray());
    assertArrayEquals(new long[] {1, 2}, tensor.shape());
    assertEquals(2, tensor.numel());
  }

  @Test
  void buffersAreReadWholeAndKeepTheirPosition() {
    FloatBuffer buffer = Tensor.allocateFloatBuffer(2).put(1).put(2).limit(1);
    assertArrayEquals(new float[] {1, 2}, Tensor.fromBlob(buffer, TWO).getDataAsFloatArray());
    assertEquals(1, buffer.position());
    byte[] bytes = {-1, 2};
    assertArrayEquals(
        bytes, Tensor.fromBlob(Tensor.allocateByteBuffer(2).put(bytes), TWO).getDataAsByteArray());
    assertArrayEquals(
        bytes,
        Tensor.fromBlobUnsigned(Tensor.allocateByteBuffer(2).put(bytes), TWO)
            .getDataAsUnsignedByteArray());
    assertArrayEquals(
        new short[] {3, 0},
        Tensor.fromBlob(Tensor.allocateHalfBuffer(2).put((short) 3), TWO).getDataAsShortArray());
    assertArrayEquals(
        new int[] {3, 0},
        Tensor.fromBlob(Tensor.allocateIntBuffer(2).put(3), TWO).getDataAsIntArray());
    assertArrayEquals(
        new long[] {3, 0},
        Tensor.fromBlob(Tensor.allocateLongBuffer(2).put(3), TWO).getDataAsLongArray());
    assertArrayEquals(
        new double[] {3, 0},
        Tensor.fromBlob(Tensor.allocateDoubleBuffer(2).put(3), TWO).getDataAsDoubleArray());
  }

  @Test
  void dataMustFillTheShape() {
    assertFails(WRONG, () -> Tensor.fromBlob(new float[3], TWO), "[2]", "has 3");
    assertFails(WRONG, () -> Tensor.fromBlob(Tensor.allocateFloatBuffer(1), TWO), "[2]", "has 1");
    assertFails(WRONG, () -> Tensor.fromBlob(new float[2], new long[] {-1, -2}), "[-1, -2]");
    assertFails(
        WRONG, () -> Tensor.fromBlob(new float[0], new long[] {1L << 32, 1L << 32}), "shape");
    assertFails(WRONG, () -> Tensor.zeros(new long[] {1L << 30}, DType.FLOAT), "do not fit");
    assertFails(WRONG, () -> Tensor.zeros(new long[17], DType.FLOAT), "16", "17");
    assertFails(WRONG, () -> Tensor.zeros(TWO, DType.QINT8), "QINT8");
  }

  @Test
  void buffersMustBeDirectAndInNativeOrder() {
    assertFails(WRONG, () -> Tensor.fromBlob(FloatBuffer.allocate(2), TWO), "direct");
    assertFails(
        WRONG,
        () -> Tensor.fromBlob(ByteBuffer.allocateDirect(8).asFloatBuffer(), TWO),
        "BIG_ENDIAN");
  }

  @Test
  void readingAsAnotherTypeThrows() {
    assertFails(
        IllegalStateException.class,
        Tensor.zeros(TWO, DType.INT64)::getDataAsFloatArray,
        "INT64",
        "FLOAT");
    assertFails(IllegalStateException.class, EValue.from(1.5)::toInt, "DOUBLE", "INT");
  }

  @Test
  void aTensorWithNoAxesReadsAsTheNumberThatAMethodReturned() {
    long[] none = {};
    assertEquals(1L << 40, EValue.from(Tensor.fromBlob(new long[] {1L << 40}, none)).toInt());
    assertEquals(0.5, EValue.from(Tensor.fromBlob(new float[] {0.5f}, none)).toDouble());
    assertEquals(0.1, EValue.from(Tensor.fromBlob(new double[] {0.1}, none)).toDouble());
    assertEquals(true, EValue.from(Tensor.ones(none, DType.BOOL)).toBool());
    assertEquals(false, EValue.from(Tensor.zeros(none, DType.BOOL)).toBool());
    assertThrows(IllegalStateException.class, EValue.from(Tensor.ones(none, DType.FLOAT))::toInt);
    assertThrows(IllegalStateException.class, EValue.from(Tensor.ones(TWO, DType.INT64))::toInt);
  }

  @Test
  void halvesWiden() {
    short[] bits = {(short) 0xc100, 0x0001, 0x7bff, (short) 0xfc00, 0x7e00, (short) 0x8000};
    Tensor halves = Tensor.fromBlob(bits, new long[] {bits.length});
    assertArrayEquals(
        new float[] {-2.5f, 0x1p-24f, 65504, Float.NEGATIVE_INFINITY, Float.NaN, -0f},
        halves.getDataAsFloatArray());
    FloatBuffer small = FloatBuffer.allocate(5);
    assertThrows(BufferOverflowException.class, () -> halves.copyDataInto(small));
    assertEquals(0, small.position());
  }

  @Test
  void onesAreOneInEveryType() {
    for (DType dtype : List.of(DType.FLOAT, DType.HALF, DType.BFLOAT16)) {
      assertArrayEquals(new float[] {1, 1}, Tensor.ones(TWO, dtype).getDataAsFloatArray());
    }
    assertArrayEquals(new double[] {1, 1}, Tensor.ones(TWO, DType.DOUBLE).getDataAsDoubleArray());
    assertArrayEquals(new long[] {1, 1}, Tensor.ones(TWO, DType.INT64).getDataAsLongArray());
  }

  @Test
  void bytesAreInExecuTorchsEncoding() {
    assertEncoding(EValue.optionalNone(), 0);
    assertEncoding(vector(1), 1, 6, 1, 0, 0, 0, 1, 0x3f, 0x80, 0, 0);
    assertEncoding(EValue.from(Tensor.fromBlob(new int[] {258}, new long[0])), 1, 3, 0, 0, 0, 1, 2);
    assertEncoding(EValue.from("hi"), 2, 0, 0, 0, 2, 'h', 'i');
    assertEncoding(EValue.from(2.0), 3, 0x40, 0, 0, 0, 0, 0, 0, 0);
    assertEncoding(EValue.from(258), 4, 0, 0, 0, 0, 0, 0, 1, 2);
    assertEncoding(EValue.from(true), 5, 1);
  }

  private static void assertEncoding(EValue value, int... expected) {
    byte[] bytes = new byte[expected.length];
    for (int i = 0; i < bytes.length; i++) {
      byte[] cut = Arrays.copyOf(bytes, i);
      assertThrows(WRONG, () -> EValue.fromByteArray(cut));
      bytes[i] = (byte) expected[i];
    }
    assertArrayEquals(bytes, value.toByteArray());
    assertArrayEquals(bytes, EValue.fromByteArray(bytes).toByteArray());
  }
}
