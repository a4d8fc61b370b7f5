package dev.penlight.training;

import dev.penlight.Conversions;
import dev.penlight.Tensor;
import dev.penlight.internal.Handle;
import dev.penlight.internal.LiveTensor;
import dev.penlight.internal.Methods;
import dev.penlight.internal.RawTensor;
import dev.penlight.internal.Text;
import dev.penlight.internal.TrainingNative;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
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

  /**
   * Makes each later {@link TrainingModule#step} one of DP-SGD. It clips each example's gradient to
   * {@code maxGradNorm}, sums them, adds noise with the deviation {@code noiseMultiplier *
   * maxGradNorm}, and divides by {@code expectedBatchSize}. docs/privacy.md says what that promises.
   */
  public final void makePrivate(
      double noiseMultiplier, double maxGradNorm, double expectedBatchSize, int datasetSize) {
    TrainingNative.makePrivate(
        handle, noiseMultiplier, maxGradNorm, expectedBatchSize, datasetSize);
  }

  /** The numbers of the examples for the next private step: a Poisson sample, perhaps empty. */
  public final int[] sampleBatch() {
    Tensor indices = Conversions.values(TrainingNative.sampleBatch(handle))[0].toTensor();
    return Arrays.stream(indices.getDataAsLongArray()).mapToInt(Math::toIntExact).toArray();
  }

  /** What the private steps so far have spent. Checkpoints keep the count. */
  public final double epsilon(double delta) {
    return TrainingNative.epsilon(handle, delta);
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
        Text.encode(group.settings.keySet().toArray(new String[0]), "a setting's name"),
        group.settings.values().stream().mapToDouble(Double::doubleValue).toArray());
  }

  /** The native module of the method that it trains, which must be one of these. */
  final Handle moduleIn(Methods methods) {
    if (!methods.contains(module)) {
      throw new IllegalArgumentException("the optimizer belongs to another module");
    }
    return module;
  }

  private RawTensor gradient(String name, Tensor tensor) {
    LiveTensor live = Conversions.live(tensor);
    if (live != null && !live.isGradient) {
      throw new IllegalArgumentException("'" + name + "' is a parameter, not a gradient");
    }
    boolean kept =
        live != null
            && live.module == module
            && Arrays.equals(live.description.name, Text.encode(name, "a gradient's name"));
    return kept ? live.description : Conversions.unwrap(tensor).named(name);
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

    /** Those that were set, by their names in penlight/training.h. The library has the defaults. */
    final Map<String, Double> settings = new LinkedHashMap<>();

    Builder(Map<String, Tensor> namedParameters) {
      for (Map.Entry<String, Tensor> entry : namedParameters.entrySet()) {
        LiveTensor live = entry.getValue() != null ? Conversions.live(entry.getValue()) : null;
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

    /** By default, PyTorch's for the optimiser: 0.001 for SGD, Adam and AdamW. */
    public final B learningRate(double learningRate) {
      return set("lr", learningRate);
    }

    /** By default, 0.01 for AdamW, and otherwise 0. */
    public final B weightDecay(double weightDecay) {
      return set("weight_decay", weightDecay);
    }

    /** Raises the loss, in place of lowering it. */
    public final B maximize(boolean maximize) {
      return set("maximize", maximize);
    }

    @SuppressWarnings("unchecked")
    final B set(String name, double value) {
      settings.put(name, value);
      return (B) this;
    }

    final B set(String name, boolean flag) {
      return set(name, flag ? 1 : 0);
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
      return set("beta1", beta1).set("beta2", beta2);
    }

    /** By default, 1e-8. */
    public final B eps(double eps) {
      return set("eps", eps);
    }

    /** Divides by the largest second moment so far. */
    public final B amsgrad(boolean amsgrad) {
      return set("amsgrad", amsgrad);
    }
  }
}
