package dev.penlight.internal.federated;

import java.util.concurrent.CancellationException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** Ends whatever one thread is doing, from another. It stays cancelled. */
public final class Cancellation {
  private final CountDownLatch cancelled = new CountDownLatch(1);
  private volatile Runnable abort = () -> {};

  public void cancel() {
    cancelled.countDown();
    abort.run();
  }

  /** Sets how to break off the work that now begins. */
  public void abortWith(Runnable action) {
    abort = action;
    check();
  }

  public void check() {
    sleep(0);
  }

  public void sleep(long millis) {
    try {
      if (!cancelled.await(millis, TimeUnit.MILLISECONDS)) {
        return;
      }
    } catch (InterruptedException interruption) {
      Thread.currentThread().interrupt();
    }
    throw new CancellationException("the client was cancelled");
  }
}
