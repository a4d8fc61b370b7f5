package dev.penlight.flower;

import com.google.protobuf.ByteString;
import com.google.protobuf.MessageLite;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpHandler;
import com.sun.net.httpserver.HttpServer;
import dev.penlight.internal.flower.Wire.Announcement;
import dev.penlight.internal.flower.Wire.Download;
import dev.penlight.internal.flower.Wire.Envelope;
import dev.penlight.internal.flower.Wire.Header;
import dev.penlight.internal.flower.Wire.Inbox;
import dev.penlight.internal.flower.Wire.Node;
import dev.penlight.internal.flower.Wire.Nothing;
import dev.penlight.internal.flower.Wire.Receipt;
import dev.penlight.internal.flower.Wire.RunReply;
import dev.penlight.internal.flower.Wire.RunRequest;
import dev.penlight.internal.flower.Wire.Setting;
import dev.penlight.internal.flower.Wire.Tree;
import dev.penlight.internal.flower.Wire.Wanted;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;

/** A SuperLink with one node and one run, which is over once each of its messages has a reply. */
final class MockSuperLink implements AutoCloseable {
  static {
    // Else each reply waits 40 ms for an acknowledgement.
    System.setProperty("sun.net.httpserver.nodelay", "true");
  }

  /** The endpoints that were called, in order. */
  final List<String> calls = new CopyOnWriteArrayList<>();

  final List<Envelope> replies = new CopyOnWriteArrayList<>();
  final Map<String, ByteString> store = new ConcurrentHashMap<>();
  final Map<String, Setting> runSettings = new ConcurrentHashMap<>();
  volatile String version = "1.42.3";
  volatile boolean online;

  private final Queue<Header> waiting = new ConcurrentLinkedQueue<>();
  private final Map<String, Queue<HttpHandler>> faults = new ConcurrentHashMap<>();
  private final AtomicInteger asked = new AtomicInteger();
  private final ExecutorService threads = Executors.newCachedThreadPool();
  private final HttpServer server;

  MockSuperLink() {
    try {
      server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
    server.setExecutor(threads);
    server.createContext("/", this::handle);
    server.start();
  }

  String url() {
    return "http://127.0.0.1:" + server.getAddress().getPort();
  }

  /** Gives the message's objects. */
  Reply ask(String type, Map<String, Array> arrays, Map<String, ?> config) {
    Records records = new Records();
    records.arrays.put("arrays", arrays);
    records.configs.put("config", config);
    Header header =
        Header.newBuilder().setType(type).setGroup("" + asked.incrementAndGet()).build();
    Reply message = new Reply(header, Instant.now(), records);
    store.putAll(message.objects);
    waiting.add(message.envelope.getHeader());
    return message;
  }

  /** Gives up the oldest message, as if it had been delivered. */
  void loseMessage() {
    waiting.remove();
    asked.decrementAndGet();
  }

  Records reply(int index) throws IOException {
    return MessageReader.read(replies.get(index).getHeader().getId(), store::get, Long.MAX_VALUE);
  }

  /** These answer the endpoint's next calls. */
  void inject(String endpoint, HttpHandler... handlers) {
    faults
        .computeIfAbsent(endpoint, key -> new ConcurrentLinkedQueue<>())
        .addAll(List.of(handlers));
  }

  static HttpHandler answer(int status, byte[] body) {
    return exchange -> {
      exchange.getRequestBody().readAllBytes();
      exchange.sendResponseHeaders(status, body.length > 0 ? body.length : -1);
      exchange.getResponseBody().write(body);
    };
  }

  static HttpHandler answer(MessageLite reply) {
    return answer(200, reply.toByteArray());
  }

  static HttpHandler refuse(int status, String code) {
    return answer(
        status, ("{\"code\": " + code + ", \"detail\": \"No.\"}").getBytes(StandardCharsets.UTF_8));
  }

  int count(String endpoint) {
    return Collections.frequency(calls, endpoint);
  }

  private void handle(HttpExchange exchange) throws IOException {
    try (exchange) {
      String endpoint = exchange.getRequestURI().getPath().replaceAll(".*/", "");
      HttpHandler fault = faults.getOrDefault(endpoint, new ArrayDeque<>()).poll();
      calls.add(endpoint);
      (fault != null ? fault : serve(endpoint, exchange)).handle(exchange);
    }
  }

  /** Does what the request asks, and gives the way to answer it. */
  HttpHandler serve(String endpoint, HttpExchange exchange) throws IOException {
    byte[] body = exchange.getRequestBody().readAllBytes();
    if (endpoint.equals("openapi.json")) {
      return answer(
          200, ("{\"info\": {\"version\": \"" + version + "\"}}").getBytes(StandardCharsets.UTF_8));
    }
    Instant signed = Instant.parse(exchange.getRequestHeaders().getFirst("flwr-timestamp"));
    long age = Duration.between(signed, Instant.now()).toSeconds();
    if (age <= -5 || age >= 305) {
      return refuse(401, "null");
    }
    switch (endpoint) {
      case "activate-node" -> {
        if (online) {
          return refuse(412, Refusal.NOT_ACTIVATED);
        }
        online = true;
        return answer(Node.newBuilder().setId(-7).build());
      }
      case "deactivate-node" -> online = false;
      case "pull-messages" -> {
        Header next = waiting.poll();
        if (next != null) {
          return answer(
              Inbox.newBuilder().setEnvelope(Envelope.newBuilder().setHeader(next)).build());
        }
      }
      case "get-run" -> {
        RunReply.Run run = RunReply.Run.newBuilder().putAllSettings(runSettings).build();
        return replies.size() == asked.get()
            ? refuse(403, Refusal.RUN_OVER)
            : answer(RunReply.newBuilder().setRun(run).build());
      }
      case "pull-object" -> {
        ByteString content = store.get(RunRequest.parseFrom(body).getObjectId());
        if (content != null) {
          return answer(
              Download.newBuilder().setKnown(true).setReady(true).setContent(content).build());
        }
      }
      case "push-messages" -> {
        Announcement announcement = Announcement.parseFrom(body);
        if (!replies.contains(announcement.getEnvelope())) {
          replies.add(announcement.getEnvelope());
        }
        List<String> lacking =
            idsIn(announcement.getTree()).filter(id -> !store.containsKey(id)).toList();
        return answer(Wanted.newBuilder().addAllObjectIds(lacking).build());
      }
      case "push-object" -> {
        RunRequest push = RunRequest.parseFrom(body);
        boolean isNew = store.putIfAbsent(push.getObjectId(), push.getContent()) == null;
        return answer(Receipt.newBuilder().setStored(isNew).build());
      }
      default -> {}
    }
    return answer(Nothing.getDefaultInstance());
  }

  private static Stream<String> idsIn(Tree tree) {
    return Stream.concat(
        tree.getChildrenList().stream().flatMap(MockSuperLink::idsIn),
        Stream.of(tree.getObjectId()));
  }

  @Override
  public void close() {
    server.stop(0);
    threads.shutdownNow();
  }
}
