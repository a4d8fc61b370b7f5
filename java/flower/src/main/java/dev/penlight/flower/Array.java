package dev.penlight.flower;

import dev.penlight.Conversions;
import dev.penlight.DType;
import dev.penlight.Tensor;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** Numbers with a shape, row-major and little-endian, which are read and written as doubles. */
final class Array {
  final Element type;
  final long[] shape;
  final byte[] bytes;
  private final ByteBuffer data;

  Array(Element type, long[] shape, byte[] bytes) {
    this.type = type;
    this.shape = shape;
    this.bytes = bytes;
    data = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }

  static Array zeros(Element type, long[] shape) {
    return new Array(type, shape, new byte[Math.toIntExact(Tensor.numel(shape) * type.size)]);
  }

  /** Shares the bytes of a tensor on the Java heap. One of 16-bit floats is widened first. */
  static Array of(Tensor tensor) {
    if (isNarrow(tensor.dtype())) {
      return of(Tensor.fromBlob(tensor.getDataAsFloatArray(), tensor.shape()));
    }
    Element type = Element.valueOf(tensor.dtype().name());
    return new Array(type, tensor.shape(), Conversions.unwrap(tensor).array);
  }

  static boolean isNarrow(DType dtype) {
    return dtype == DType.HALF || dtype == DType.BFLOAT16;
  }

  int length() {
    return bytes.length / type.size;
  }

  double get(int index) {
    return type.read(data, index);
  }

  void set(int index, double value) {
    type.write(data, index, value);
  }
}
