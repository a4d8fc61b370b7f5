package dev.penlight.flower;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import com.google.gson.Strictness;
import com.google.gson.stream.JsonReader;
import com.google.protobuf.ByteString;
import java.io.IOException;
import java.io.StringReader;
import java.net.ProtocolException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The few JSON documents of Flower's protocol. */
final class Json {
  private static final int MAX_NESTING = 16;

  private Json() {}

  /** The body of a RecordDict or an ArrayRecord: {name: the child's id}, in order. */
  static Map<String, String> readNames(ByteString body) throws ProtocolException {
    return read(
        body,
        json -> {
          Map<String, String> ids = new LinkedHashMap<>();
          json.beginObject();
          while (json.hasNext()) {
            if (ids.put(json.nextName(), json.nextString()) != null) {
              throw new IOException("a name is there twice");
            }
          }
          json.endObject();
          return ids;
        });
  }

  static ByteString writeNames(Map<String, String> ids) {
    JsonObject body = new JsonObject();
    ids.forEach(body::addProperty);
    return ByteString.copyFromUtf8(body.toString());
  }

  /** Of an Array's body: for each of its chunks in turn, which of its children that is. */
  static List<Integer> readChunks(ByteString body) throws ProtocolException {
    return read(
        body,
        json -> {
          List<Integer> children = new ArrayList<>();
          enter(json, "arraychunk_ids").beginArray();
          while (json.hasNext()) {
            children.add(json.nextInt());
          }
          json.endArray();
          return children;
        });
  }

  /** An Array's body. */
  static ByteString writeChunks(Array array, List<Integer> children) {
    JsonArray shape = new JsonArray();
    Arrays.stream(array.shape).forEach(shape::add);
    JsonArray chunks = new JsonArray();
    children.forEach(chunks::add);
    JsonObject body = new JsonObject();
    body.addProperty("dtype", "float" + 8 * array.type.size); // only floats are sent
    body.add("shape", shape);
    body.addProperty("stype", Npy.NAME);
    body.add("arraychunk_ids", chunks);
    return ByteString.copyFromUtf8(body.toString());
  }

  /** The string or number under those keys, as text; or null if the document has none there. */
  static String find(byte[] document, String... keys) {
    try {
      return read(
          ByteString.copyFrom(document),
          json -> {
            for (String key : keys) {
              enter(json, key);
            }
            return json.nextString();
          });
    } catch (ProtocolException absent) {
      return null;
    }
  }

  /** Moves into the object that comes next, and on to that key's value. */
  private static JsonReader enter(JsonReader json, String key) throws IOException {
    json.beginObject();
    while (json.hasNext()) {
      if (json.nextName().equals(key)) {
        return json;
      }
      json.skipValue();
    }
    throw new IOException("it has no " + key);
  }

  private static <T> T read(ByteString body, Reading<T> reading) throws ProtocolException {
    try (JsonReader json = new JsonReader(new StringReader(body.toStringUtf8()))) {
      json.setStrictness(Strictness.STRICT);
      json.setNestingLimit(MAX_NESTING);
      return reading.from(json);
    } catch (IOException | IllegalStateException | NumberFormatException failure) {
      ProtocolException refusal = new ProtocolException("an object's JSON is malformed");
      refusal.initCause(failure);
      throw refusal;
    }
  }

  private interface Reading<T> {
    T from(JsonReader json) throws IOException;
  }
}
