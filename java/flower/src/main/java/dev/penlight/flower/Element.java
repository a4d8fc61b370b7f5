package dev.penlight.flower;

import java.nio.ByteBuffer;

/** The types of an {@link Array}'s elements. */
enum Element {
  BOOL("b1", 0, 1),
  INT8("i1", Byte.MIN_VALUE, Byte.MAX_VALUE),
  INT16("i2", Short.MIN_VALUE, Short.MAX_VALUE),
  INT32("i4", Integer.MIN_VALUE, Integer.MAX_VALUE),
  INT64("i8", -0x1p53, 0x1p53),
  UINT8("u1", 0, 0xff),
  UINT16("u2", 0, 0xffff),
  UINT32("u4", 0, 0xffffffffL),
  UINT64("u8", 0, 0x1p53),
  FLOAT("f4", -Float.MAX_VALUE, Float.MAX_VALUE),
  DOUBLE("f8", -Double.MAX_VALUE, Double.MAX_VALUE);

  /** NumPy's: a letter for the kind, then the size in bytes. */
  final String code;

  final int size;

  /** The range of the values that both this type and a double hold. */
  final double min;

  final double max;

  Element(String code, double min, double max) {
    this.code = code;
    this.size = code.charAt(1) - '0';
    this.min = min;
    this.max = max;
  }

  boolean isFloating() {
    return this == FLOAT || this == DOUBLE;
  }

  double read(ByteBuffer data, int index) {
    int at = index * size;
    switch (this) {
      case FLOAT:
        return data.getFloat(at);
      case DOUBLE:
        return data.getDouble(at);
      case INT8:
        return data.get(at);
      case INT16:
        return data.getShort(at);
      case INT32:
        return data.getInt(at);
      case INT64:
        return data.getLong(at);
      case UINT16:
        return Short.toUnsignedInt(data.getShort(at));
      case UINT32:
        return Integer.toUnsignedLong(data.getInt(at));
      case UINT64:
        return data.getLong(at) + (data.getLong(at) < 0 ? 0x1p64 : 0);
      default:
        return Byte.toUnsignedInt(data.get(at));
    }
  }

  /** The value must be within the type's range. */
  void write(ByteBuffer data, int index, double value) {
    int at = index * size;
    if (this == FLOAT) {
      data.putFloat(at, (float) value);
    } else if (this == DOUBLE) {
      data.putDouble(at, value);
    } else {
      for (int i = 0; i < size; i++) {
        data.put(at + i, (byte) ((long) value >> 8 * i));
      }
    }
  }
}
