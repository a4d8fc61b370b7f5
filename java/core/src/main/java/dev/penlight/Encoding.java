package dev.penlight;

import dev.penlight.internal.RawTensor;
import java.nio.ByteBuffer;

/**
 * A tensor as bytes: one for the type, one for the rank, four for each extent, then the elements;
 * all big-endian.
 */
final class Encoding {
  private Encoding() {}

  static byte[] encode(RawTensor tensor) {
    DType dtype = DType.ofCode(tensor.dtype);
    int size = Elements.byteCount(dtype, Elements.count(tensor.shape));
    ByteBuffer bytes = ByteBuffer.allocate(Math.addExact(2 + 4 * tensor.shape.length, size));
    bytes.put((byte) dtype.ordinal()).put((byte) tensor.shape.length);
    for (long extent : tensor.shape) {
      bytes.putInt(Math.toIntExact(extent));
    }
    copy(tensor, bytes);
    return bytes.array();
  }

  static RawTensor decode(ByteBuffer bytes) {
    require(bytes.remaining() >= 2, "they end before the shape");
    int ordinal = bytes.get() & 0xff;
    require(ordinal < DType.values().length, ordinal + " is not an element type");
    DType dtype = DType.values()[ordinal];
    long[] shape = new long[bytes.get() & 0xff];
    require(bytes.remaining() >= 4 * shape.length, "they end within the shape");
    for (int axis = 0; axis < shape.length; axis++) {
      shape[axis] = bytes.getInt();
    }
    long count = Elements.count(shape);
    int size = Elements.byteCount(dtype, count);
    require(
        bytes.remaining() == size,
        "the elements need " + size + " bytes, and have " + bytes.remaining());
    RawTensor tensor = Elements.onHeap(dtype, shape, count);
    int last = dtype.elementSize() - 1;
    for (int i = 0; i < size; i++) {
      tensor.array[i ^ last] = bytes.get(); // reverses the bytes of each element
    }
    return tensor;
  }

  /** Copies the elements' bits, in the byte order of {@code to}. */
  private static void copy(RawTensor from, ByteBuffer to) {
    switch (DType.ofCode(from.dtype)) {
      case INT16:
      case HALF:
      case BFLOAT16:
        to.asShortBuffer().put(Elements.shorts(from));
        break;
      case INT32:
        to.asIntBuffer().put(Elements.ints(from));
        break;
      case INT64:
        to.asLongBuffer().put(Elements.longs(from));
        break;
      case FLOAT:
        to.asFloatBuffer().put(Elements.floats(from));
        break;
      case DOUBLE:
        to.asDoubleBuffer().put(Elements.doubles(from));
        break;
      default:
        to.put(Elements.bytes(from));
    }
  }

  private static void require(boolean condition, String fault) {
    if (!condition) {
      throw new IllegalArgumentException("the bytes are not a tensor: " + fault);
    }
  }
}
