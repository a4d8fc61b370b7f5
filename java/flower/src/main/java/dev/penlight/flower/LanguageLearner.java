package dev.penlight.flower;

import dev.penlight.EValue;
import dev.penlight.Tensor;
import dev.penlight.training.LanguageModel;
import dev.penlight.training.Message;
import dev.penlight.training.Optimizer;
import java.net.ProtocolException;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** A language model, whose batch is a list of conversations. */
final class LanguageLearner implements Learner<List<List<Message>>> {
  private final LanguageModel model;

  LanguageLearner(LanguageModel model) {
    this.model = Objects.requireNonNull(model, "the model");
  }

  @Override
  public Map<String, Tensor> changingWeights() {
    return model.stateDict(true);
  }

  @Override
  public void load(Map<String, Tensor> weights) {
    model.loadStateDict(weights, false);
  }

  @Override
  public Map<String, Tensor> namedParameters() {
    return model.namedParameters();
  }

  @Override
  public long sizeOf(List<List<Message>> batch) {
    return batch.size();
  }

  @Override
  public double step(Optimizer optimizer, List<List<Message>> batch) {
    return model.step(optimizer, batch);
  }

  @Override
  public double proximalStep(
      Optimizer optimizer, List<List<Message>> batch, Map<String, Tensor> anchors, double mu)
      throws ProtocolException {
    throw new ProtocolException("a LanguageModel cannot train with FedProx; set proximal-mu to 0");
  }

  @Override
  public EValue[] evaluate(List<List<Message>> batch) {
    return new EValue[] {EValue.from(model.loss(batch))};
  }

  @Override
  public void cancel() {
    model.cancel();
  }
}
