package dev.penlight.training;

import dev.penlight.internal.Handle;
import dev.penlight.internal.TrainingNative;

/**
 * Sets its optimiser's rates, starting from those that its groups have now. An optimiser has one
 * schedule at most, and checkpoints save it with the optimiser.
 *
 * <p>For n {@code warmupSteps}, the rate first rises through 1/n, 2/n, ... n/n of the curve's first
 * rate.
 */
public abstract class LRScheduler {
  private final Handle optimizer;

  /** The fields of penlight_schedule. */
  LRScheduler(
      Optimizer optimizer,
      int curve,
      long period,
      long warmupSteps,
      double gamma,
      double startFactor,
      double endFactor,
      double etaMin) {
    this.optimizer = optimizer.handle;
    TrainingNative.setSchedule(
        this.optimizer, curve, period, warmupSteps, gamma, startFactor, endFactor, etaMin);
  }

  /** Moves to the next rates. Call it after each step or each epoch, as in PyTorch. */
  public final void step() {
    TrainingNative.advanceSchedule(optimizer);
  }
}
