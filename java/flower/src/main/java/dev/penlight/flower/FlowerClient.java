package dev.penlight.flower;

import static dev.penlight.internal.federated.ClientOptions.require;

import dev.penlight.EValue;
import dev.penlight.Tensor;
import dev.penlight.internal.federated.Cancellation;
import dev.penlight.internal.federated.ClientOptions;
import dev.penlight.internal.federated.Http;
import dev.penlight.internal.federated.Obstacles;
import dev.penlight.internal.federated.Privacy;
import dev.penlight.training.LanguageModel;
import dev.penlight.training.Message;
import dev.penlight.training.Optimizer;
import dev.penlight.training.TrainingModule;
import java.io.IOException;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiFunction;
import javax.net.ssl.SSLSocketFactory;

/**
 * A node of a Flower SuperLink. In each round it gets the global weights, and trains or evaluates
 * the app's own model with them on the device's data. It never fetches the run's code.
 *
 * <pre>{@code
 * int updates = FlowerClient.builder("https://superlink.example.org", module).build().run(batches);
 * }</pre>
 *
 * <p>Between rounds, and however {@link #run} ends, the model holds the last global weights that it
 * accepted: a round's own training is sent, and then undone.
 *
 * @param <B> the type of one batch
 */
public final class FlowerClient<B> {
  private final Cancellation cancellation = new Cancellation();
  private final Http http;
  private final Settings settings;
  private final Responder<B> responder;

  private FlowerClient(Builder<B> options) {
    http = options.common.connection();
    settings = options.settings.copy();
    settings.maxWaitMillis = options.common.maxWaitMillis();
    settings.patienceMillis = options.common.patienceMillis();
    responder = new Responder<>(new Trainer<>(options, cancellation));
  }

  /**
   * Begins the options of a client whose batches are the module's inputs.
   *
   * @param url the SuperLink's
   * @param module stays the caller's to close
   */
  public static Builder<EValue[]> builder(String url, TrainingModule module) {
    return new Builder<>(url, new ModuleLearner(module));
  }

  /** The same for a language model's adapter. A batch is a list of conversations. */
  public static Builder<List<List<Message>>> builder(String url, LanguageModel model) {
    return new Builder<>(url, new LanguageLearner(model));
  }

  /**
   * Joins the SuperLink, and answers its messages until the run that sent them is over, or none has
   * come for {@link Builder#maxIdle}. Call it from one background thread. Whatever training throws
   * ends it too; the server is then told the exception's class alone.
   *
   * @param batches to train on, read anew in every epoch
   * @return the number of updates that the server took
   * @throws java.net.ProtocolException if the server is of another version, refuses this node,
   *     breaks the protocol, or sends weights that do not fit the model
   * @throws IOException if the server stays away for longer than {@link Builder#patience}; and at
   *     once if it has an untrusted certificate, or if Android forbids the connection
   * @throws SecurityException if Android refuses to look the host up, for want of the INTERNET
   *     permission
   * @throws IllegalStateException on Android's main thread
   * @throws java.util.concurrent.CancellationException after {@link #cancel}
   */
  public int run(Iterable<B> batches) throws IOException {
    Objects.requireNonNull(batches, "the batches");
    Obstacles.refuseMainThread();
    return new Visit<>(http, settings, responder, cancellation).run(batches);
  }

  /**
   * Ends {@link #run}, now or when it is called, whether it waits, transfers or trains. This never
   * blocks; {@code run} takes up to two seconds more, to tell the server.
   */
  public void cancel() {
    cancellation.cancel();
  }

  /**
   * The options of a client.
   *
   * @param <B> the type of one batch
   */
  public static final class Builder<B> {
    private final ClientOptions common;
    final Settings settings = new Settings();
    final Learner<B> learner;
    BiFunction<Map<String, Tensor>, Map<String, Object>, Optimizer> optimizer;
    Iterable<B> evaluateBatches;
    BiFunction<EValue[], B, Map<String, Double>> metrics =
        (outputs, batch) -> Collections.emptyMap();
    Runnable onGlobalWeights = () -> {};
    Privacy privacy;

    private Builder(String url, Learner<B> learner) {
      common = new ClientOptions(url);
      this.learner = learner;
    }

    /**
     * Makes a round's optimiser from the parameters and the round's config, whose values are
     * Double, Long, Boolean, String, byte[], BigInteger from 2^63 on, or lists. By default it is
     * SGD with the config's "lr", "momentum" and "weight-decay".
     */
    public Builder<B> optimizer(
        BiFunction<Map<String, Tensor>, Map<String, Object>, Optimizer> factory) {
      optimizer = Objects.requireNonNull(factory, "the factory");
      return this;
    }

    /** Without them, the device takes the weights of an evaluation but declines to evaluate. */
    public Builder<B> evaluateBatches(Iterable<B> batches) {
      evaluateBatches = Objects.requireNonNull(batches, "the batches");
      return this;
    }

    /**
     * From an evaluated batch's outputs, with the loss first, and the batch, to its means by name.
     */
    public Builder<B> metrics(BiFunction<EValue[], B, Map<String, Double>> means) {
      metrics = Objects.requireNonNull(means, "the function");
      return this;
    }

    /** Runs on the thread of {@code run} whenever the model has taken global weights: save them. */
    public Builder<B> onGlobalWeights(Runnable action) {
      onGlobalWeights = Objects.requireNonNull(action, "the action");
      return this;
    }

    /**
     * Scales each update down to an L2 norm of {@code maxNorm}, then adds Gaussian noise with a
     * deviation of {@code noiseMultiplier * maxNorm} to every element, from a secure random source.
     * The reply then has no loss, and one example. The client keeps no account over several rounds.
     */
    public Builder<B> clipAndAddNoise(double maxNorm, double noiseMultiplier) {
      privacy = new Privacy(maxNorm, noiseMultiplier);
      return this;
    }

    /** Makes the device the same node in every run. By default each run has a new key. */
    public Builder<B> nodeKey(NodeKey key) {
      settings.key = Objects.requireNonNull(key, "the key");
      return this;
    }

    /** For a private certificate authority, or a client certificate. By default, the system's. */
    public Builder<B> sslSocketFactory(SSLSocketFactory factory) {
      common.sslSocketFactory(factory);
      return this;
    }

    /**
     * Allows an http URL, where anyone on the way can read updates, replace the weights and pose as
     * this node. An Android app must allow it in its manifest too.
     */
    public Builder<B> allowCleartext(boolean allow) {
      common.allowCleartext(allow);
      return this;
    }

    /** Goes on with a SuperLink that is not of Flower 1.42. */
    public Builder<B> allowUntestedVersion(boolean allow) {
      settings.allowUntestedVersion = allow;
      return this;
    }

    /**
     * The server gives the node up after two of these without a heartbeat. From 10 seconds to 30
     * minutes; by default, 30 seconds.
     */
    public Builder<B> heartbeatInterval(Duration interval) {
      long millis = interval.toMillis();
      require(
          millis >= 10_000 && millis <= 1_800_000,
          "the interval must be from 10 seconds to 30 minutes",
          interval);
      settings.heartbeatMillis = millis;
      return this;
    }

    /** How long to wait for a message before {@code run} returns; by default, 10 minutes. */
    public Builder<B> maxIdle(Duration idle) {
      require(!idle.isNegative(), "the time must not be negative", idle);
      settings.maxIdleMillis = idle.toMillis();
      return this;
    }

    /** The longest wait between tries, which doubles from a second; by default, 5 minutes. */
    public Builder<B> maxWait(Duration wait) {
      common.maxWait(wait);
      return this;
    }

    /** How long to try while the server is away; by default, 10 minutes. */
    public Builder<B> patience(Duration patience) {
      common.patience(patience);
      return this;
    }

    public FlowerClient<B> build() {
      return new FlowerClient<>(this);
    }
  }
}
