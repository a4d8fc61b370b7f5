package dev.penlight.training;

import dev.penlight.internal.Handle;
import dev.penlight.internal.TrainingNative;
import java.util.Arrays;

/**
 * Sets its optimiser's rates, starting from those that its groups have now. As in PyTorch, each
 * step goes on from the rates that it finds, so a rate set by hand holds, and several schedules
 * chain. Checkpoints save them with the optimiser.
 *
 * <p>For n {@code warmupSteps}, the rate first rises through 1/n, 2/n, ... n/n of the curve's first
 * rate.
 */
public abstract class LRScheduler {
  private final Handle optimizer;
  private final long number;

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
    number =
        TrainingNative.addSchedule(
            this.optimizer, curve, period, warmupSteps, gamma, startFactor, endFactor, etaMin);
  }

  /** Moves to the next rates. Call it after each step or each epoch, as in PyTorch. */
  public final void step() {
    TrainingNative.stepSchedule(optimizer, number);
  }

  /** The rates that this schedule last set, by group. */
  public final double[] getLastLearningRates() {
    return lastRates(optimizer, number);
  }

  static double[] lastRates(Handle optimizer, long number) {
    double[] rates = new double[TrainingNative.groupCount(optimizer)];
    return Arrays.copyOf(rates, TrainingNative.lastRates(optimizer, number, rates));
  }
}
