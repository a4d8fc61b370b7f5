package dev.penlight.internal;

import java.lang.ref.PhantomReference;
import java.lang.ref.ReferenceQueue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.LongConsumer;

/**
 * A handle of the C API, released once this object is unreachable. Native methods take the object
 * in place of the address, which keeps it reachable until they return.
 */
public final class Handle {
  private static final ReferenceQueue<Handle> UNREACHABLE = new ReferenceQueue<>();
  private static final Set<Release> PENDING = ConcurrentHashMap.newKeySet();

  // java.lang.ref.Cleaner needs Java 9, or Android's API level 33.
  static {
    Thread cleaner = new Thread(Handle::releaseUnreachable, "penlight-cleaner");
    cleaner.setDaemon(true);
    cleaner.start();
  }

  private final long address;
  private final Object dependency;
  private final Release release;

  /** {@code dependency} stays alive with the handle, such as a buffer that it reads in place. */
  public Handle(long address, LongConsumer releaser, Object dependency) {
    this.address = address;
    this.dependency = dependency;
    this.release = new Release(this, releaser);
    PENDING.add(release);
  }

  /** The caller makes sure that no thread uses the handle now or later. */
  void releaseNow() {
    release.run();
  }

  private static void releaseUnreachable() {
    while (true) {
      try {
        ((Release) UNREACHABLE.remove()).run();
      } catch (InterruptedException expected) {
        // Handles need releasing for as long as the process lives.
      }
    }
  }

  private static final class Release extends PhantomReference<Handle> {
    private final long address;
    private final LongConsumer releaser;

    Release(Handle handle, LongConsumer releaser) {
      super(handle, UNREACHABLE);
      this.address = handle.address;
      this.releaser = releaser;
    }

    void run() {
      if (PENDING.remove(this)) {
        releaser.accept(address);
      }
    }
  }
}
