package dev.penlight.training;

import dev.penlight.Tensor;
import java.util.Map;

/** torch.optim.Adagrad: divides by the root of all squared gradients. Its default rate is 0.01. */
public final class Adagrad extends Optimizer {
  private static final int ALGORITHM = 4;

  private Adagrad(Builder group) {
    super(ALGORITHM, group);
  }

  /** Takes all or some of {@link TrainingModule#namedParameters()}. */
  public static Adagrad create(Map<String, Tensor> namedParameters, double learningRate) {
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

    /** The rate at step t is divided by 1 + (t - 1) times this; by default, 0. */
    public Builder learningRateDecay(double decay) {
      return set("lr_decay", decay);
    }

    /** What the sums of squares start at; by default, 0. */
    public Builder initialAccumulatorValue(double value) {
      return set("initial_accumulator_value", value);
    }

    /** By default, 1e-10. */
    public Builder eps(double eps) {
      return set("eps", eps);
    }

    /** An optimiser with this as its first group. */
    public Adagrad build() {
      return new Adagrad(this);
    }
  }
}
