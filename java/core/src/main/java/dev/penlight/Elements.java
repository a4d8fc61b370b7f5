package dev.penlight;

import dev.penlight.internal.RawTensor;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.util.Arrays;

/** Where a tensor's elements lie. Every tensor made in Java is checked here against its shape. */
final class Elements {
  private static final int MAX_RANK = 16;

  private Elements() {}

  static long count(long[] shape) {
    if (shape.length > MAX_RANK) {
      throw new IllegalArgumentException(
          "a tensor has at most " + MAX_RANK + " axes, and this one has " + shape.length);
    }
    long count = 1;
    for (long extent : shape) {
      if (extent < 0 || (extent > 0 && count > Long.MAX_VALUE / extent)) {
        throw new IllegalArgumentException(Arrays.toString(shape) + " is not a possible shape");
      }
      count *= extent;
    }
    return count;
  }

  static int byteCount(DType dtype, long count) {
    if (count < 0 || count > Integer.MAX_VALUE / dtype.elementSize()) {
      throw new IllegalArgumentException(
          count + " elements of " + dtype + " do not fit in a Java buffer");
    }
    return (int) count * dtype.elementSize();
  }

  /** Zeros on the Java heap, for a caller that has {@code count} elements to put there. */
  static RawTensor onHeap(DType dtype, long[] shape, long count) {
    long[] own = checked(shape, count);
    return new RawTensor(null, dtype.code, own, new byte[byteCount(dtype, count)]);
  }

  /** The whole of a direct buffer, in place. */
  static RawTensor inPlace(DType dtype, long[] shape, Buffer data, ByteOrder order) {
    if (!data.isDirect()) {
      throw new IllegalArgumentException(
          "the buffer must be direct: take it from Tensor.allocate...Buffer, or pass an array");
    }
    if (order != ByteOrder.nativeOrder()) {
      throw new IllegalArgumentException(
          "the buffer's byte order is " + order + ", and must be " + ByteOrder.nativeOrder());
    }
    return new RawTensor(null, dtype.code, checked(shape, data.capacity()), null, data);
  }

  private static long[] checked(long[] shape, long count) {
    long[] own = shape.clone();
    if (count(own) != count) {
      throw new IllegalArgumentException(
          "the shape "
              + Arrays.toString(own)
              + " has "
              + count(own)
              + " elements, but the data has "
              + count);
    }
    return own;
  }

  // Each of these is a new view of all the elements, so readers share no position.

  static ByteBuffer bytes(RawTensor tensor) {
    return tensor.direct != null
        ? whole(((ByteBuffer) tensor.direct).duplicate())
        : ByteBuffer.wrap(tensor.array).order(ByteOrder.nativeOrder());
  }

  static ShortBuffer shorts(RawTensor tensor) {
    return tensor.direct != null
        ? whole(((ShortBuffer) tensor.direct).duplicate())
        : bytes(tensor).asShortBuffer();
  }

  static IntBuffer ints(RawTensor tensor) {
    return tensor.direct != null
        ? whole(((IntBuffer) tensor.direct).duplicate())
        : bytes(tensor).asIntBuffer();
  }

  static LongBuffer longs(RawTensor tensor) {
    return tensor.direct != null
        ? whole(((LongBuffer) tensor.direct).duplicate())
        : bytes(tensor).asLongBuffer();
  }

  static FloatBuffer floats(RawTensor tensor) {
    return tensor.direct != null
        ? whole(((FloatBuffer) tensor.direct).duplicate())
        : bytes(tensor).asFloatBuffer();
  }

  static DoubleBuffer doubles(RawTensor tensor) {
    return tensor.direct != null
        ? whole(((DoubleBuffer) tensor.direct).duplicate())
        : bytes(tensor).asDoubleBuffer();
  }

  private static <B extends Buffer> B whole(B buffer) {
    buffer.clear();
    return buffer;
  }

  /** Little-endian, as every machine that Penlight runs on. */
  static void fillWithOnes(RawTensor tensor) {
    DType dtype = DType.ofCode(tensor.dtype);
    long one = bitsOfOne(dtype);
    for (int i = 0; i < tensor.array.length; i++) {
      tensor.array[i] = (byte) (one >> 8 * (i % dtype.elementSize()));
    }
  }

  private static long bitsOfOne(DType dtype) {
    switch (dtype) {
      case HALF:
        return 0x3c00;
      case BFLOAT16:
        return 0x3f80;
      case FLOAT:
        return Float.floatToIntBits(1);
      case DOUBLE:
        return Double.doubleToLongBits(1);
      default:
        return 1;
    }
  }

  /** Widens a HALF (1 sign, 5 exponent and 10 fraction bits) or a BFLOAT16 (a float's top half). */
  static float widen(DType dtype, short bits) {
    if (dtype == DType.BFLOAT16) {
      return Float.intBitsToFloat(bits << 16);
    }
    int rest = (bits & 0x7fff) << 13;
    // The exponents' biases differ by 127 - 15; multiplying also normalises a subnormal.
    float magnitude =
        rest >= 0x1f << 23
            ? Float.intBitsToFloat(rest | 0xff << 23)
            : Float.intBitsToFloat(rest) * 0x1p112f;
    return bits < 0 ? -magnitude : magnitude;
  }
}
