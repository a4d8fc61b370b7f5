package dev.penlight.training;

import static dev.penlight.Fixtures.data;
import static dev.penlight.Fixtures.first;
import static dev.penlight.Fixtures.longs;
import static dev.penlight.Fixtures.mnist;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.penlight.EValue;
import dev.penlight.Tensor;
import java.io.IOException;
import java.io.InputStream;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.zip.GZIPInputStream;
import org.junit.jupiter.api.Test;

class LearningTest {
  private static final int PIXELS = 28 * 28;
  private static final int BATCH = 50;

  @Test
  void xorFromPte() {
    assertEquals(0, Xor.fromPte(data("")), 0.01);
  }

  @Test
  void xorFromPteAndPtd() {
    assertEquals(0, Xor.fromPteAndPtd(data("")), 0.01);
  }

  @Test
  void xorFromPt2() {
    assertEquals(0, Xor.fromPt2(data("")), 0.01);
  }

  @Test
  void mnistNetLearnsFashionMnist() throws IOException {
    FloatBuffer pixels = Tensor.allocateFloatBuffer(BATCH * PIXELS);
    EValue batch = EValue.from(Tensor.fromBlob(pixels, new long[] {BATCH, 1, 28, 28}));
    try (TrainingModule module = mnist().threads(1).build();
        Dataset train = new Dataset("train");
        Dataset test = new Dataset("t10k")) {
      AdamW adamw = AdamW.create(module.namedParameters(), 0.005);
      for (int step = 0; step < 400; step++) {
        module.step(adamw, batch, longs(train.next(pixels)));
      }
      int right = 0;
      for (int seen = 0; seen < 2000; seen += BATCH) {
        long[] labels = test.next(pixels);
        float[] scores = first(module.forward(batch));
        for (int i = 0; i < BATCH; i++) {
          right += largest(Arrays.copyOfRange(scores, 10 * i, 10 * i + 10)) == labels[i] ? 1 : 0;
        }
      }
      assertTrue(right > 0.72 * 2000, right + " of 2000");
    }
  }

  private static int largest(float[] scores) {
    int best = 0;
    for (int i = 1; i < scores.length; i++) {
      best = scores[i] > scores[best] ? i : best;
    }
    return best;
  }

  private static final class Dataset implements AutoCloseable {
    private final InputStream images;
    private final InputStream labels;

    Dataset(String split) throws IOException {
      images = open(split + "-images-idx3-ubyte.gz", 16);
      labels = open(split + "-labels-idx1-ubyte.gz", 8);
    }

    long[] next(FloatBuffer pixels) throws IOException {
      pixels.clear();
      for (byte pixel : images.readNBytes(BATCH * PIXELS)) {
        pixels.put((pixel & 0xff) / 255f);
      }
      long[] classes = new long[BATCH];
      for (int i = 0; i < BATCH; i++) {
        classes[i] = labels.read();
      }
      return classes;
    }

    @Override
    public void close() throws IOException {
      images.close();
      labels.close();
    }

    private static InputStream open(String name, int headerSize) throws IOException {
      String folder =
          System.getenv()
              .getOrDefault("PENLIGHT_FASHION_MNIST", "/usr/share/datasets/fashion-mnist");
      InputStream stream = new GZIPInputStream(Files.newInputStream(Path.of(folder, name)));
      stream.skipNBytes(headerSize);
      return stream;
    }
  }
}
