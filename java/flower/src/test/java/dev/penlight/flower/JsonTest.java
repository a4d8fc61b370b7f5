package dev.penlight.flower;

import static dev.penlight.flower.Samples.assertRefused;
import static dev.penlight.flower.Samples.floats;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import com.google.protobuf.ByteString;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class JsonTest {
  private static Map<String, String> names(Random random) {
    Map<String, String> names = new LinkedHashMap<>();
    for (int count = random.nextInt(6); count > 0; count--) {
      names.put(Samples.name(random), Samples.name(random));
    }
    return names;
  }

  private static List<Integer> chunks(Random random) {
    return random.ints(random.nextInt(6), 0, 1000).boxed().toList();
  }

  private static byte[] bytes(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }

  @Test
  void namesAndChunksSurviveTheRoundTripInOrder() throws IOException {
    for (int seed = 0; seed < 2000; seed++) {
      Random random = Samples.random(seed);
      Map<String, String> names = names(random);
      assertEquals(
          List.copyOf(names.entrySet()),
          List.copyOf(Json.readNames(Json.writeNames(names)).entrySet()));
      List<Integer> chunks = chunks(random);
      assertEquals(chunks, Json.readChunks(Json.writeChunks(floats(), chunks)));
    }
  }

  @Test
  void findsAValueOrGivesNull() {
    byte[] document = bytes("{\"a\": [{}], \"info\": {\"version\": \"1.2\"}, \"code\": 23}");
    assertEquals("1.2", Json.find(document, "info", "version"));
    assertEquals("23", Json.find(document, "code"));
    assertNull(Json.find(document, "info"));
    assertNull(Json.find(document, "version"));
    assertNull(Json.find(bytes("<html>"), "code"));
  }

  @Test
  void nestingEndsAt16() {
    for (int depth : new int[] {16, 17, 1_000_000}) {
      String deep = "{\"a\":" + "[".repeat(depth - 1) + "]".repeat(depth - 1) + ",\"b\":1}";
      assertEquals(depth == 16 ? "1" : null, Json.find(bytes(deep), "b"));
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "",
        "[]",
        "{a: b}",
        "{\"a\": {}}",
        "{\"a\": \"1\", \"a\": \"2\"}",
        "{\"a\": \"1\""
      })
  void malformedNamesAreRefused(String text) {
    assertRefused("JSON", () -> Json.readNames(ByteString.copyFromUtf8(text)));
  }

  @Test
  void damagedDocumentsAreReadOrRefused() {
    Samples.fuzz(
        20_000, random -> Json.readNames(Samples.mutate(Json.writeNames(names(random)), random)));
    Samples.fuzz(
        20_000,
        random -> {
          ByteString damaged = Samples.mutate(Json.writeChunks(floats(), chunks(random)), random);
          assertNull(Json.find(damaged.toByteArray(), "shape", "absent"));
          Json.readChunks(damaged);
        });
  }
}
