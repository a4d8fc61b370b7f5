package dev.penlight.flower;

import java.time.Clock;
import java.time.Instant;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;

/**
 * The headers that prove who sends a request: a public key, the time, and its signature. A
 * SuperLink takes a time that is at most 5 s ahead of its own and 305 s behind, so a device whose
 * clock is wrong goes by the server's.
 */
final class Credentials {
  /** A keystore's signature takes tens of milliseconds, and a round has hundreds of requests. */
  private static final long REUSE_MILLIS = 60_000;

  private final NodeKey key;
  private final Clock clock;
  private long correctionMillis;
  private long signedAt;
  private Map<String, String> headers;

  Credentials(NodeKey key, Clock clock) {
    this.key = key;
    this.clock = clock;
  }

  synchronized Instant now() {
    return clock.instant().plusMillis(correctionMillis);
  }

  /** An HTTP date is rounded down and has travelled, so the corrected time is never ahead. */
  synchronized void correctClock(long serverMillis) {
    correctionMillis = serverMillis - clock.millis();
    headers = null;
  }

  synchronized Map<String, String> headers() {
    long now = now().toEpochMilli();
    if (headers == null || Math.abs(now - signedAt) > REUSE_MILLIS) {
      String time = Instant.ofEpochMilli(now).toString();
      Base64.Encoder base64 = Base64.getEncoder();
      String signature = base64.encodeToString(key.sign(time));
      signedAt = now;
      headers = new HashMap<>();
      headers.put("flwr-public-key", base64.encodeToString(key.toPem().toByteArray()));
      headers.put("flwr-timestamp", time);
      headers.put("flwr-signature", signature);
    }
    return new HashMap<>(headers);
  }
}
