package dev.penlight.training;

/** Scales the rate by a factor that moves in a straight line, over {@code totalIters} steps. */
public final class LinearLR extends LRScheduler {
  private static final int CURVE = 1;

  public LinearLR(Optimizer optimizer, double startFactor, double endFactor, long totalIters) {
    this(optimizer, startFactor, endFactor, totalIters, 0);
  }

  public LinearLR(
      Optimizer optimizer,
      double startFactor,
      double endFactor,
      long totalIters,
      long warmupSteps) {
    super(optimizer, CURVE, totalIters, warmupSteps, 0, startFactor, endFactor, 0);
  }
}
