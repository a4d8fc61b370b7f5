package dev.penlight;

import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Objects;

/**
 * An input or an output of a module. A number or a boolean is passed as a tensor with no axes, and
 * outputs are always tensors. {@link #toBool}, {@link #toInt} and {@link #toDouble} also read a
 * tensor with no axes of BOOL, of INT64, and of FLOAT or DOUBLE. Reading a value as any other kind
 * that it is not throws {@link IllegalStateException}.
 */
public final class EValue {
  /** {@link #toByteArray} stores the ordinal. */
  private enum Kind {
    NONE,
    TENSOR,
    STRING,
    DOUBLE,
    INT,
    BOOL
  }

  private final Kind kind;
  private final Object value;

  private EValue(Kind kind, Object value) {
    this.kind = kind;
    this.value = value;
  }

  /** Python's None. */
  public static EValue optionalNone() {
    return new EValue(Kind.NONE, null);
  }

  public static EValue from(Tensor value) {
    return new EValue(Kind.TENSOR, Objects.requireNonNull(value, "the value"));
  }

  public static EValue from(boolean value) {
    return new EValue(Kind.BOOL, value);
  }

  public static EValue from(long value) {
    return new EValue(Kind.INT, value);
  }

  public static EValue from(double value) {
    return new EValue(Kind.DOUBLE, value);
  }

  public static EValue from(String value) {
    return new EValue(Kind.STRING, Objects.requireNonNull(value, "the value"));
  }

  public boolean isNone() {
    return kind == Kind.NONE;
  }

  public boolean isTensor() {
    return kind == Kind.TENSOR;
  }

  public boolean isBool() {
    return kind == Kind.BOOL;
  }

  public boolean isInt() {
    return kind == Kind.INT;
  }

  public boolean isDouble() {
    return kind == Kind.DOUBLE;
  }

  public boolean isString() {
    return kind == Kind.STRING;
  }

  public Tensor toTensor() {
    return (Tensor) as(Kind.TENSOR);
  }

  public boolean toBool() {
    if (isScalar(DType.BOOL)) {
      return toTensor().getDataAsUnsignedByteArray()[0] != 0;
    }
    return (Boolean) as(Kind.BOOL);
  }

  public long toInt() {
    if (isScalar(DType.INT64)) {
      return toTensor().getDataAsLongArray()[0];
    }
    return (Long) as(Kind.INT);
  }

  public double toDouble() {
    if (isScalar(DType.FLOAT)) {
      return toTensor().getDataAsFloatArray()[0];
    }
    if (isScalar(DType.DOUBLE)) {
      return toTensor().getDataAsDoubleArray()[0];
    }
    return (Double) as(Kind.DOUBLE);
  }

  public String toStr() {
    return (String) as(Kind.STRING);
  }

  /** In ExecuTorch's encoding: a byte for the kind, then the value, big-endian. */
  public byte[] toByteArray() {
    switch (kind) {
      case TENSOR:
        byte[] tensor = toTensor().toByteArray();
        return header(tensor.length).put(tensor).array();
      case STRING:
        byte[] text = toStr().getBytes(StandardCharsets.UTF_8);
        return header(4 + text.length).putInt(text.length).put(text).array();
      case DOUBLE:
        return header(8).putDouble(toDouble()).array();
      case INT:
        return header(8).putLong(toInt()).array();
      case BOOL:
        return header(1).put((byte) (toBool() ? 1 : 0)).array();
      default:
        return header(0).array();
    }
  }

  /** The inverse of {@link #toByteArray}. */
  public static EValue fromByteArray(byte[] bytes) {
    if (bytes.length == 0 || (bytes[0] & 0xff) >= Kind.values().length) {
      throw new IllegalArgumentException("the bytes do not begin with a kind of value");
    }
    try {
      return decode(Kind.values()[bytes[0]], ByteBuffer.wrap(bytes, 1, bytes.length - 1));
    } catch (BufferUnderflowException early) {
      throw new IllegalArgumentException("the bytes end within the value", early);
    }
  }

  @Override
  public String toString() {
    return "EValue(" + (isNone() ? "None" : value) + ")";
  }

  Tensor asInput(int position) {
    long[] scalar = {};
    switch (kind) {
      case TENSOR:
        return toTensor();
      case DOUBLE:
        return Tensor.fromBlob(new double[] {toDouble()}, scalar);
      case INT:
        return Tensor.fromBlob(new long[] {toInt()}, scalar);
      case BOOL:
        return Tensor.fromBlob(new boolean[] {toBool()}, scalar);
      default:
        throw new IllegalArgumentException(
            "input " + position + " is " + this + "; pass only tensors, numbers and booleans");
    }
  }

  private static EValue decode(Kind kind, ByteBuffer bytes) {
    switch (kind) {
      case TENSOR:
        return from(new Tensor(Encoding.decode(bytes)));
      case STRING:
        int length = bytes.getInt();
        if (length < 0 || length > bytes.remaining()) {
          throw new BufferUnderflowException();
        }
        return from(new String(bytes.array(), bytes.position(), length, StandardCharsets.UTF_8));
      case DOUBLE:
        return from(bytes.getDouble());
      case INT:
        return from(bytes.getLong());
      case BOOL:
        return from(bytes.get() != 0);
      default:
        return optionalNone();
    }
  }

  private ByteBuffer header(int valueSize) {
    return ByteBuffer.allocate(1 + valueSize).put((byte) kind.ordinal());
  }

  private boolean isScalar(DType dtype) {
    return isTensor() && toTensor().dtype() == dtype && toTensor().shape().length == 0;
  }

  private Object as(Kind wanted) {
    if (kind != wanted) {
      throw new IllegalStateException("the value is " + kind + ", not " + wanted);
    }
    return value;
  }
}
