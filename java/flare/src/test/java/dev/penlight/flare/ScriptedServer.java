package dev.penlight.flare;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.json.JSONObject;

/** Gives its replies in order, and then the last one for ever. A number is an HTTP status. */
final class ScriptedServer implements AutoCloseable {
  static final InetSocketAddress LOOPBACK =
      new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);

  /** Each request's body, with its "path" and "device" added. */
  final List<JSONObject> requests = new CopyOnWriteArrayList<>();

  private final HttpServer server;
  private final Object[] replies;

  ScriptedServer(Object... replies) throws IOException {
    this(HttpServer.create(LOOPBACK, 0), replies);
  }

  ScriptedServer(HttpServer server, Object[] replies) {
    this.server = server;
    this.replies = replies;
    server.createContext("/", this::answer);
    server.start();
  }

  FlareClient.Builder client() {
    return client("http").allowCleartext(true);
  }

  FlareClient.Builder client(String scheme) {
    String url = scheme + "://127.0.0.1:" + server.getAddress().getPort();
    return FlareClient.builder(url, "job", "device").maxWait(Duration.ofMillis(1));
  }

  private void answer(HttpExchange exchange) throws IOException {
    try (exchange) {
      Object reply = replies[Math.min(requests.size(), replies.length - 1)];
      String body = new String(exchange.getRequestBody().readAllBytes(), StandardCharsets.UTF_8);
      requests.add(
          new JSONObject(body)
              .put("path", exchange.getRequestURI().getPath())
              .put("device", exchange.getRequestHeaders().getFirst("X-Flare-Device-ID")));
      exchange.getResponseHeaders().add("Location", "/elsewhere");
      exchange.sendResponseHeaders(reply instanceof Integer code ? code : 200, 0);
      exchange.getResponseBody().write(reply.toString().getBytes(StandardCharsets.UTF_8));
    }
  }

  @Override
  public void close() {
    server.stop(0);
  }
}
