package dev.penlight.flower;

import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import dev.penlight.internal.flower.Wire.Entries;
import dev.penlight.internal.flower.Wire.Setting;
import dev.penlight.internal.flower.Wire.Value;
import java.math.BigInteger;
import java.net.ProtocolException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;

/** Between the values of Flower's configs and metrics, and Java's. */
final class Values {
  private Values() {}

  /** Gives Double, Long, BigInteger from 2^63 on, Boolean, String, byte[], and lists of those. */
  static Map<String, Object> decode(ByteString body) throws ProtocolException {
    Map<String, Object> values = new LinkedHashMap<>();
    try {
      for (Entries.Entry entry : Entries.parseFrom(body).getEntriesList()) {
        values.put(entry.getKey(), decode(entry.getValue()));
      }
    } catch (InvalidProtocolBufferException failure) {
      throw new ProtocolException("a record is malformed: " + failure.getMessage());
    }
    return values;
  }

  /** Takes Double, Long and String, which are all that a reply has. */
  static ByteString encode(Map<String, ?> values) {
    Entries.Builder entries = Entries.newBuilder();
    values.forEach(
        (key, value) ->
            entries.addEntries(Entries.Entry.newBuilder().setKey(key).setValue(encodeOne(value))));
    return entries.build().toByteString();
  }

  /** The settings of a run, which TOML's types limit. */
  static Map<String, Object> decode(Map<String, Setting> settings) {
    Map<String, Object> values = new LinkedHashMap<>();
    settings.forEach(
        (key, setting) -> {
          if (setting.hasReal()) {
            values.put(key, setting.getReal());
          } else if (setting.hasInteger()) {
            values.put(key, setting.getInteger());
          } else if (setting.hasFlag()) {
            values.put(key, setting.getFlag());
          } else if (setting.hasText()) {
            values.put(key, setting.getText());
          }
        });
    return values;
  }

  private static Value.Builder encodeOne(Object value) {
    if (value instanceof Double) {
      return Value.newBuilder().setReal((Double) value);
    } else if (value instanceof Long) {
      return Value.newBuilder().setInteger((Long) value);
    }
    return Value.newBuilder().setText((String) value);
  }

  private static Object decode(Value value) throws ProtocolException {
    switch (value.getKindCase()) {
      case REAL:
        return value.getReal();
      case INTEGER:
        return value.getInteger();
      case NATURAL:
        return unsigned(value.getNatural());
      case FLAG:
        return value.getFlag();
      case TEXT:
        return value.getText();
      case BLOB:
        return value.getBlob().toByteArray();
      case REALS:
        return value.getReals().getItemsList();
      case INTEGERS:
        return value.getIntegers().getItemsList();
      case NATURALS:
        return map(value.getNaturals().getItemsList(), Values::unsigned);
      case FLAGS:
        return value.getFlags().getItemsList();
      case TEXTS:
        return value.getTexts().getItemsList();
      case BLOBS:
        return map(value.getBlobs().getItemsList(), ByteString::toByteArray);
      default:
        throw new ProtocolException("a record has a value of no known type");
    }
  }

  private static BigInteger unsigned(long bits) {
    return new BigInteger(Long.toUnsignedString(bits));
  }

  private static <T, R> List<R> map(List<T> items, Function<T, R> function) {
    return items.stream().map(function).collect(Collectors.toList());
  }
}
