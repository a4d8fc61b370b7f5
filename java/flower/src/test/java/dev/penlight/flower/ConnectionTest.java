package dev.penlight.flower;

import static dev.penlight.flower.MockSuperLink.answer;
import static dev.penlight.flower.MockSuperLink.refuse;
import static dev.penlight.flower.Samples.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import com.google.protobuf.ByteString;
import com.sun.net.httpserver.HttpHandler;
import dev.penlight.EValue;
import dev.penlight.internal.flower.Wire.Download;
import dev.penlight.internal.flower.Wire.Receipt;
import java.io.IOException;
import java.net.ConnectException;
import java.nio.charset.StandardCharsets;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Joining, leaving, and a server or a network that misbehaves. */
class ConnectionTest extends ClientFixture {
  private static final HttpHandler BUSY = answer(503, new byte[0]);

  private static final HttpHandler ENDLESS =
      exchange -> {
        exchange.sendResponseHeaders(200, 0);
        while (true) {
          exchange.getResponseBody().write(new byte[65536]);
        }
      };

  /** Sends the head of a reply that long, and then nothing until the server closes. */
  private static HttpHandler stalling(long length) {
    return exchange -> {
      exchange.getRequestBody().readAllBytes();
      exchange.sendResponseHeaders(200, length);
      exchange.getResponseBody().flush();
      waitUntil(() -> Thread.currentThread().isInterrupted());
    };
  }

  private static void waitUntil(BooleanSupplier condition) {
    while (!condition.getAsBoolean()) {
      LockSupport.parkNanos(2_000_000);
    }
  }

  private List<String> comingsAndGoings() {
    return server.calls.stream()
        .filter(call -> call.endsWith("-node"))
        .map(call -> call.replace("-node", ""))
        .toList();
  }

  @Test
  void onlyANodeWithAKeyOfItsOwnStaysRegistered() throws IOException {
    assertEquals(0, client().maxIdle(Duration.ZERO).build().run(BATCHES));
    assertEquals(List.of("register", "activate", "deactivate", "unregister"), comingsAndGoings());
    server.calls.clear();
    server.inject("register-node", refuse(412, Refusal.KEY_IN_USE));
    client().nodeKey(NodeKey.generate()).maxIdle(Duration.ofMillis(20)).build().run(BATCHES);
    assertEquals(List.of("register", "activate", "deactivate"), comingsAndGoings());
  }

  @Test
  void aKeyThatStaysOnlineElsewhereIsNamed() {
    server.online = true;
    FlowerClient.Builder<EValue[]> client = client().nodeKey(NodeKey.generate());
    client.settings.heartbeatMillis = 10;
    assertRefused("online with the same key", () -> client.build().run(BATCHES));
    assertEquals(List.of("register", "activate", "activate"), comingsAndGoings());
  }

  @ParameterizedTest
  @ValueSource(strings = {"1.43.0", "1.4.2", "1.420.0", "2.0.0"})
  void anotherVersionIsRefusedUnlessAllowed(String version) throws IOException {
    server.version = version;
    assertRefused("Flower " + version + ", and this client is for Flower 1.42", this::run);
    assertEquals(List.of("openapi.json"), server.calls);
    askToTrain();
    assertEquals(1, client().allowUntestedVersion(true).build().run(BATCHES));
  }

  @Test
  void aServerWithNoFleetApiIsNamed() {
    server.inject("openapi.json", refuse(404, "null"));
    server.inject("register-node", refuse(404, "null"));
    assertRefused("a SuperLink of Flower 1.42", this::run);
  }

  @ParameterizedTest
  @ValueSource(longs = {-86_400, 20})
  void aWrongClockCostsOneRequest(long seconds) throws IOException {
    askToTrain();
    FlowerClient.Builder<EValue[]> client = client();
    client.settings.clock = Clock.offset(Clock.systemUTC(), Duration.ofSeconds(seconds));
    assertEquals(1, client.build().run(BATCHES));
    assertEquals(
        List.of("register", "register", "activate", "deactivate", "unregister"),
        comingsAndGoings());
    assertEquals(
        Instant.now().getEpochSecond(), server.replies.get(0).getHeader().getCreated(), 10);
  }

  @Test
  void heartbeatsGoOnThroughTrainingAndFailures() throws IOException {
    askToTrain();
    server.inject("send-node-heartbeat", BUSY, stalling(9));
    FlowerClient.Builder<EValue[]> client = client();
    client.settings.heartbeatMillis = 100;
    Iterable<EValue[]> slow =
        () -> {
          waitUntil(() -> server.count("send-node-heartbeat") >= 4);
          return BATCHES.iterator();
        };
    assertEquals(1, client.build().run(slow));
  }

  @Test
  void everyCallOutlastsABusyServer() throws IOException {
    askToTrain();
    for (String endpoint :
        "openapi.json register-node activate-node pull-messages pull-object confirm-message-received get-run push-messages push-object"
            .split(" ")) {
      server.inject(endpoint, BUSY, answer(429, new byte[0]));
    }
    assertEquals(1, run());
    assertArrayEquals(new double[] {7, 20, 26}, sent(0));
  }

  @Test
  void patienceEndsTheWaitForAnAbsentServer() {
    server.close();
    FlowerClient<EValue[]> client = client().patience(Duration.ofMillis(50)).build();
    assertThrows(ConnectException.class, () -> client.run(BATCHES));
  }

  @Test
  void waitsForObjectsThatAreStillOnTheirWay() throws IOException {
    askToTrain();
    server.inject("pull-object", answer(Download.newBuilder().setKnown(true).build()));
    assertEquals(1, run());
  }

  @Test
  void aMessageWhoseObjectsAreGoneIsDeclined() throws IOException {
    server.store.remove(askToTrain().tree.getObjectId());
    askToTrain();
    assertEquals(1, run());
    assertTrue(reason(0).contains("no longer has"));
  }

  @Test
  void afterALostMessageItGoesOfflineSoThatNobodyWaits() throws IOException {
    askToTrain();
    askToTrain();
    server.inject("pull-messages", exchange -> server.loseMessage());
    assertEquals(1, run());
    assertEquals(
        List.of("register", "activate", "deactivate", "register", "activate"),
        comingsAndGoings().subList(0, 5));
  }

  @Test
  void aLostReceiptDoesNotLoseTheUpdate() throws IOException {
    askToTrain();
    server.inject("push-object", exchange -> server.serve("push-object", exchange));
    assertEquals(1, run());
    assertEquals(1, server.replies.size());
    assertArrayEquals(new double[] {7, 20, 26}, sent(0));
  }

  @Test
  void joinsAgainWhenTheServerHasForgottenIt() throws IOException {
    askToTrain();
    server.inject(
        "pull-messages",
        refuse(401, "null"),
        exchange -> {
          server.online = false;
          refuse(401, "null").handle(exchange);
        });
    assertEquals(1, run());
    assertEquals(2, server.count("register-node"));
  }

  @Test
  void aRunThatEndsInMidRoundEndsTheVisit() throws IOException {
    askToTrain();
    server.inject("push-messages", refuse(403, Refusal.RUN_OVER));
    assertEquals(0, run());
    assertHolds(GLOBAL);
    assertFalse(server.online);
  }

  static List<Arguments> badReplies() {
    Download damaged =
        Download.newBuilder()
            .setKnown(true)
            .setReady(true)
            .setContent(ByteString.copyFromUtf8("x"))
            .build();
    byte[] nested = new byte[100_000];
    Arrays.fill(nested, (byte) (9 << 3 | 3)); // each opens a group
    return List.of(
        arguments(
            "pull-messages", answer(200, "<html>".getBytes(StandardCharsets.UTF_8)), "malformed"),
        arguments("pull-messages", answer(200, nested), "malformed"),
        arguments("pull-messages", ENDLESS, "longer than"),
        arguments("pull-messages", answer(307, new byte[0]), "status 307"),
        arguments("pull-object", answer(damaged), "damaged"),
        arguments("pull-object", ENDLESS, "longer than"),
        arguments("pull-object", stalling(1L << 40), "longer than"),
        arguments("get-run", refuse(403, "2008"), "status 403: No."));
  }

  @ParameterizedTest
  @MethodSource("badReplies")
  void aBadReplyEndsTheRunAtOnceAndChangesNothing(
      String endpoint, HttpHandler reply, String words) {
    askToTrain();
    server.inject(endpoint, reply);
    assertRefused(words, this::run);
    assertEquals(1, server.count(endpoint));
    assertHolds(SHIPPED);
    assertFalse(server.online);
    assertTrue(endpoint.equals("pull-messages") || reason(0).contains(words));
  }

  @Test
  void aServerThatNeverStoresTheReplyIsNamed() {
    askToTrain();
    HttpHandler notStored = answer(Receipt.getDefaultInstance());
    server.inject("push-object", notStored, notStored, notStored);
    assertRefused("does not store", this::run);
    assertHolds(GLOBAL);
  }

  @Test
  void cancelEndsAWait() {
    assertCancelsOnce(() -> server.count("pull-messages") > 0, BATCHES);
    assertFalse(server.online);
  }

  @Test
  void cancelEndsATransferThoughTheServerAnswersNothing() {
    askToTrain();
    server.inject("pull-object", stalling(9));
    server.inject("push-messages", stalling(9));
    assertCancelsOnce(() -> server.count("pull-object") > 0, BATCHES);
    assertHolds(SHIPPED);
  }

  @Test
  void cancelEndsTrainingAndUndoesIt() {
    for (int round = 0; round < 20; round++) {
      askToTrain();
      AtomicInteger steps = new AtomicInteger();
      Stream<EValue[]> endless =
          Stream.generate(() -> BATCHES.get(0)).peek(batch -> steps.incrementAndGet());
      assertCancelsOnce(() -> steps.get() > 3, endless::iterator);
      assertHolds(GLOBAL);
      assertTrue(server.replies.get(round).hasFailure());
      assertFalse(server.online);
    }
  }

  private void assertCancelsOnce(BooleanSupplier ready, Iterable<EValue[]> batches) {
    FlowerClient<EValue[]> client = client().maxWait(Duration.ofHours(1)).build();
    FutureTask<Integer> run = new FutureTask<>(() -> client.run(batches));
    new Thread(run).start();
    waitUntil(ready);
    client.cancel();
    assertInstanceOf(
        CancellationException.class, assertThrows(ExecutionException.class, run::get).getCause());
  }

  @Test
  void optionsAreChecked() {
    assertThrows(IllegalArgumentException.class, client().allowCleartext(false)::build);
    assertThrows(
        IllegalArgumentException.class, () -> client().heartbeatInterval(Duration.ofSeconds(9)));
    assertThrows(IllegalArgumentException.class, () -> client().maxIdle(Duration.ofSeconds(-1)));
  }
}
