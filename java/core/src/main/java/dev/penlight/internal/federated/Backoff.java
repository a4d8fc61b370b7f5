package dev.penlight.internal.federated;

import java.io.IOException;
import java.util.concurrent.ThreadLocalRandom;

/** The waits between the tries of one request. All times are in milliseconds. */
public final class Backoff {
  private static final long FIRST_WAIT = 1000;

  private final long maxWait;
  private final long patience;
  private long ceiling = FIRST_WAIT;
  private boolean failing;
  private long firstFailure;

  public Backoff(long maxWait, long patience) {
    this.maxWait = maxWait;
    this.patience = patience;
  }

  /** The server is there, but has nothing for this device yet. It asked for a wait, or for 0. */
  public long afterAnswer(long asked) {
    reset();
    return next(asked);
  }

  /** The failures have ended, so the next one has the whole of the patience. */
  public void reset() {
    failing = false;
  }

  /** Throws the failure once they have gone on for the whole of the patience. */
  public long afterFailure(IOException failure, long asked, long now) throws IOException {
    if (!failing) {
      failing = true;
      firstFailure = now;
      ceiling = FIRST_WAIT;
    }
    long left = patience - (now - firstFailure);
    if (left <= 0) {
      throw failure;
    }
    return Math.min(next(asked), left);
  }

  private long next(long asked) {
    if (asked > 0) {
      return Math.min(asked, maxWait);
    }
    long limit = Math.min(ceiling, maxWait);
    ceiling = 2 * limit;
    // Devices that lost the server together must not come back together.
    return limit - ThreadLocalRandom.current().nextLong(limit / 2 + 1);
  }
}
