package dev.penlight.training;

import dev.penlight.internal.Handle;
import dev.penlight.internal.TrainingNative;

/** Lowers its optimiser's rates when a metric stops improving. Checkpoints save it too. */
public final class ReduceLROnPlateau {
  private final Handle optimizer;
  private final long number;

  private ReduceLROnPlateau(Builder b) {
    optimizer = b.optimizer.handle;
    number =
        TrainingNative.addPlateau(
            optimizer,
            b.factor,
            b.patience,
            b.threshold,
            b.cooldown,
            b.minLearningRate,
            b.eps,
            b.maximize,
            b.absoluteThreshold);
  }

  public static Builder builder(Optimizer optimizer) {
    return new Builder(optimizer);
  }

  /** Takes the latest value of the metric, such as an epoch's loss on held-out data. */
  public void step(double metric) {
    TrainingNative.reportMetric(optimizer, number, metric);
  }

  /** The rates after this schedule's last step, by group. */
  public double[] getLastLearningRates() {
    return LRScheduler.lastRates(optimizer, number);
  }

  /** The settings, which start at PyTorch's defaults. */
  public static final class Builder {
    private final Optimizer optimizer;
    private double factor = 0.1;
    private long patience = 10;
    private double threshold = 1e-4;
    private long cooldown;
    private double minLearningRate;
    private double eps = 1e-8;
    private boolean maximize;
    private boolean absoluteThreshold;

    private Builder(Optimizer optimizer) {
      this.optimizer = optimizer;
    }

    /** What the rates are multiplied by when they fall; by default, 0.1. */
    public Builder factor(double factor) {
      this.factor = factor;
      return this;
    }

    /** The steps in a row that may bring no improvement before they fall; by default, 10. */
    public Builder patience(long patience) {
      this.patience = patience;
      return this;
    }

    /** The least improvement that counts, as a share of the best value; by default, 1e-4. */
    public Builder threshold(double threshold) {
      this.threshold = threshold;
      return this;
    }

    /** The steps after a fall that do not count. */
    public Builder cooldown(long cooldown) {
      this.cooldown = cooldown;
      return this;
    }

    /** The rates fall no further than this. */
    public Builder minLearningRate(double minLearningRate) {
      this.minLearningRate = minLearningRate;
      return this;
    }

    /** A smaller fall is not made; by default, 1e-8. */
    public Builder eps(double eps) {
      this.eps = eps;
      return this;
    }

    /** Whether a higher metric is better. */
    public Builder maximize(boolean maximize) {
      this.maximize = maximize;
      return this;
    }

    /** Makes the threshold a difference. */
    public Builder absoluteThreshold(boolean absoluteThreshold) {
      this.absoluteThreshold = absoluteThreshold;
      return this;
    }

    public ReduceLROnPlateau build() {
      return new ReduceLROnPlateau(this);
    }
  }
}
