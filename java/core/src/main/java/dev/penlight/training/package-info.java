/**
 * Trains PyTorch models: {@link dev.penlight.training.TrainingModule}, with the optimisers and
 * schedules of {@code torch.optim}. {@link dev.penlight} says what is thrown.
 */
package dev.penlight.training;
