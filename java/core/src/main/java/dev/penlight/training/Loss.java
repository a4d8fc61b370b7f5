package dev.penlight.training;

/**
 * A mean loss of torch.nn.functional. The model's first output is the prediction, and the target is
 * passed as the last input.
 */
public enum Loss {
  // In the order of penlight_loss.

  /** Of logits and INT64 class numbers. */
  CROSS_ENTROPY,
  /** Of log-probabilities and INT64 class numbers. */
  NLL,
  /** The squared difference. */
  MSE,
  /** The absolute difference. */
  L1,
  /** Binary cross-entropy, of logits and FLOAT targets. */
  BCE_WITH_LOGITS
}
