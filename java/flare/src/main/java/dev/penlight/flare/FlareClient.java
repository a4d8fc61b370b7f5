package dev.penlight.flare;

import static dev.penlight.internal.federated.ClientOptions.require;

import dev.penlight.EValue;
import dev.penlight.Tensor;
import dev.penlight.internal.federated.Backoff;
import dev.penlight.internal.federated.Cancellation;
import dev.penlight.internal.federated.ClientOptions;
import dev.penlight.internal.federated.Obstacles;
import dev.penlight.internal.federated.Privacy;
import dev.penlight.training.Optimizer;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Base64;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import javax.net.ssl.SSLSocketFactory;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;

/**
 * A device in one of FLARE's ExecuTorch jobs. In each task it gets the global model, trains that on
 * the device's data, and reports what training added to the parameters.
 *
 * <pre>{@code
 * FlareClient client = FlareClient.builder("https://flare.example.org", "xor", deviceId).build();
 * int tasks = client.run(batches);
 * }</pre>
 */
public final class FlareClient {
  private final Cancellation cancellation = new Cancellation();
  private final Server server;
  private final Trainer trainer;
  private final String jobName;
  private final long maxWaitMillis;
  private final long patienceMillis;

  private FlareClient(Builder options) {
    server =
        new Server(
            options.common.connection(), options.deviceId, options.maxReplyBytes, cancellation);
    trainer = new Trainer(options, cancellation);
    jobName = options.jobName;
    maxWaitMillis = options.common.maxWaitMillis();
    patienceMillis = options.common.patienceMillis();
  }

  /**
   * Begins a client's options.
   *
   * @param url that of FLARE's routing proxy
   * @param deviceId printable ASCII without "?" that no other device has, such as a random UUID
   */
  public static Builder builder(String url, String jobName, String deviceId) {
    return new Builder(url, jobName, deviceId);
  }

  /**
   * Waits for the job, and does tasks until it ends. Call it from one background thread.
   *
   * @param batches the model's inputs for each step, read anew in every epoch
   * @return the number of updates that the server acknowledged
   * @throws IOException if the server stays away or has no such job for longer than {@link
   *     Builder#patience}; and at once if it has an untrusted certificate, refuses a request or
   *     breaks the protocol, or if Android forbids the connection
   * @throws SecurityException if Android refuses to look the host up, for want of the INTERNET
   *     permission
   * @throws IllegalStateException on Android's main thread
   * @throws java.util.concurrent.CancellationException after {@link #cancel}
   */
  public int run(Iterable<EValue[]> batches) throws IOException {
    Objects.requireNonNull(batches, "the batches");
    Obstacles.refuseMainThread();
    try {
      JSONObject methods = new JSONObject().put("methods", new JSONArray().put("edge"));
      JSONObject request = new JSONObject().put("job_name", jobName).put("capabilities", methods);
      JSONObject job = exchange("job", request.toString());
      return job != null ? doTasks(job.getString("job_id"), Trainer.settingsOf(job), batches) : 0;
    } catch (JSONException failure) {
      throw new ProtocolException("the server's reply is malformed: " + failure.getMessage());
    }
  }

  /** Ends {@link #run}, now or when it is called, whether it waits, transfers or trains. */
  public void cancel() {
    cancellation.cancel();
  }

  private int doTasks(String jobId, JSONObject settings, Iterable<EValue[]> batches)
      throws IOException {
    // The cookie tells the server which model an update is for, and which task was done last.
    JSONObject request = new JSONObject().put("job_id", jobId);
    for (int accepted = 0; ; accepted++) {
      JSONObject task = exchange("task", request.toString());
      if (task == null) {
        return accepted;
      }
      request.put("cookie", task.opt("cookie"));
      Update update = trainer.train(modelOf(task), settings, batches);
      if (exchange("result", report(jobId, task, update)) == null) {
        return accepted;
      }
    }
  }

  private static byte[] modelOf(JSONObject task) throws ProtocolException {
    JSONObject data = task.getJSONObject("task_data");
    JSONObject meta = data.getJSONObject("meta");
    String found =
        task.getString("task_name")
            + ", "
            + meta.optString("model_buffer_type")
            + ", "
            + meta.optString("model_buffer_encoding");
    if (!found.equals("train, executorch, base64")) {
      throw new ProtocolException(
          "expected a task of [train, executorch, base64], but got [" + found + "]");
    }
    try {
      return Base64.getDecoder().decode(data.getString("data"));
    } catch (IllegalArgumentException failure) {
      throw new ProtocolException("the task's model is not base64");
    }
  }

  private static String report(String jobId, JSONObject task, Update update) {
    JSONObject head =
        new JSONObject()
            .put("job_id", jobId)
            .put("task_id", task.getString("task_id"))
            .put("task_name", task.getString("task_name"))
            .put("status", "OK")
            .put("cookie", task.opt("cookie"));
    StringBuilder json = new StringBuilder(head.toString());
    json.setLength(json.length() - 1); // reopens the object
    json.append(",\"result\":{\"kind\":\"et_tensor_diff\",\"meta\":");
    json.append(task.getJSONObject("task_data").getJSONObject("meta")).append(",\"data\":");
    update.appendJson(json);
    return json.append("}}").toString();
  }

  /**
   * Asks until the answer is OK, or gives null if the job has ended. Each try sends the same bytes:
   * an update with fresh noise would give more away.
   */
  private JSONObject exchange(String endpoint, String request) throws IOException {
    byte[] body = request.getBytes(StandardCharsets.UTF_8);
    Backoff backoff = new Backoff(maxWaitMillis, patienceMillis);
    while (true) {
      long asked = 0;
      long wait;
      try {
        JSONObject reply = server.post(endpoint, body);
        String status = reply.getString("status");
        if (status.equals("OK")) {
          return reply;
        } else if (status.equals("DONE") || (status.equals("NO_JOB") && !endpoint.equals("job"))) {
          return null;
        } else if (!status.equals("RETRY")
            && !status.equals("NO_TASK")
            && !status.equals("NO_JOB")) {
          throw new ProtocolException(
              "the server answered /"
                  + endpoint
                  + " with "
                  + status
                  + " "
                  + reply.optString("message"));
        }
        // A running job says how long to wait. The proxy does not, when it cannot reach the job.
        asked = 1000L * reply.optInt("retry_wait");
        if (endpoint.equals("job") || (asked <= 0 && !status.equals("NO_TASK"))) {
          throw new IOException("the server still answers " + status + " for the job " + jobName);
        }
        wait = backoff.afterAnswer(asked);
      } catch (IOException failure) {
        Obstacles.throwIfLasting(failure);
        wait = backoff.afterFailure(failure, asked, System.nanoTime() / 1_000_000);
      }
      cancellation.sleep(wait);
    }
  }

  /** The options of a client. */
  public static final class Builder {
    private final ClientOptions common;
    private final String jobName;
    private final String deviceId;
    private int maxReplyBytes = 32 << 20;
    Function<Map<String, Tensor>, Optimizer> optimizer;
    int threads;
    long memoryBudget;
    Privacy privacy;

    private Builder(String url, String jobName, String deviceId) {
      common = new ClientOptions(url);
      this.jobName = Objects.requireNonNull(jobName, "the job's name");
      this.deviceId = Objects.requireNonNull(deviceId, "the device's ID");
      // FLARE reads "a?3" as three simulated devices.
      require(
          deviceId.matches("[!->@-~]+"),
          "the device's ID must be printable ASCII without '?'",
          deviceId);
    }

    /**
     * Allows an http URL, where anyone on the way can read updates and replace the model. An
     * Android app must allow it in its manifest too.
     */
    public Builder allowCleartext(boolean allow) {
      common.allowCleartext(allow);
      return this;
    }

    /** For a private certificate authority, or a client certificate. By default, the system's. */
    public Builder sslSocketFactory(SSLSocketFactory factory) {
      common.sslSocketFactory(factory);
      return this;
    }

    /** By default, 32 MiB. A task is a third larger than its model. */
    public Builder maxReplyBytes(int bytes) {
      require(bytes > 0, "the size of a reply must be positive", bytes);
      maxReplyBytes = bytes;
      return this;
    }

    /** The longest wait between tries, whatever the server asks for; by default, 5 minutes. */
    public Builder maxWait(Duration wait) {
      common.maxWait(wait);
      return this;
    }

    /** How long to try while the server is away or has no such job; by default, 10 minutes. */
    public Builder patience(Duration patience) {
      common.patience(patience);
      return this;
    }

    /**
     * Makes each task's optimiser from the model's parameters; it serves all the task's epochs. By
     * default it is SGD with the job's settings.
     */
    public Builder optimizer(Function<Map<String, Tensor>, Optimizer> factory) {
      optimizer = Objects.requireNonNull(factory, "the factory");
      return this;
    }

    /** As {@link dev.penlight.Module.Builder#threads}. */
    public Builder threads(int count) {
      require(count >= 0, "the number of threads must not be negative", count);
      threads = count;
      return this;
    }

    /** As {@link dev.penlight.Module.Builder#memoryBudget}. */
    public Builder memoryBudget(long bytes) {
      require(bytes >= 0, "the memory budget must not be negative", bytes);
      memoryBudget = bytes;
      return this;
    }

    /**
     * Scales each update down to an L2 norm of {@code maxNorm}, then adds Gaussian noise with a
     * deviation of {@code noiseMultiplier * maxNorm} to every element, from a secure random source.
     * The client keeps no account of privacy over several tasks.
     */
    public Builder clipAndAddNoise(double maxNorm, double noiseMultiplier) {
      privacy = new Privacy(maxNorm, noiseMultiplier);
      return this;
    }

    public FlareClient build() {
      return new FlareClient(this);
    }
  }
}
