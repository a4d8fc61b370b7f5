package dev.penlight.flower;

import dev.penlight.internal.federated.Backoff;
import java.time.Clock;

/** How a client keeps in touch with its server. {@link FlowerClient.Builder} describes each. */
final class Settings implements Cloneable {
  /** Null for a new key in each run. */
  NodeKey key;

  boolean allowUntestedVersion;
  long heartbeatMillis = 30_000;
  long maxIdleMillis = 600_000;
  long maxWaitMillis;
  long patienceMillis;

  /** How long a node must be offline to be missed: a strategy looks for replies every 3 s. */
  long absenceMillis = 5_000;

  Clock clock = Clock.systemUTC();

  Backoff backoff() {
    return new Backoff(maxWaitMillis, patienceMillis);
  }

  Settings copy() {
    try {
      return (Settings) clone();
    } catch (CloneNotSupportedException impossible) {
      throw new AssertionError(impossible);
    }
  }
}
