package dev.penlight.internal;

import java.nio.ByteBuffer;

/** A penlight_source: a path, or else a direct buffer, or else a descriptor. */
public final class RawSource {
  private final byte[] path;
  private final ByteBuffer buffer;
  private final int descriptor;
  private final long offset;
  private final long length;

  public RawSource(byte[] path, ByteBuffer buffer, int descriptor, long offset, long length) {
    this.path = path;
    this.buffer = buffer;
    this.descriptor = descriptor;
    this.offset = offset;
    this.length = length;
  }
}
