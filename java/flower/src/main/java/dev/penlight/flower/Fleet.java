package dev.penlight.flower;

import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.MessageLite;
import com.google.protobuf.Parser;
import dev.penlight.internal.federated.Backoff;
import dev.penlight.internal.federated.Cancellation;
import dev.penlight.internal.federated.Http;
import dev.penlight.internal.federated.Obstacles;
import dev.penlight.internal.federated.Response;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.ProtocolException;
import java.time.Instant;
import java.util.Collections;
import java.util.Map;
import java.util.function.Supplier;

/** Calls to a SuperLink's Fleet API: protobuf over HTTP, signed, and tried again on failure. */
final class Fleet {
  /** The longest reply is a chunk, with its head and its fields' tags. */
  static final int MAX_REPLY_BYTES = StoredObject.CHUNK_BYTES + 1024;

  /** That reply then needs 140 kbit/s. */
  private static final long DEADLINE_MILLIS = 300_000;

  private final Http http;
  private final Credentials credentials;
  private final Cancellation cancellation;
  private final Supplier<Backoff> backoffs;
  private final long deadlineMillis;

  Fleet(Http http, Credentials credentials, Cancellation cancellation, Supplier<Backoff> backoffs) {
    this(http, credentials, cancellation, backoffs, DEADLINE_MILLIS);
  }

  private Fleet(
      Http http,
      Credentials credentials,
      Cancellation cancellation,
      Supplier<Backoff> backoffs,
      long deadlineMillis) {
    this.http = http;
    this.credentials = credentials;
    this.cancellation = cancellation;
    this.backoffs = backoffs;
    this.deadlineMillis = deadlineMillis;
  }

  /** For another thread: it tries each call once, for at most that long. */
  Fleet impatient(Cancellation own, long millis) {
    return new Fleet(http, credentials, own, () -> new Backoff(1, 0), millis);
  }

  /** The server's time. */
  Instant now() {
    return credentials.now();
  }

  /** The server's OpenAPI description, or its refusal to give that. */
  Response describe() throws IOException {
    return patiently(() -> send("openapi.json", Collections.emptyMap(), null));
  }

  /** Every try sends the same bytes: an update with fresh noise would give more away. */
  <T> T call(String endpoint, MessageLite request, Parser<T> reply) throws IOException {
    return patiently(() -> callOnce(endpoint, request, reply));
  }

  <T> T callOnce(String endpoint, MessageLite request, Parser<T> reply) throws IOException {
    byte[] body = request.toByteArray();
    Response response = post(endpoint, body);
    if (response.status == HttpURLConnection.HTTP_UNAUTHORIZED && response.date != 0) {
      credentials.correctClock(response.date);
      response = post(endpoint, body);
    }
    if (!response.isOk()) {
      throw new Refusal(response);
    }
    try {
      return reply.parseFrom(response.body);
    } catch (InvalidProtocolBufferException failure) {
      throw new ProtocolException(
          "the reply to " + endpoint + " is malformed: " + failure.getMessage());
    }
  }

  /** Waits before the next try; or throws the failure, once the patience is used up. */
  void waitAfter(IOException failure, Backoff backoff) throws IOException {
    cancellation.sleep(backoff.afterFailure(failure, 0, System.nanoTime() / 1_000_000));
  }

  private Response post(String endpoint, byte[] body) throws IOException {
    Map<String, String> headers = credentials.headers();
    headers.put("Content-Type", "application/protobuf");
    return send("v1/fleet/" + endpoint, headers, body);
  }

  private Response send(String path, Map<String, String> headers, byte[] body) throws IOException {
    Response response =
        http.send(path, headers, body, MAX_REPLY_BYTES, deadlineMillis, cancellation);
    if (response.isBusy()) {
      throw response.failure();
    }
    return response;
  }

  private <T> T patiently(Attempt<T> attempt) throws IOException {
    Backoff backoff = backoffs.get();
    while (true) {
      try {
        return attempt.run();
      } catch (IOException failure) {
        Obstacles.throwIfLasting(failure);
        waitAfter(failure, backoff);
      }
    }
  }

  private interface Attempt<T> {
    T run() throws IOException;
  }
}
