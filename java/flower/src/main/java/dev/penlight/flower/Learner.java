package dev.penlight.flower;

import dev.penlight.EValue;
import dev.penlight.Tensor;
import dev.penlight.training.Optimizer;
import java.net.ProtocolException;
import java.util.Map;

/** What a round needs of a model whose batches are of type B. */
interface Learner<B> {
  /** Copies of the trainable parameters and of the buffers that training writes. */
  Map<String, Tensor> changingWeights();

  /** Sets all of these, or none. */
  void load(Map<String, Tensor> weights);

  Map<String, Tensor> namedParameters();

  /** The number of examples. */
  long sizeOf(B batch);

  /** Gives the loss. */
  double step(Optimizer optimizer, B batch);

  /** The same, with mu / 2 * |weight - anchor|^2 added to the loss that is minimised: FedProx. */
  double proximalStep(Optimizer optimizer, B batch, Map<String, Tensor> anchors, double mu)
      throws ProtocolException;

  /** Gives the loss, then any other outputs. */
  EValue[] evaluate(B batch);

  void cancel();
}
