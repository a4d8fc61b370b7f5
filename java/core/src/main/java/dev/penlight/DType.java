package dev.penlight;

/**
 * The type of a tensor's elements. No tensor has a complex, quantised or bits type; those are here
 * so that code written for ExecuTorch compiles.
 */
public enum DType {
  // In the order of PyTorch's ScalarType, whose numbers Tensor.toByteArray stores.
  UINT8(1, 1),
  INT8(2, 1),
  INT16(3, 2),
  INT32(4, 4),
  INT64(5, 8),
  HALF(6, 2),
  FLOAT(8, 4),
  DOUBLE(9, 8),
  COMPLEX_HALF,
  COMPLEX_FLOAT,
  COMPLEX_DOUBLE,
  BOOL(0, 1),
  QINT8,
  QUINT8,
  QINT32,
  BFLOAT16(7, 2),
  QINT4X2,
  QINT2X4,
  BITS1X8,
  BITS2X4,
  BITS4X2,
  BITS8,
  BITS16;

  private static final DType[] ALL = values();

  /** The penlight_dtype. */
  final int code;

  private final int size;

  DType() {
    this(-1, 0);
  }

  DType(int code, int size) {
    this.code = code;
    this.size = size;
  }

  int elementSize() {
    if (code < 0) {
      throw new IllegalArgumentException("a tensor cannot hold " + this);
    }
    return size;
  }

  static DType ofCode(int code) {
    for (DType dtype : ALL) {
      if (dtype.code == code) {
        return dtype;
      }
    }
    throw new IllegalStateException(
        "libpenlight is newer than these classes: element type " + code);
  }
}
