package dev.penlight.training;

import dev.penlight.Tensor;
import java.util.Map;

/** torch.optim.Adam: its weight decay is added to the gradient. */
public final class Adam extends Optimizer {
  private static final int ALGORITHM = 1;

  private Adam(Builder group) {
    super(ALGORITHM, group);
  }

  /** Takes all or some of {@link TrainingModule#namedParameters()}. */
  public static Adam create(Map<String, Tensor> namedParameters, double learningRate) {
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
      this.beta1 = beta1;
      this.beta2 = beta2;
      return this;
    }

    /** By default, 1e-8. */
    public Builder eps(double eps) {
      this.eps = eps;
      return this;
    }

    /** Divides by the largest second moment so far. */
    public Builder amsgrad(boolean amsgrad) {
      this.amsgrad = amsgrad;
      return this;
    }

    /** An optimiser with this as its first group. */
    public Adam build() {
      return new Adam(this);
    }
  }
}
