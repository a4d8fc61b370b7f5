/**
 * Runs PyTorch models from .pt2 and .pte files. Start with {@link dev.penlight.Module}, or with
 * {@link dev.penlight.training.TrainingModule} to train.
 *
 * <p>Only modules need closing. Any object but a builder may be used from any thread. A call that
 * throws changes no weight and no optimiser state. It throws
 *
 * <ul>
 *   <li>{@link IllegalArgumentException} for a wrong input or option;
 *   <li>{@link NullPointerException} for a null, unless the method says that it takes one;
 *   <li>{@link IllegalStateException} if the module is closed, or has no gradients;
 *   <li>{@link java.util.concurrent.CancellationException} after {@link
 *       dev.penlight.Module#cancel};
 *   <li>{@link dev.penlight.PenlightException} for anything else.
 * </ul>
 */
package dev.penlight;
