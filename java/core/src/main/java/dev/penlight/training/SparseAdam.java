package dev.penlight.training;

import dev.penlight.Tensor;
import java.util.Map;

/**
 * torch.optim.SparseAdam: Adam on only the rows that a batch reads, for embeddings that were
 * exported with {@code sparse=True}. It has no weight decay. Its default rate is 0.001.
 */
public final class SparseAdam extends Optimizer {
  private static final int ALGORITHM = 5;

  private SparseAdam(Builder group) {
    super(ALGORITHM, group);
  }

  /** Takes all or some of {@link TrainingModule#namedParameters()}. */
  public static SparseAdam create(Map<String, Tensor> namedParameters, double learningRate) {
    return builder(namedParameters).learningRate(learningRate).build();
  }

  public static Builder builder(Map<String, Tensor> namedParameters) {
    return new Builder(namedParameters);
  }

  /** Adds further parameters of the same module, with settings of their own. */
  public void addParamGroup(Builder group) {
    add(group);
  }

  /** The parameters and settings of one group. */
  public static final class Builder extends Optimizer.Builder<Builder> {
    private Builder(Map<String, Tensor> namedParameters) {
      super(namedParameters);
    }

    /** The decays of the two moments; by default, 0.9 and 0.999. */
    public Builder betas(double beta1, double beta2) {
      return set("beta1", beta1).set("beta2", beta2);
    }

    /** By default, 1e-8. */
    public Builder eps(double eps) {
      return set("eps", eps);
    }

    /** An optimiser with this as its first group. */
    public SparseAdam build() {
      return new SparseAdam(this);
    }
  }
}
