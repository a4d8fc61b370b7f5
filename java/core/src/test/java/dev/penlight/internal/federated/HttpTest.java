package dev.penlight.internal.federated;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.sun.net.httpserver.HttpHandler;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.SocketTimeoutException;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The limit only ends a hang. */
@Timeout(value = 100, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class HttpTest {
  private static final long UNHURRIED = 60_000;

  private HttpServer server;

  private void serve(HttpHandler handler) throws IOException {
    server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    server.createContext(
        "/",
        exchange -> {
          try (exchange) {
            exchange.getRequestBody().readAllBytes();
            handler.handle(exchange);
          }
        });
    server.start();
  }

  private Response post(int maxBytes, long deadlineMillis) throws IOException {
    Http http = new Http("http://127.0.0.1:" + server.getAddress().getPort(), null);
    return http.send("path", Map.of(), new byte[1], maxBytes, deadlineMillis, new Cancellation());
  }

  @AfterEach
  void stop() {
    server.stop(0);
  }

  @Test
  void aReplyMayFillItsLimitAndKeepsItsConnection() throws IOException {
    Set<InetSocketAddress> clients = new HashSet<>();
    serve(
        exchange -> {
          clients.add(exchange.getRemoteAddress());
          exchange.sendResponseHeaders(200, 0);
          exchange.getResponseBody().write(new byte[100]);
        });
    assertEquals(100, post(100, UNHURRIED).body.length);
    assertThrows(ProtocolException.class, () -> post(99, UNHURRIED));
    assertEquals(1, clients.size());
  }

  @Test
  void aTrickleEndsAtTheDeadline() throws IOException {
    serve(
        exchange -> {
          exchange.sendResponseHeaders(200, 0);
          while (true) {
            exchange.getResponseBody().write(0);
            exchange.getResponseBody().flush();
            LockSupport.parkNanos(20_000_000);
          }
        });
    assertThrows(SocketTimeoutException.class, () -> post(1 << 20, 300));
  }
}
