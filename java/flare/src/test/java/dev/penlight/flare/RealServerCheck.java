package dev.penlight.flare;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import dev.penlight.EValue;
import dev.penlight.Tensor;
import java.io.BufferedReader;
import java.io.File;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** It needs FLARE's Python packages, so only `./dev check federated` runs it. */
@Timeout(value = 900, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class RealServerCheck {
  private static final int ROUNDS = 6;

  private Process server;

  @Test
  void twoDevicesLearnXor(@TempDir Path folder) throws Exception {
    String script = System.getProperty("penlight.root") + "/tests/flare/xor_server.py";
    server =
        new ProcessBuilder("python", script, folder.toString())
            .redirectError(new File("target/flare.log"))
            .start();
    BufferedReader output = server.inputReader();
    String url = output.readLine();
    assertNotNull(url, "FLARE did not start: see target/flare.log");

    Future<Integer> first =
        start(url, "first", List.of(row(0, 0), row(0, 1), row(1, 0), row(1, 1)));
    Future<Integer> second =
        start(url, "second", List.of(row(1, 1), row(1, 0), row(0, 1), row(0, 0)));
    assertEquals(ROUNDS, first.get(), 1);
    assertEquals(ROUNDS, second.get(), 1);
    double loss = Double.parseDouble(output.readLine());
    System.out.println("The global model's largest loss on a row: " + loss);
    assertEquals(0, loss, 0.01);
  }

  @AfterEach
  void stopServer() throws Exception {
    server.getOutputStream().close();
    server.waitFor();
  }

  private static Future<Integer> start(String url, String device, List<EValue[]> rows) {
    FlareClient client =
        FlareClient.builder(url, "xor", device)
            .allowCleartext(true)
            .maxWait(Duration.ofSeconds(1))
            .threads(1)
            .build();
    FutureTask<Integer> run = new FutureTask<>(() -> client.run(rows));
    new Thread(run).start();
    return run;
  }

  private static EValue[] row(int a, int b) {
    return new EValue[] {
      EValue.from(Tensor.fromBlob(new float[] {a, b}, new long[] {1, 2})),
      EValue.from(Tensor.fromBlob(new long[] {a ^ b}, new long[] {1}))
    };
  }
}
