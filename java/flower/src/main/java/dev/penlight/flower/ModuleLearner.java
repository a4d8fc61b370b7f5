package dev.penlight.flower;

import dev.penlight.EValue;
import dev.penlight.Tensor;
import dev.penlight.training.Optimizer;
import dev.penlight.training.TrainingModule;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;

/** A module, whose batch is its inputs. */
final class ModuleLearner implements Learner<EValue[]> {
  private final TrainingModule module;

  ModuleLearner(TrainingModule module) {
    this.module = Objects.requireNonNull(module, "the module");
  }

  @Override
  public Map<String, Tensor> changingWeights() {
    return module.stateDict(true);
  }

  @Override
  public void load(Map<String, Tensor> weights) {
    module.loadStateDict(weights, false);
  }

  @Override
  public Map<String, Tensor> namedParameters() {
    return module.namedParameters();
  }

  /** The first axis of the first input that has one. */
  @Override
  public long sizeOf(EValue[] batch) {
    for (EValue input : batch) {
      if (input.isTensor() && input.toTensor().shape().length > 0) {
        return input.toTensor().shape()[0];
      }
    }
    return 1;
  }

  @Override
  public double step(Optimizer optimizer, EValue[] batch) {
    return module.step(optimizer, batch)[0].toDouble();
  }

  /** The term adds mu * (weight - anchor) to each gradient. */
  @Override
  public double proximalStep(
      Optimizer optimizer, EValue[] batch, Map<String, Tensor> anchors, double mu) {
    double loss = module.forwardBackward(batch)[0].toDouble();
    Map<String, Tensor> parameters = module.namedParameters();
    Map<String, Tensor> gradients = new LinkedHashMap<>();
    module
        .namedGradients()
        .forEach(
            (name, kept) -> {
              float[] gradient = kept.getDataAsFloatArray();
              float[] weight = parameters.get(name).getDataAsFloatArray();
              Array anchor = Array.of(anchors.get(name));
              for (int i = 0; i < gradient.length; i++) {
                gradient[i] += (float) (mu * (weight[i] - anchor.get(i)));
              }
              gradients.put(name, Tensor.fromBlob(gradient, kept.shape()));
            });
    optimizer.step(gradients);
    return loss;
  }

  @Override
  public EValue[] evaluate(EValue[] batch) {
    if (batch.length != module.getInputNames().size()) {
      throw new IllegalArgumentException(
          "a batch to evaluate needs all of " + module.getInputNames() + ", for the loss");
    }
    return module.forward(batch);
  }

  @Override
  public void cancel() {
    module.cancel();
  }
}
