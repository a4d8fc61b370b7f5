package dev.penlight;

/** The native memory that a module needs for one kind of call, in bytes. */
public final class Memory {
  private final long[] bytes;

  Memory(long[] bytes) {
    this.bytes = bytes;
  }

  /** Frozen weights that stay in the model's file. They are not a part of the total. */
  public long getMapped() {
    return bytes[0];
  }

  /** Weights that the module holds itself, and its packed copies. */
  public long getWeights() {
    return bytes[1];
  }

  /** Gradients that are kept after the call. */
  public long getGradients() {
    return bytes[2];
  }

  /** The optimiser's state, such as momentum. */
  public long getOptimizer() {
    return bytes[3];
  }

  /** Intermediate results and outputs. */
  public long getActivations() {
    return bytes[4];
  }

  /** What counts against a memory budget. */
  public long getTotal() {
    return bytes[5];
  }

  @Override
  public String toString() {
    return "Memory(total="
        + getTotal()
        + ", weights="
        + getWeights()
        + ", gradients="
        + getGradients()
        + ", optimizer="
        + getOptimizer()
        + ", activations="
        + getActivations()
        + ", mapped="
        + getMapped()
        + ")";
  }
}
