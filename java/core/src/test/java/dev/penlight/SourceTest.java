package dev.penlight;

import static dev.penlight.Fixtures.assertFails;
import static dev.penlight.Fixtures.data;
import static dev.penlight.Fixtures.first;
import static dev.penlight.Fixtures.floats;
import static dev.penlight.Fixtures.longs;
import static dev.penlight.Fixtures.power;
import static dev.penlight.Fixtures.processStatus;
import static dev.penlight.Fixtures.vector;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.penlight.training.Loss;
import dev.penlight.training.SGD;
import dev.penlight.training.TrainingModule;
import java.io.FileDescriptor;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.zip.GZIPInputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SourceTest {
  private static final int OFFSET = 4100;
  private static final EValue LAST_ROW = longs(96 * 1024 - 1);

  @TempDir Path folder;

  /** What Android's ParcelFileDescriptor.getFd gives. */
  private static int descriptorOf(RandomAccessFile file) throws Exception {
    Field number = FileDescriptor.class.getDeclaredField("fd");
    number.setAccessible(true);
    return number.getInt(file.getFD());
  }

  @Test
  void modelLargerThanTheHeapTrainsFromInsideAnArchiveWithNoCopy() throws Exception {
    Path archive = folder.resolve("app.apk");
    long length;
    try (InputStream model =
            new GZIPInputStream(Files.newInputStream(Path.of(data("java/large.pt2.gz"))));
        OutputStream out = Files.newOutputStream(archive)) {
      out.write(new byte[OFFSET]);
      length = model.transferTo(out);
      out.write(new byte[999]);
    }
    assertTrue(length > Runtime.getRuntime().maxMemory());
    power().close();

    long before = processStatus("RssAnon");
    TrainingModule module;
    try (RandomAccessFile file = new RandomAccessFile(archive.toFile(), "r")) {
      Source source = Source.descriptor(descriptorOf(file), OFFSET, length);
      module = TrainingModule.builder(source).loss(Loss.L1).build();
    }
    try (module) {
      module.step(SGD.create(module.namedParameters(), 0.25), LAST_ROW, floats(new float[1], 1, 1));
      assertArrayEquals(new float[] {256 * 0.75f}, first(module.forward(LAST_ROW)));
      assertTrue(module.prepareForward(LAST_ROW).getMapped() >= 96 << 20);
      assertTrue(Files.readString(Path.of("/proc/self/maps")).contains(archive.toString()));
      assertEquals(before, processStatus("RssAnon"), 8 * 1024);
    }
    assertFalse(Files.readString(Path.of("/proc/self/maps")).contains(archive.toString()));
  }

  @Test
  void rangeBeyondTheFileIsAnError() throws Exception {
    try (RandomAccessFile file = new RandomAccessFile(data("java/dot.pt2"), "r")) {
      Source source = Source.descriptor(descriptorOf(file), 4, file.length());
      assertFails(RuntimeException.class, Module.builder(source)::build, "" + file.length());
    }
    assertFails(IllegalArgumentException.class, () -> Source.descriptor(0, 0, -1), "-1");
  }

  @Test
  void moduleKeepsItsBufferAlive() throws IOException {
    for (boolean direct : new boolean[] {false, true}) {
      try (Module module = Module.builder(inBuffer("java/dot.pt2", direct)).build()) {
        System.gc();
        for (int i = 0; i < 100; i++) {
          ByteBuffer.allocateDirect((int) Files.size(Path.of(data("java/dot.pt2"))) + 8);
        }
        assertArrayEquals(new float[] {321}, first(module.forward(vector(1, 10, 100))));
      }
    }
  }

  @Test
  void emptyBufferIsAnError() {
    assertThrows(
        PenlightException.class, Module.builder(Source.buffer(ByteBuffer.allocate(0)))::build);
  }

  private static Source inBuffer(String name, boolean direct) throws IOException {
    byte[] file = Files.readAllBytes(Path.of(data(name)));
    ByteBuffer buffer =
        direct ? ByteBuffer.allocateDirect(file.length + 8) : ByteBuffer.allocate(file.length + 8);
    return Source.buffer(buffer.put(3, file).position(3).limit(3 + file.length));
  }
}
