package dev.penlight.flower;

import static dev.penlight.flower.Samples.assertRefused;
import static dev.penlight.flower.Samples.assertSameArray;
import static dev.penlight.flower.StoredObject.ARRAY;
import static dev.penlight.flower.StoredObject.ARRAY_CHUNK;
import static dev.penlight.flower.StoredObject.ARRAY_RECORD;
import static dev.penlight.flower.StoredObject.CHUNK_BYTES;
import static dev.penlight.flower.StoredObject.CONFIG_RECORD;
import static dev.penlight.flower.StoredObject.MESSAGE;
import static dev.penlight.flower.StoredObject.RECORD_DICT;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import com.google.protobuf.ByteString;
import dev.penlight.internal.flower.Wire.Header;
import dev.penlight.internal.flower.Wire.Tree;
import java.io.IOException;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;

class MessageReaderTest {
  private static final long LIMIT = 64 << 20;

  private final Map<String, ByteString> store = new HashMap<>();
  private int pulls;

  private static Records records(Random random) {
    Records records = new Records();
    for (int count = random.nextInt(3); count > 0; count--) {
      Map<String, Array> arrays = new LinkedHashMap<>();
      for (int size = random.nextInt(4); size > 0; size--) {
        arrays.put(Samples.name(random), Samples.array(random, Element.FLOAT));
      }
      records.arrays.put("arrays" + Samples.name(random), arrays);
    }
    records.configs.put("config", Map.of(Samples.name(random), Samples.name(random)));
    records.metrics.put("metrics", Map.of("a", random.nextGaussian(), "b", random.nextLong()));
    return records;
  }

  private Tree stored(Records records) {
    Reply message = new Reply(Header.getDefaultInstance(), Instant.EPOCH, records);
    store.putAll(message.objects);
    return message.tree;
  }

  private String put(ByteString content) {
    store.put(StoredObject.idOf(content), content);
    return StoredObject.idOf(content);
  }

  private String put(String type, String body, String... children) {
    return put(new StoredObject(type, List.of(children), ByteString.copyFromUtf8(body)).content());
  }

  private String parent(String type, String child) {
    return put(type, "{\"name\": \"" + child + "\"}", child);
  }

  /** A message with one array, which has one child. */
  private String messageOf(String chunkList, String chunk) {
    String array = put(ARRAY, "{\"arraychunk_ids\": [" + chunkList + "]}", chunk);
    return put(MESSAGE, "", parent(RECORD_DICT, parent(ARRAY_RECORD, array)));
  }

  private Records read(String id) throws IOException {
    pulls = 0;
    return MessageReader.read(
        id,
        wanted -> {
          pulls++;
          return store.getOrDefault(wanted, ByteString.EMPTY);
        },
        LIMIT);
  }

  @Test
  void everyMessageSurvivesTheRoundTrip() throws IOException {
    for (int seed = 0; seed < 500; seed++) {
      Records sent = records(Samples.random(seed));
      Records found = read(stored(sent).getObjectId());
      assertEquals(sent.configs, found.configs);
      assertEquals(sent.metrics, found.metrics);
      assertEquals(sent.arrays.keySet(), found.arrays.keySet());
      sent.arrays.forEach(
          (key, arrays) -> {
            assertEquals(List.copyOf(arrays.keySet()), List.copyOf(found.arrays.get(key).keySet()));
            arrays.forEach(
                (name, array) -> assertSameArray(array, found.arrays.get(key).get(name)));
          });
    }
  }

  @Test
  void equalChunksAndArraysTravelOnce() throws IOException {
    Array zeros = Array.zeros(Element.FLOAT, new long[] {CHUNK_BYTES});
    Records records = new Records();
    records.arrays.put("arrays", Map.of("a", zeros, "b", zeros));
    Records found = read(stored(records).getObjectId());
    // The message, its two levels of records and one array; then a first, a middle and a last
    // chunk.
    assertEquals(4 + 3, pulls);
    assertSameArray(zeros, found.arrays.get("arrays").get("b"));
  }

  @Test
  void repeatedChunksCountTowardsTheLimits() {
    String repeats = "0,".repeat(100_000) + "0";
    assertRefused(
        "weights need", () -> read(messageOf(repeats, put(ARRAY_CHUNK, "x".repeat(1 << 20)))));
    assertEquals(5, pulls);
    assertRefused("16384 objects", () -> read(messageOf(repeats, put(ARRAY_CHUNK, ""))));
  }

  @Test
  void refusalsNameTheirCause() {
    String chunk = put(ARRAY_CHUNK, "x");
    assertRefused("does not have", () -> read(messageOf("1", chunk)));
    assertRefused("where ArrayChunk belongs", () -> read(messageOf("0", messageOf("0", chunk))));
    assertRefused("0 children", () -> read(put(MESSAGE, "")));
    assertRefused("head", () -> read(put(ByteString.copyFromUtf8("Message  2\0x"))));
    String config = put(CONFIG_RECORD, "x".repeat(MessageReader.MAX_RECORD_BYTES));
    assertRefused(
        "ConfigRecord has more than", () -> read(put(MESSAGE, "", parent(RECORD_DICT, config))));
    String id = messageOf("0", chunk);
    store.put(chunk, store.get(put(ARRAY_CHUNK, "y")));
    assertRefused("damaged", () -> read(id));
  }

  @Test
  void configsHaveEveryTypeOfFlowers() throws IOException {
    // flwr 1.42's ConfigRecord({"a": 2**63, "b": True, "c": [0.5], "d": ["x"], "e": [-1], "f":
    // b"y"})
    String hex =
        "0a100a0161120b18808080808080808080010a070a0162120220010a120a0163120daa010a0a0800"
            + "0000000000e03f0a0b0a01641206ca01030a01780a0b0a01651206b201030a01010a080a01661203320179";
    Map<String, Object> config = Values.decode(ByteString.fromHex(hex));
    assertArrayEquals(new byte[] {'y'}, (byte[]) config.remove("f"));
    assertEquals(
        Map.of(
            "a",
            BigInteger.TWO.pow(63),
            "b",
            true,
            "c",
            List.of(0.5),
            "d",
            List.of("x"),
            "e",
            List.of(-1L)),
        config);
  }

  @Test
  void aDamagedTreeWithTrueHashesIsReadOrRefused() {
    Samples.fuzz(
        5000,
        random -> {
          store.clear();
          read(damage(stored(records(random)), random));
        });
  }

  /**
   * Damages one object below, and renames it in its ancestors, so that the parsers get to see it.
   */
  private String damage(Tree tree, Random random) throws IOException {
    ByteString content = store.get(tree.getObjectId());
    if (tree.getChildrenCount() > 0 && random.nextInt(5) > 0) {
      Tree child = tree.getChildren(random.nextInt(tree.getChildrenCount()));
      String renamed =
          content
              .toString(StandardCharsets.ISO_8859_1)
              .replace(child.getObjectId(), damage(child, random));
      return put(ByteString.copyFrom(renamed, StandardCharsets.ISO_8859_1));
    } else if (random.nextInt(3) == 0) {
      return put(Samples.mutate(content, random));
    }
    StoredObject object = StoredObject.parse(tree.getObjectId(), content);
    return put(
        new StoredObject(object.type, object.children, Samples.mutate(object.body, random))
            .content());
  }
}
