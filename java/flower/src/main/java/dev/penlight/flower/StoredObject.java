package dev.penlight.flower;

import com.google.protobuf.ByteString;
import java.math.BigInteger;
import java.net.ProtocolException;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * One object in a SuperLink's store. Its content is "type child,child length", a zero byte, and a
 * body of that length. Its id, by which parents name it, is the content's SHA-256 in hexadecimal.
 *
 * <p>A message is a tree of them:
 *
 * <pre>
 * Message                        an Envelope
 *   RecordDict                   JSON: the records' names
 *     ConfigRecord, MetricRecord   Entries
 *     ArrayRecord                  JSON: the arrays' names
 *       Array                        JSON: the order of the chunks
 *         ArrayChunk                   a part of an .npy file
 * </pre>
 */
final class StoredObject {
  static final String MESSAGE = "Message";
  static final String RECORD_DICT = "RecordDict";
  static final String CONFIG_RECORD = "ConfigRecord";
  static final String METRIC_RECORD = "MetricRecord";
  static final String ARRAY_RECORD = "ArrayRecord";
  static final String ARRAY = "Array";
  static final String ARRAY_CHUNK = "ArrayChunk";

  /** Flower cuts arrays into chunks of this size. */
  static final int CHUNK_BYTES = 5 << 20;

  private static final Pattern HEAD = Pattern.compile("([A-Za-z]{1,32}) ([0-9a-f,]*) ([0-9]{1,9})");

  final String type;

  /** Each once, however often the body refers to it. */
  final List<String> children;

  final ByteString body;

  StoredObject(String type, List<String> children, ByteString body) {
    this.type = type;
    this.children = children;
    this.body = body;
  }

  static StoredObject parse(String id, ByteString content) throws ProtocolException {
    if (!idOf(content).equals(id)) {
      throw new ProtocolException("an object is damaged: its SHA-256 is not its id");
    }
    int end = 0;
    for (ByteString.ByteIterator bytes = content.iterator();
        bytes.hasNext() && bytes.nextByte() != 0; ) {
      end++;
    }
    Matcher head = HEAD.matcher(content.substring(0, end).toStringUtf8());
    if (!head.matches() || Integer.parseInt(head.group(3)) != content.size() - end - 1) {
      throw new ProtocolException("an object's head is malformed");
    }
    String ids = head.group(2);
    List<String> children = ids.isEmpty() ? Collections.emptyList() : Arrays.asList(ids.split(","));
    return new StoredObject(head.group(1), children, content.substring(end + 1));
  }

  ByteString content() {
    String head = type + " " + String.join(",", children) + " " + body.size() + "\0";
    return ByteString.copyFromUtf8(head).concat(body);
  }

  static String idOf(ByteString content) {
    try {
      MessageDigest digest = MessageDigest.getInstance("SHA-256");
      content.asReadOnlyByteBufferList().forEach(digest::update);
      return String.format("%064x", new BigInteger(1, digest.digest()));
    } catch (NoSuchAlgorithmException impossible) {
      throw new AssertionError("every Java has SHA-256", impossible);
    }
  }
}
