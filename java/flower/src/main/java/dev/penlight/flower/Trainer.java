package dev.penlight.flower;

import dev.penlight.EValue;
import dev.penlight.Tensor;
import dev.penlight.internal.federated.Cancellation;
import dev.penlight.internal.federated.Privacy;
import dev.penlight.training.Optimizer;
import dev.penlight.training.SGD;
import java.io.IOException;
import java.net.ProtocolException;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.function.BiFunction;

/**
 * What a device does in a round, whichever kind of strategy asks. However a round ends, the model
 * is left with the last weights that it accepted from the server.
 */
final class Trainer<B> {
  static final String TRAIN_LOSS = "train_loss";
  static final String EVAL_LOSS = "eval_loss";

  /** The weights after training, in the order received: some strategies pair them by position. */
  static final class Update {
    final Map<String, Array> arrays;
    final Report report;

    Update(Map<String, Tensor> weights, Report report) {
      this.arrays = Weights.forServer(weights);
      this.report = report;
    }
  }

  final Learner<B> learner;
  private final BiFunction<Map<String, Tensor>, Map<String, Object>, Optimizer> optimizer;
  private final Iterable<B> evaluateBatches;
  private final BiFunction<EValue[], B, Map<String, Double>> metrics;
  private final Runnable onGlobalWeights;
  private final Privacy privacy;
  private final Cancellation cancellation;

  Trainer(FlowerClient.Builder<B> options, Cancellation cancellation) {
    learner = options.learner;
    optimizer = options.optimizer;
    evaluateBatches = options.evaluateBatches;
    metrics = options.metrics;
    onGlobalWeights = options.onGlobalWeights;
    privacy = options.privacy;
    this.cancellation = cancellation;
  }

  Update train(Map<String, Array> received, Map<String, Object> config, Iterable<B> batches)
      throws ProtocolException {
    Map<String, Tensor> before = accept(received);
    try {
      Report report = trainEpochs(config, batches, before);
      Map<String, Tensor> changed = learner.changingWeights();
      Map<String, Tensor> after = new LinkedHashMap<>(before);
      after.replaceAll((name, weight) -> changed.get(name));
      // The loss and the number of examples would tell of the data too, and without noise.
      return privacy == null
          ? new Update(after, report)
          : new Update(Weights.withNoise(before, after, privacy), Report.blank());
    } finally {
      restore(before);
    }
  }

  Report evaluate(Map<String, Array> received) throws IOException {
    // Even a device that does not evaluate gets the final model this way.
    accept(received);
    if (evaluateBatches == null) {
      throw new Declined("this app has no evaluateBatches");
    }
    return average(
        evaluateBatches,
        batch -> {
          EValue[] outputs = learner.evaluate(batch);
          Map<String, Double> means = new LinkedHashMap<>();
          means.put(EVAL_LOSS, outputs[0].toDouble());
          means.putAll(metrics.apply(outputs, batch));
          return means;
        });
  }

  /** For a strategy that has no weights to start from. */
  Map<String, Array> presentWeights() throws Declined {
    // The app may have trained them on its data.
    if (privacy != null) {
      throw new Declined("this app sends no weights without noise; set initial_parameters");
    }
    return Weights.forServer(learner.changingWeights());
  }

  private Map<String, Tensor> accept(Map<String, Array> received) throws ProtocolException {
    cancellation.abortWith(learner::cancel);
    Map<String, Tensor> weights = Weights.fromServer(received, learner);
    learner.load(weights);
    onGlobalWeights.run();
    return weights;
  }

  private void restore(Map<String, Tensor> weights) {
    while (true) {
      try {
        learner.load(weights);
        return;
      } catch (CancellationException late) {
        // It was meant for the training. Later calls are not affected.
      }
    }
  }

  /** Reports on the last epoch. */
  private Report trainEpochs(
      Map<String, Object> config, Iterable<B> batches, Map<String, Tensor> anchors)
      throws ProtocolException {
    double epochs = number(config, "local-epochs", 1);
    if (epochs < 1 || epochs != Math.rint(epochs)) {
      throw new ProtocolException(
          "local-epochs must be a whole number from 1 on, but is " + epochs);
    }
    double mu = number(config, "proximal-mu", number(config, "proximal_mu", 0));
    Map<String, Tensor> parameters = learner.namedParameters();
    Optimizer chosen =
        optimizer != null ? optimizer.apply(parameters, config) : sgd(parameters, config);
    Measure<B> step =
        batch ->
            Collections.singletonMap(
                TRAIN_LOSS,
                mu > 0
                    ? learner.proximalStep(chosen, batch, anchors, mu)
                    : learner.step(chosen, batch));
    for (long epoch = 1; epoch < epochs; epoch++) {
      average(batches, step);
    }
    return average(batches, step);
  }

  private Report average(Iterable<B> batches, Measure<B> measure) throws ProtocolException {
    Report report = new Report();
    for (B batch : batches) {
      cancellation.check();
      long size = learner.sizeOf(batch);
      if (size > 0) {
        report.add(size, measure.of(batch));
      }
    }
    if (report.examples() == 0) {
      throw new IllegalArgumentException(
          "there are no batches; each epoch iterates over them anew");
    }
    return report;
  }

  private static SGD sgd(Map<String, Tensor> parameters, Map<String, Object> config)
      throws ProtocolException {
    return SGD.builder(parameters)
        .learningRate(number(config, "lr", 0.01))
        .momentum(number(config, "momentum", 0))
        .weightDecay(number(config, "weight-decay", 0))
        .build();
  }

  private static double number(Map<String, Object> config, String key, double fallback)
      throws ProtocolException {
    Object value = config.getOrDefault(key, fallback);
    double number = value instanceof Number ? ((Number) value).doubleValue() : Double.NaN;
    if (!Double.isFinite(number) || number < 0) {
      throw new ProtocolException(key + " must be a finite number from 0 on, but is " + value);
    }
    return number;
  }

  /** Gives a batch's means by name. */
  private interface Measure<B> {
    Map<String, Double> of(B batch) throws ProtocolException;
  }
}
