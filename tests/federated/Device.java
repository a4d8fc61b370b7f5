package dev.penlight.flower;

import dev.penlight.EValue;
import dev.penlight.Source;
import dev.penlight.Tensor;
import dev.penlight.TensorFile;
import dev.penlight.training.Loss;
import dev.penlight.training.TrainingModule;
import java.io.InputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.time.Clock;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.TrustManagerFactory;

/**
 * Takes a SuperLink's URL, a classifier, and a safetensors file of train_images, train_labels,
 * test_images and test_labels. It keeps the global weights in the current folder. Its options are
 * system properties:
 *
 * <ul>
 *   <li>key: a file for the node's key, which is made if need be; KEY.pub gets the public half
 *   <li>trust: a file with the server's certificate
 *   <li>clock: by how many seconds this device's clock is fast
 *   <li>pause: epochs, such as "1,2", each of which stops after one step until go-EPOCH exists
 * </ul>
 */
public final class Device {
  private static final int BATCH = 64;

  private static int epochs;

  public static void main(String[] arguments) throws Exception {
    Map<String, Tensor> data = TensorFile.load(Source.file(arguments[2]));
    List<EValue[]> training = batches(data, "train");
    try (TrainingModule module =
        TrainingModule.builder(arguments[1]).loss(Loss.CROSS_ENTROPY).threads(1).build()) {
      FlowerClient.Builder<EValue[]> client =
          FlowerClient.builder(arguments[0], module)
              .evaluateBatches(batches(data, "test"))
              .metrics(Device::accuracy)
              .onGlobalWeights(() -> module.saveWeights("global.safetensors"))
              .heartbeatInterval(Duration.ofSeconds(10))
              .maxWait(Duration.ofSeconds(1));
      if (System.getProperty("trust") != null) {
        client.sslSocketFactory(trusting(Path.of(System.getProperty("trust"))));
      } else {
        client.allowCleartext(arguments[0].startsWith("http:"));
      }
      if (System.getProperty("key") != null) {
        client.nodeKey(keyIn(Path.of(System.getProperty("key"))));
      }
      client.settings.clock =
          Clock.offset(Clock.systemUTC(), Duration.ofSeconds(Long.getLong("clock", 0)));
      System.out.println("updates " + client.build().run(() -> epoch(training)));
      module.saveWeights("final.safetensors");
    }
  }

  private static Iterator<EValue[]> epoch(List<EValue[]> batches) {
    String epoch = Integer.toString(++epochs);
    boolean pausing = List.of(System.getProperty("pause", "").split(",")).contains(epoch);
    return batches.stream()
        .peek(
            batch -> {
              if (pausing && batch == batches.get(1)) {
                System.out.println("paused in " + epoch);
                while (!Files.exists(Path.of("go-" + epoch))) {
                  LockSupport.parkNanos(50_000_000);
                }
              }
            })
        .iterator();
  }

  private static List<EValue[]> batches(Map<String, Tensor> data, String part) {
    byte[] pixels = data.get(part + "_images").getDataAsUnsignedByteArray();
    long[] labels = data.get(part + "_labels").getDataAsLongArray();
    List<EValue[]> batches = new ArrayList<>();
    for (int first = 0; first < labels.length; first += BATCH) {
      int size = Math.min(BATCH, labels.length - first);
      float[] images = new float[size * 28 * 28];
      for (int i = 0; i < images.length; i++) {
        images[i] = Byte.toUnsignedInt(pixels[first * 28 * 28 + i]) / 255f;
      }
      long[] targets = Arrays.copyOfRange(labels, first, first + size);
      batches.add(
          new EValue[] {
            EValue.from(Tensor.fromBlob(images, new long[] {size, 1, 28, 28})),
            EValue.from(Tensor.fromBlob(targets, new long[] {size}))
          });
    }
    return batches;
  }

  private static Map<String, Double> accuracy(EValue[] outputs, EValue[] batch) {
    float[] scores = outputs[1].toTensor().getDataAsFloatArray();
    long[] labels = batch[1].toTensor().getDataAsLongArray();
    double right = 0;
    for (int row = 0; row < labels.length; row++) {
      int best = 0;
      for (int label = 1; label < 10; label++) {
        best = scores[10 * row + label] > scores[10 * row + best] ? label : best;
      }
      right += best == labels[row] ? 1 : 0;
    }
    return Map.of("accuracy", right / labels.length);
  }

  private static NodeKey keyIn(Path file) throws Exception {
    if (!Files.exists(file)) {
      try (var stream = new ObjectOutputStream(Files.newOutputStream(file))) {
        stream.writeObject(KeyPairGenerator.getInstance("EC").generateKeyPair());
      }
    }
    try (var stream = new ObjectInputStream(Files.newInputStream(file))) {
      NodeKey key = NodeKey.of((KeyPair) stream.readObject());
      Files.writeString(Path.of(file + ".pub"), key.toOpenSsh());
      return key;
    }
  }

  private static SSLSocketFactory trusting(Path certificate) throws Exception {
    KeyStore store = KeyStore.getInstance("PKCS12");
    store.load(null);
    try (InputStream stream = Files.newInputStream(certificate)) {
      store.setCertificateEntry(
          "server", CertificateFactory.getInstance("X.509").generateCertificate(stream));
    }
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(store);
    SSLContext context = SSLContext.getInstance("TLS");
    context.init(null, trust.getTrustManagers(), null);
    return context.getSocketFactory();
  }
}
