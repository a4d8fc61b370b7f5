package dev.penlight.internal.federated;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import org.junit.jupiter.api.Test;

class BackoffTest {
  private static final IOException AWAY = new IOException("away");

  private final Backoff backoff = new Backoff(10_000, 60_000);

  @Test
  void waitsDoubleUpToTheLimitAndStartAgainAfterAnAnswer() throws IOException {
    for (int outage = 0; outage < 2; outage++) {
      for (double limit : new double[] {1000, 2000, 4000, 8000, 10_000, 10_000}) {
        assertEquals(0.75 * limit, backoff.afterFailure(AWAY, 0, 0), 0.25 * limit);
      }
      assertEquals(3000, backoff.afterAnswer(3000));
      assertEquals(10_000, backoff.afterAnswer(30_000));
    }
  }

  @Test
  void patienceRunsFromTheFirstOfUnbrokenFailures() throws IOException {
    backoff.afterFailure(AWAY, 0, 0);
    backoff.afterAnswer(1);
    backoff.afterFailure(AWAY, 0, 100_000);
    assertEquals(7, backoff.afterFailure(AWAY, 0, 159_993));
    assertSame(AWAY, assertThrows(IOException.class, () -> backoff.afterFailure(AWAY, 0, 160_000)));
  }
}
