package dev.penlight.flower;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import dev.penlight.Tensor;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * NumPy's .npy format, in which Flower sends each array:
 *
 * <pre>
 * \x93NUMPY, a version of two bytes, the header's length, the header, the elements
 * header: {'descr': '&lt;f4', 'fortran_order': False, 'shape': (10, 50), }
 * </pre>
 */
final class Npy {
  /** Flower's name for this format. */
  static final String NAME = "numpy.ndarray";

  private static final ByteString MAGIC = latin1("\u0093NUMPY");
  private static final int LENGTH_AT = 8;
  private static final int ALIGNMENT = 64;
  private static final int MAX_HEADER_BYTES = 1024;
  private static final int MAX_RANK = 16;
  private static final String FLOAT16 = "f2";
  private static final Pattern HEADER =
      Pattern.compile(
          "\\{'descr': '([<>|])([a-z][1248])', 'fortran_order': (True|False),"
              + " 'shape': \\(([0-9, ]*)\\), \\} *\n");

  private Npy() {}

  /** Takes booleans, integers and floats in either byte order, row-major or column-major. */
  static Array parse(ByteString file) throws ProtocolException {
    ByteBuffer start =
        file.substring(0, Math.min(file.size(), ALIGNMENT)).asReadOnlyByteBuffer().slice();
    require(file.startsWith(MAGIC) && start.limit() >= LENGTH_AT + 4, "is not in the .npy format");
    start.order(ByteOrder.LITTLE_ENDIAN);
    int version = start.get(MAGIC.size());
    require(version >= 1 && version <= 3, "has version " + version + " of the .npy format");
    int headerAt = LENGTH_AT + (version == 1 ? 2 : 4);
    int length = version == 1 ? start.getShort(LENGTH_AT) : start.getInt(LENGTH_AT);
    require(
        length >= 0 && length <= Math.min(MAX_HEADER_BYTES, file.size() - headerAt),
        "has a header that is too long");
    String text = file.substring(headerAt, headerAt + length).toString(StandardCharsets.ISO_8859_1);
    Matcher header = HEADER.matcher(text);
    require(header.matches(), "is not a plain array of real numbers");

    String code = header.group(2);
    Element stored = code.equals(FLOAT16) ? Element.INT16 : elementOf(code);
    ByteString elements = file.substring(headerAt + length);
    long[] shape = shapeOf(header.group(4));
    require(
        Arrays.stream(shape).asDoubleStream().reduce(stored.size, (a, b) -> a * b)
            == elements.size(),
        "has " + elements.size() + " bytes for the shape " + Arrays.toString(shape));

    Array array = new Array(stored, shape, elements.toByteArray());
    if (header.group(1).equals(">")) {
      reverseEachElement(array);
    }
    if (header.group(3).equals("True")) {
      array = fromColumnMajor(array);
    }
    return code.equals(FLOAT16) ? fromHalfBits(array) : array;
  }

  static ByteString encode(Array array) {
    String axes = Arrays.toString(array.shape).replaceAll("[\\[\\]]", "");
    StringBuilder header = new StringBuilder("{'descr': '<" + array.type.code);
    header.append("', 'fortran_order': False, 'shape': (").append(axes);
    header.append(array.shape.length == 1 ? ",), }" : "), }");
    while ((LENGTH_AT + 2 + header.length() + 1) % ALIGNMENT != 0) {
      header.append(' ');
    }
    int length = header.append('\n').length();
    byte[] versionAndLength = {1, 0, (byte) length, (byte) (length >> 8)};
    return MAGIC
        .concat(ByteString.copyFrom(versionAndLength))
        .concat(latin1(header.toString()))
        .concat(UnsafeByteOperations.unsafeWrap(array.bytes));
  }

  private static Element elementOf(String code) throws ProtocolException {
    for (Element type : Element.values()) {
      if (type.code.equals(code)) {
        return type;
      }
    }
    throw new ProtocolException(
        "an array has elements of type " + code + "; expected real numbers");
  }

  private static long[] shapeOf(String tuple) throws ProtocolException {
    String[] axes = tuple.isEmpty() ? new String[0] : tuple.split(", ?");
    require(axes.length <= MAX_RANK, "has more than " + MAX_RANK + " axes");
    long[] shape = new long[axes.length];
    // An axis of 0 must not hide a product that overflows.
    long product = 1;
    for (int axis = 0; axis < shape.length; axis++) {
      require(axes[axis].matches("[0-9]{1,9}"), "has an impossible shape");
      shape[axis] = Long.parseLong(axes[axis]);
      product *= Math.max(1, shape[axis]);
      require(product <= Integer.MAX_VALUE, "has an impossible shape");
    }
    return shape;
  }

  private static void reverseEachElement(Array array) {
    byte[] bigEndian = array.bytes.clone();
    for (int i = 0; i < bigEndian.length; i++) {
      array.bytes[i] = bigEndian[i ^ (array.type.size - 1)]; // sizes are powers of two
    }
  }

  /** There, the element at [i, j, k] of the shape [I, J, K] lies at i + I * (j + J * k). */
  private static Array fromColumnMajor(Array source) {
    Array result = Array.zeros(source.type, source.shape);
    int size = source.type.size;
    for (int index = 0; index < result.length(); index++) {
      long rest = index;
      long at = 0;
      for (int axis = source.shape.length - 1; axis >= 0; axis--) {
        at = at * source.shape[axis] + rest % source.shape[axis];
        rest /= source.shape[axis];
      }
      System.arraycopy(source.bytes, (int) at * size, result.bytes, index * size, size);
    }
    return result;
  }

  private static Array fromHalfBits(Array bits) {
    short[] halves = new short[bits.length()];
    ByteBuffer.wrap(bits.bytes).order(ByteOrder.LITTLE_ENDIAN).asShortBuffer().get(halves);
    return Array.of(Tensor.fromBlob(halves, bits.shape));
  }

  private static ByteString latin1(String text) {
    return ByteString.copyFrom(text, StandardCharsets.ISO_8859_1);
  }

  private static void require(boolean condition, String fault) throws ProtocolException {
    if (!condition) {
      throw new ProtocolException("an array " + fault);
    }
  }
}
