package dev.penlight.internal;

/** The functions of penlight/training.h. They are bound when {@link Native} loads the library. */
public final class TrainingNative {
  private TrainingNative() {}

  public static native long createModule(
      Handle model,
      byte[] method,
      int threads,
      long budget,
      long seed,
      int precision,
      int loss,
      byte[][] trainable,
      byte[][] inputGradients,
      boolean allowNonFinite,
      byte[][] train,
      byte[][] eval,
      float[] weight,
      float[] posWeight,
      double labelSmoothing,
      boolean hasIgnoreIndex,
      long ignoreIndex);

  public static native RawTensor[] forwardBackward(
      Handle module, RawTensor[] inputs, boolean accumulate);

  public static native RawTensor[] step(Handle module, Handle optimizer, RawTensor[] inputs);

  public static native long[] prepareStep(Handle module, Handle optimizer, RawTensor[] inputs);

  public static native boolean hasGradient(Handle module, byte[] name);

  static native RawTensor[] readGradient(Handle module, byte[] name);

  public static native RawTensor[] inputGradients(Handle module);

  public static native void zeroGrad(Handle module);

  public static native double clipGradNorm(Handle module, double maxNorm);

  public static native void saveCheckpoint(
      Handle module, byte[] path, Handle optimizer, RawTensor[] extras);

  public static native RawTensor[] loadCheckpoint(
      Handle module, RawSource source, Handle optimizer);

  public static native long createOptimizer(Handle module, int algorithm);

  public static native void releaseOptimizer(long optimizer);

  /** Takes a value for each setting's name. */
  public static native void addGroup(
      Handle optimizer, byte[][] parameterNames, byte[][] settingNames, double[] values);

  public static native int groupCount(Handle optimizer);

  public static native double learningRate(Handle optimizer, int group);

  public static native void setLearningRate(Handle optimizer, int group, double learningRate);

  public static native void setMaxGradNorm(Handle optimizer, double maxNorm);

  public static native void optimizerStep(Handle optimizer, RawTensor[] gradients);

  public static native void makePrivate(
      Handle optimizer,
      double noiseMultiplier,
      double maxGradNorm,
      double expectedBatchSize,
      long datasetSize);

  public static native RawTensor[] sampleBatch(Handle optimizer);

  public static native double epsilon(Handle optimizer, double delta);

  /** The fields of penlight_plateau. */
  public static native long addPlateau(
      Handle optimizer,
      double factor,
      long patience,
      double threshold,
      long cooldown,
      double minLearningRate,
      double eps,
      boolean maximize,
      boolean absoluteThreshold);

  public static native void reportMetric(Handle optimizer, long number, double metric);

  public static native long addSchedule(
      Handle optimizer,
      int curve,
      long period,
      long warmupSteps,
      double gamma,
      double startFactor,
      double endFactor,
      double etaMin);

  public static native void stepSchedule(Handle optimizer, long number);

  /** Fills the start of the array, and gives the count. */
  public static native int lastRates(Handle optimizer, long number, double[] rates);
}
