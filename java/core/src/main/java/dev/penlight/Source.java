package dev.penlight;

import dev.penlight.internal.RawSource;
import dev.penlight.internal.Text;
import java.nio.ByteBuffer;

/** Where a model, weights or a checkpoint are read from. */
public final class Source {
  final RawSource raw;

  private Source(RawSource raw) {
    this.raw = raw;
  }

  /** A file. It is mapped, so replace it by renaming, and never overwrite it while it is in use. */
  public static Source file(String path) {
    return new Source(new RawSource(Text.encode(path, "the path"), null, -1, 0, 0));
  }

  /**
   * The bytes from the buffer's position to its limit. A module uses a direct buffer in place, so
   * do not change it until the module is closed. Any other buffer is copied now.
   */
  public static Source buffer(ByteBuffer bytes) {
    ByteBuffer view = bytes.slice();
    int length = view.capacity();
    ByteBuffer direct = view.isDirect() ? view : ByteBuffer.allocateDirect(length).put(view);
    return new Source(new RawSource(null, direct, -1, 0, length));
  }

  /**
   * A range of an open file, which is mapped with no copy. The descriptor may be closed once the
   * source has been loaded. For an uncompressed asset of an APK:
   *
   * <pre>{@code
   * AssetFileDescriptor asset = context.getAssets().openFd("model.pt2");
   * Source.descriptor(
   *     asset.getParcelFileDescriptor().getFd(), asset.getStartOffset(), asset.getLength());
   * }</pre>
   */
  public static Source descriptor(int descriptor, long offset, long length) {
    if (descriptor < 0 || offset < 0 || length < 0) {
      throw new IllegalArgumentException(
          "the descriptor, offset and length must not be negative, but are "
              + descriptor
              + ", "
              + offset
              + " and "
              + length);
    }
    return new Source(new RawSource(null, null, descriptor, offset, length));
  }
}
