package dev.penlight.training;

/** Lowers the rate to {@code etaMin} along half a cosine of {@code tMax} steps. */
public final class CosineAnnealingLR extends LRScheduler {
  private static final int CURVE = 2;

  public CosineAnnealingLR(Optimizer optimizer, long tMax, double etaMin) {
    this(optimizer, tMax, etaMin, 0);
  }

  public CosineAnnealingLR(Optimizer optimizer, long tMax, double etaMin, long warmupSteps) {
    super(optimizer, CURVE, tMax, warmupSteps, 0, 0, 0, etaMin);
  }
}
