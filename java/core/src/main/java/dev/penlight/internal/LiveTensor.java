package dev.penlight.internal;

/** A parameter or its gradient, where it lives in its module. */
public final class LiveTensor {
  public final Handle module;
  public final boolean isGradient;

  /** Its name, type and shape, with no elements. */
  public final RawTensor description;

  public LiveTensor(Handle module, RawTensor parameter, boolean isGradient) {
    this.module = module;
    this.isGradient = isGradient;
    this.description = new RawTensor(parameter.name, parameter.dtype, parameter.shape, null);
  }

  /** A copy of its present value. */
  public RawTensor read() {
    return isGradient
        ? TrainingNative.readGradient(module, description.name)[0]
        : Native.readWeight(module, description.name)[0];
  }
}
