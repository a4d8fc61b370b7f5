package dev.penlight.internal;

import java.nio.Buffer;

/** A penlight_tensor. Native code trusts that the elements fill the shape. */
public final class RawTensor {
  /** As {@link Text} encodes it; may be null. */
  public final byte[] name;

  /** A penlight_dtype. */
  public final int dtype;

  public final long[] shape;

  /** The elements are in one of these two, in native byte order. A description has none. */
  public final byte[] array;

  public final Buffer direct;

  public RawTensor(byte[] name, int dtype, long[] shape, byte[] array) {
    this(name, dtype, shape, array, null);
  }

  public RawTensor(byte[] name, int dtype, long[] shape, byte[] array, Buffer direct) {
    this.name = name;
    this.dtype = dtype;
    this.shape = shape;
    this.array = array;
    this.direct = direct;
  }

  public RawTensor named(String newName) {
    return new RawTensor(Text.encode(newName, "a tensor's name"), dtype, shape, array, direct);
  }
}
