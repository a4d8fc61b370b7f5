package dev.penlight.flower;

import static dev.penlight.flower.StoredObject.ARRAY;
import static dev.penlight.flower.StoredObject.ARRAY_CHUNK;
import static dev.penlight.flower.StoredObject.ARRAY_RECORD;
import static dev.penlight.flower.StoredObject.CONFIG_RECORD;
import static dev.penlight.flower.StoredObject.MESSAGE;
import static dev.penlight.flower.StoredObject.METRIC_RECORD;
import static dev.penlight.flower.StoredObject.RECORD_DICT;

import com.google.protobuf.ByteString;
import java.io.IOException;
import java.net.ProtocolException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Reads one message's tree of {@link StoredObject}s, from the root down. Each level admits only the
 * next one's types, so no tree is deeper than five.
 */
final class MessageReader {
  /** Two objects and 200 bytes of names for each of 8,000 arrays fit in these. */
  static final int MAX_OBJECTS = 16_384;

  static final int MAX_RECORD_BYTES = 2 << 20;

  /** Gives an object's content. */
  interface Store {
    ByteString pull(String id) throws IOException;
  }

  private final Store store;
  private final long maxBytes;
  private final Map<String, StoredObject> pulled = new HashMap<>();
  private long bytes;
  private int objects;

  private MessageReader(Store store, long maxBytes) {
    this.store = store;
    this.maxBytes = maxBytes;
  }

  /** An object is pulled once, but counts towards the limits each time that it is used. */
  static Records read(String messageId, Store store, long maxBytes) throws IOException {
    return new MessageReader(store, maxBytes).message(messageId);
  }

  private Records message(String id) throws IOException {
    List<String> children = object(id, MESSAGE).children;
    if (children.size() != 1) {
      throw new ProtocolException("a message has " + children.size() + " children; expected one");
    }
    Records records = new Records();
    for (Map.Entry<String, String> child : namesIn(object(children.get(0), RECORD_DICT))) {
      StoredObject record = object(child.getValue(), ARRAY_RECORD, CONFIG_RECORD, METRIC_RECORD);
      if (record.type.equals(ARRAY_RECORD)) {
        records.arrays.put(child.getKey(), arrays(record));
      } else if (record.type.equals(CONFIG_RECORD)) {
        records.configs.put(child.getKey(), Values.decode(record.body));
      } else {
        records.metrics.put(child.getKey(), Values.decode(record.body));
      }
    }
    return records;
  }

  private Map<String, Array> arrays(StoredObject record) throws IOException {
    Map<String, Array> arrays = new LinkedHashMap<>();
    for (Map.Entry<String, String> child : namesIn(record)) {
      StoredObject array = object(child.getValue(), ARRAY);
      ByteString file = ByteString.EMPTY;
      for (int chunk : Json.readChunks(array.body)) {
        if (chunk < 0 || chunk >= array.children.size()) {
          throw new ProtocolException("an array names a chunk that it does not have");
        }
        file = file.concat(object(array.children.get(chunk), ARRAY_CHUNK).body);
      }
      arrays.put(child.getKey(), Npy.parse(file));
    }
    return arrays;
  }

  private static Set<Map.Entry<String, String>> namesIn(StoredObject parent)
      throws ProtocolException {
    return Json.readNames(parent.body).entrySet();
  }

  private StoredObject object(String id, String... types) throws IOException {
    if (++objects > MAX_OBJECTS) {
      throw new ProtocolException("a message has more than " + MAX_OBJECTS + " objects");
    }
    StoredObject object = pulled.get(id);
    if (object == null) {
      object = StoredObject.parse(id, store.pull(id));
      pulled.put(id, object);
    }
    if (!Arrays.asList(types).contains(object.type)) {
      throw new ProtocolException(
          "a message has an object of type "
              + object.type
              + " where "
              + String.join(" or ", types)
              + " belongs");
    }
    int size = object.content().size();
    if (size > MAX_RECORD_BYTES && !object.type.equals(ARRAY_CHUNK)) {
      throw new ProtocolException(
          "a message's " + object.type + " has more than " + MAX_RECORD_BYTES + " bytes");
    }
    bytes += size;
    if (bytes > maxBytes) {
      throw new ProtocolException(
          "a message has more than "
              + maxBytes
              + " bytes, which is more than this model's weights need. "
              + Weights.REMEDY);
    }
    return object;
  }
}
