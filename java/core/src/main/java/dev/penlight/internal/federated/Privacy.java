package dev.penlight.internal.federated;

import static dev.penlight.internal.federated.ClientOptions.require;

import java.util.Collection;
import java.util.Random;

/** Clips an update, and adds noise to it. */
public final class Privacy {
  private final double maxNorm;
  private final double deviation;

  public Privacy(double maxNorm, double noiseMultiplier) {
    require(maxNorm > 0 && Double.isFinite(maxNorm), "the norm must be positive", maxNorm);
    require(
        noiseMultiplier >= 0 && Double.isFinite(noiseMultiplier),
        "the noise must not be negative",
        noiseMultiplier);
    this.maxNorm = maxNorm;
    deviation = maxNorm * noiseMultiplier;
  }

  /** u * min(1, maxNorm / |u|) + N(0, deviation^2), where |u| is the L2 norm of all tensors. */
  public void clipAndAddNoise(Collection<float[]> update, Random random) {
    double squares = 0;
    for (float[] change : update) {
      for (double element : change) {
        squares += element * element;
      }
    }
    double scale = Math.min(1, maxNorm / Math.sqrt(squares));
    for (float[] change : update) {
      for (int i = 0; i < change.length; i++) {
        change[i] = (float) (change[i] * scale + deviation * random.nextGaussian());
      }
    }
  }
}
