package dev.penlight.training;

import dev.penlight.Tensor;
import dev.penlight.internal.Bridge;
import dev.penlight.internal.Handle;
import dev.penlight.internal.LiveTensor;
import dev.penlight.internal.Methods;
import dev.penlight.internal.RawTensor;
import dev.penlight.internal.Text;
import dev.penlight.internal.TrainingNative;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/**
 * Updates the parameters of one module in place, with the arithmetic of torch.optim. It needs no
 * closing: its state is freed with its module, or by the garbage collector.
 */
public abstract class Optimizer {
  final Handle handle;
  private final Handle module;

  /** {@code algorithm} is a penlight_algorithm. */
  Optimizer(int algorithm, Builder<?> group) {
    module = group.parameters.get(0).module;
    long address = TrainingNative.createOptimizer(module, algorithm);
    handle = new Handle(address, TrainingNative::releaseOptimizer, module);
    add(group);
  }

  /** Updates with all the gradients that the module keeps. */
  public final void step() {
    TrainingNative.optimizerStep(handle, null);
  }

  /**
   * Updates the parameters that the map names: with gradients from {@link
   * TrainingModule#namedGradients()}, which are not copied, or with FLOAT tensors of your own.
   */
  public final void step(Map<String, Tensor> namedGradients) {
    List<RawTensor> gradients = new ArrayList<>();
    namedGradients.forEach((name, tensor) -> gradients.add(gradient(name, tensor)));
    TrainingNative.optimizerStep(handle, gradients.toArray(new RawTensor[0]));
  }

  /** The present rate of the first group. */
  public final double getLearningRate() {
    return getLearningRate(0);
  }

  /** Groups are numbered from 0, in the order in which they were added. */
  public final double getLearningRate(int group) {
    return TrainingNative.learningRate(handle, checked(group));
  }

  /** Sets the rate of every group. Nothing is compiled anew. */
  public final void setLearningRate(double learningRate) {
    for (int group = 0; group < TrainingNative.groupCount(handle); group++) {
      setLearningRate(group, learningRate);
    }
  }

  public final void setLearningRate(int group, double learningRate) {
    TrainingNative.setLearningRate(handle, checked(group), learningRate);
  }

  /** Each later update first scales its gradients down to this joint L2 norm; 0 ends that. */
  public final void setMaxGradNorm(double maxNorm) {
    TrainingNative.setMaxGradNorm(handle, maxNorm);
  }

  final void add(Builder<?> group) {
    byte[][] names = new byte[group.parameters.size()][];
    for (int i = 0; i < names.length; i++) {
      LiveTensor parameter = group.parameters.get(i);
      names[i] = parameter.description.name;
      if (parameter.module != module) {
        throw new IllegalArgumentException(
            "'" + Text.decode(names[i]) + "' is a parameter of another module");
      }
    }
    TrainingNative.addGroup(
        handle,
        names,
        group.learningRate,
        group.weightDecay,
        group.momentum,
        group.dampening,
        group.beta1,
        group.beta2,
        group.eps,
        group.nesterov,
        group.amsgrad,
        group.maximize);
  }

  /** The native module of the method that it trains, which must be one of these. */
  final Handle moduleIn(Methods methods) {
    if (!methods.contains(module)) {
      throw new IllegalArgumentException("the optimizer belongs to another module");
    }
    return module;
  }

  private RawTensor gradient(String name, Tensor tensor) {
    LiveTensor live = Bridge.instance.live(tensor);
    if (live != null && !live.isGradient) {
      throw new IllegalArgumentException("'" + name + "' is a parameter, not a gradient");
    }
    boolean kept =
        live != null
            && live.module == module
            && Arrays.equals(live.description.name, Text.encode(name, "a gradient's name"));
    return kept ? live.description : Bridge.instance.unwrap(tensor).named(name);
  }

  private int checked(int group) {
    int count = TrainingNative.groupCount(handle);
    if (group < 0 || group >= count) {
      throw new IllegalArgumentException("there is no group " + group + " among " + count);
    }
    return group;
  }

  /**
   * A group of parameters with its settings, which start at PyTorch's defaults.
   *
   * @param <B> the builder's own class
   */
  public abstract static class Builder<B extends Builder<B>> {
    final List<LiveTensor> parameters = new ArrayList<>();
    double learningRate = 1e-3;
    double weightDecay;
    double momentum;
    double dampening;
    double beta1 = 0.9;
    double beta2 = 0.999;
    double eps = 1e-8;
    boolean nesterov;
    boolean amsgrad;
    boolean maximize;

    Builder(Map<String, Tensor> namedParameters) {
      for (Map.Entry<String, Tensor> entry : namedParameters.entrySet()) {
        LiveTensor live = entry.getValue() != null ? Bridge.instance.live(entry.getValue()) : null;
        if (live == null || live.isGradient) {
          throw new IllegalArgumentException(
              "'" + entry.getKey() + "' is not from a module's namedParameters");
        }
        parameters.add(live);
      }
      if (parameters.isEmpty()) {
        throw new IllegalArgumentException("the optimizer got no parameters");
      }
    }

    /** By default, 0.001. */
    public final B learningRate(double learningRate) {
      this.learningRate = learningRate;
      return self();
    }

    /** By default, 0.01 for AdamW, and otherwise 0. */
    public final B weightDecay(double weightDecay) {
      this.weightDecay = weightDecay;
      return self();
    }

    /** Raises the loss, in place of lowering it. */
    public final B maximize(boolean maximize) {
      this.maximize = maximize;
      return self();
    }

    @SuppressWarnings("unchecked")
    final B self() {
      return (B) this;
    }
  }

  /**
   * The further settings of {@link Adam} and {@link AdamW}.
   *
   * @param <B> the builder's own class
   */
  public abstract static class AdamBuilder<B extends AdamBuilder<B>> extends Builder<B> {
    AdamBuilder(Map<String, Tensor> namedParameters) {
      super(namedParameters);
    }

    /** The decays of the two moments; by default, 0.9 and 0.999. */
    public final B betas(double beta1, double beta2) {
      this.beta1 = beta1;
      this.beta2 = beta2;
      return self();
    }

    /** By default, 1e-8. */
    public final B eps(double eps) {
      this.eps = eps;
      return self();
    }

    /** Divides by the largest second moment so far. */
    public final B amsgrad(boolean amsgrad) {
      this.amsgrad = amsgrad;
      return self();
    }
  }
}
