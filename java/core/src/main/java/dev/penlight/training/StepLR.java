package dev.penlight.training;

/** Multiplies the rate by {@code gamma} after every {@code stepSize} steps. */
public final class StepLR extends LRScheduler {
  private static final int CURVE = 0;

  public StepLR(Optimizer optimizer, long stepSize, double gamma) {
    this(optimizer, stepSize, gamma, 0);
  }

  public StepLR(Optimizer optimizer, long stepSize, double gamma, long warmupSteps) {
    super(optimizer, CURVE, stepSize, warmupSteps, gamma, 0, 0, 0);
  }
}
