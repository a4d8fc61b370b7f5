package dev.penlight;

import static dev.penlight.Fixtures.assertFails;
import static dev.penlight.Fixtures.assertSameBits;
import static dev.penlight.Fixtures.data;
import static dev.penlight.Fixtures.first;
import static dev.penlight.Fixtures.mnist;
import static dev.penlight.Fixtures.power;
import static dev.penlight.Fixtures.processStatus;
import static dev.penlight.Fixtures.vector;
import static dev.penlight.Fixtures.whiteImages;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.penlight.training.AdamW;
import dev.penlight.training.SGD;
import dev.penlight.training.TrainingModule;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** The limit only ends a deadlock. */
@Timeout(value = 300, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class LifetimeTest {
  /** The heap is touched as the JVM starts, so growth in RssAnon is native. */
  private static final long LEVEL_KIB = 2048;

  @Test
  void nativeMemoryIsLevelOverManyCalls() throws IOException {
    try (TrainingModule module = mnist().threads(1).build()) {
      SGD sgd = SGD.builder(module.namedParameters()).momentum(0.9).build();
      long warm = 0;
      for (int call = -3000; call < 10_000; call++) {
        warm = call == 0 ? processStatus("RssAnon") : warm;
        EValue[] batch = whiteImages(1 + Math.floorMod(call, 3));
        if (call % 10 == 0) {
          module.step(sgd, batch);
          module.stateDict();
        } else {
          module.forward(batch);
        }
      }
      assertLevel(warm);
    }
  }

  @Test
  void closingFreesMemoryAndThreadsAtOnce() throws IOException {
    List<Object> kept = new ArrayList<>();
    long warm = 0;
    long threads = 0;
    for (int round = -50; round < 200; round++) {
      if (round == 0) {
        warm = processStatus("RssAnon");
        threads = processStatus("Threads");
      }
      try (TrainingModule module = mnist().threads(2).build()) {
        AdamW adamw = AdamW.create(module.namedParameters(), 0.1);
        module.step(adamw, whiteImages(2));
        kept.addAll(List.of(module, adamw));
      }
    }
    assertEquals(threads, processStatus("Threads"), 4);
    // A closed module that is still referred to keeps only its description.
    assertLevel(warm + 200 * 16);
    assertEquals(500, kept.size());
  }

  private static void assertLevel(long warm) throws IOException {
    long growth = processStatus("RssAnon") - warm;
    assertTrue(growth < LEVEL_KIB, "grew by " + growth + " KiB");
  }

  @Test
  void everyUseAfterCloseThrows() {
    TrainingModule module = power();
    SGD sgd = SGD.create(module.namedParameters(), 0.1);
    Tensor weight = module.namedParameters().get("weight");
    EValue[] outputs = module.forwardBackward(vector(2, 0));
    module.close();
    module.close();
    module.cancel();
    Class<IllegalStateException> closed = IllegalStateException.class;
    assertFails(closed, () -> module.forward(vector(1, 0)), "closed");
    assertFails(closed, () -> module.step(sgd, vector(1, 0)), "closed");
    assertFails(closed, () -> module.loadMethod("other"), "closed");
    assertFails(closed, module::stateDict, "closed");
    assertFails(closed, sgd::step, "closed");
    assertFails(closed, weight::getDataAsFloatArray, "closed");
    assertFails(closed, () -> SGD.create(Map.of("weight", weight), 0.1), "closed");
    assertArrayEquals(new float[] {2}, first(outputs));
  }

  @Test
  void closeDuringAStepWaitsForIt() throws InterruptedException {
    EValue[] batch = whiteImages(64);
    for (int round = 0; round < 10; round++) {
      TrainingModule module = mnist().build();
      SGD sgd = SGD.create(module.namedParameters(), 0.001);
      CountDownLatch running = new CountDownLatch(1);
      CompletableFuture<Void> training =
          CompletableFuture.runAsync(
              () -> {
                while (true) {
                  running.countDown();
                  module.step(sgd, batch);
                }
              });
      running.await();
      Thread.sleep(round);
      module.close();
      Throwable cause = assertThrows(ExecutionException.class, training::get).getCause();
      assertTrue(
          cause instanceof IllegalStateException && cause.getMessage().contains("closed"),
          cause.toString());
    }
  }

  @Test
  void cancelledStepChangesNothingAndTheNextOneWorks() {
    EValue[] batch = whiteImages(512);
    try (TrainingModule module = mnist().build()) {
      SGD sgd = SGD.create(module.namedParameters(), 0.001);
      CompletableFuture<Map<String, Tensor>> cancelled =
          CompletableFuture.supplyAsync(
              () -> {
                while (true) {
                  Map<String, Tensor> before = module.stateDict();
                  try {
                    module.step(sgd, batch);
                  } catch (CancellationException expected) {
                    return before;
                  }
                }
              });
      while (!cancelled.isDone()) {
        module.cancel();
        Thread.yield();
      }
      assertSameBits(cancelled.join(), module.stateDict());
      assertTrue(first(module.step(sgd, batch))[0] > 0);
    }
  }

  @Test
  void stepsFromSeveralThreadsAllCount() {
    try (TrainingModule module = power()) {
      SGD sgd = SGD.create(module.namedParameters(), 1);
      Runnable steps =
          () -> {
            for (int step = 0; step < 500; step++) {
              module.step(sgd, vector(1, 0));
            }
          };
      Stream.generate(() -> CompletableFuture.runAsync(steps))
          .limit(4)
          .toList()
          .forEach(CompletableFuture::join);
      assertArrayEquals(new float[] {1 - 2000}, first(module.forward(vector(1, 0))));
    }
  }

  @Test
  void forgottenModuleIsFreedOnlyAfterItsLastUser(@TempDir Path folder) throws Exception {
    String path =
        Files.copy(Path.of(data("java/dot.pt2")), folder.resolve("forgotten.pt2")).toString();
    Tensor weight = TrainingModule.load(path).namedParameters().get("weight");
    System.gc();
    assertArrayEquals(new float[] {1, 2, 3}, weight.getDataAsFloatArray());
    assertTrue(Files.readString(Path.of("/proc/self/maps")).contains(path));
    weight = null;
    while (Files.readString(Path.of("/proc/self/maps")).contains(path)) {
      System.gc();
      Thread.sleep(10);
    }
  }
}
