package dev.penlight.training;

import dev.penlight.Conversions;
import dev.penlight.EValue;
import dev.penlight.Memory;
import dev.penlight.Module;
import dev.penlight.PenlightException;
import dev.penlight.Precision;
import dev.penlight.Source;
import dev.penlight.Tensor;
import dev.penlight.internal.Handle;
import dev.penlight.internal.LiveTensor;
import dev.penlight.internal.LoadOptions;
import dev.penlight.internal.Methods;
import dev.penlight.internal.Native;
import dev.penlight.internal.RawTensor;
import dev.penlight.internal.Text;
import dev.penlight.internal.TrainingNative;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/**
 * A module with a backward pass.
 *
 * <pre>{@code
 * try (TrainingModule module = TrainingModule.builder(path).loss(Loss.CROSS_ENTROPY).build()) {
 *   SGD sgd = SGD.builder(module.namedParameters()).learningRate(0.01).momentum(0.9).build();
 *   EValue[] outputs = module.step(sgd, EValue.from(images), EValue.from(labels));
 *   float loss = outputs[0].toTensor().getDataAsFloatArray()[0];
 * }
 * }</pre>
 *
 * <p>Training uses the modes as exported, unless {@link Builder#eval} or {@link Builder#train} says
 * otherwise. {@link #forward} predicts in eval mode with the same weights.
 */
public final class TrainingModule extends Module {
  private final Methods methods;

  private TrainingModule(Methods methods) {
    super(methods);
    this.methods = methods;
  }

  /** Loads a model whose first output is its loss. */
  public static TrainingModule load(String path) {
    return builder(path).build();
  }

  /** With a .ptd or safetensors file that supplies or replaces weights. */
  public static TrainingModule load(String path, String dataPath) {
    return builder(path).data(Source.file(dataPath)).build();
  }

  public static Builder builder(String path) {
    return builder(Source.file(path));
  }

  public static Builder builder(Source model) {
    return new Builder(model, new LoadOptions());
  }

  /**
   * Runs forward, backward and the update as one plan, which is faster and smaller than {@link
   * #forwardBackward} with {@link Optimizer#step()}. No gradients are kept after it.
   *
   * @return the loss, then the model's other outputs
   */
  public EValue[] step(Optimizer optimizer, EValue... inputs) {
    return Conversions.values(
        TrainingNative.step(
            optimizer.moduleIn(methods), optimizer.handle, Conversions.unwrap(inputs)));
  }

  /**
   * Computes the gradients, and keeps them in place of those kept before.
   *
   * @return the loss, then the model's other outputs
   */
  public EValue[] forwardBackward(EValue... inputs) {
    return forwardBackward(methods.main(), inputs, false);
  }

  /** With {@code accumulate}, the gradients are added to those that are kept. */
  public EValue[] forwardBackward(boolean accumulate, EValue... inputs) {
    return forwardBackward(methods.main(), inputs, accumulate);
  }

  /** As {@link #forwardBackward(EValue...)}, for any method. */
  public EValue[] executeForwardBackward(String methodName, EValue... inputs) {
    return forwardBackward(methods.get(methodName), inputs, false);
  }

  /**
   * As {@link #forward}, for any method that shares the main one's weights or can train. To run
   * another, load it as a {@link Module} and give that this module's {@link #stateDict()}.
   */
  @Override
  public EValue[] execute(String methodName, EValue... inputs) {
    try {
      loadMethod(methodName);
    } catch (IllegalArgumentException refusal) {
      if (!Arrays.asList(getMethods()).contains(methodName)) {
        throw refusal;
      }
      throw new IllegalArgumentException(
          String.format(
              "the method '%1$s' cannot train, and would not see the trained weights; load it with"
                  + " Module.builder(path).method(\"%1$s\"), and give it this module's stateDict()",
              methodName),
          refusal);
    }
    return super.execute(methodName, inputs);
  }

  /** Compiles {@link #step} for inputs of these types and shapes, ahead of the first call. */
  public Memory prepareStep(Optimizer optimizer, EValue... inputs) {
    return Conversions.memory(
        TrainingNative.prepareStep(
            optimizer.moduleIn(methods), optimizer.handle, Conversions.unwrap(inputs)));
  }

  /** As {@link #prepareStep}, for {@link #forwardBackward(EValue...)}. */
  public Memory prepareForwardBackward(EValue... inputs) {
    return Conversions.memory(
        TrainingNative.prepareStep(methods.main(), null, Conversions.unwrap(inputs)));
  }

  /** The trainable parameters, live, in PyTorch's order; a tied one once, under its first name. */
  public Map<String, Tensor> namedParameters() {
    return live(methods.main(), false);
  }

  public Map<String, Tensor> namedParameters(String methodName) {
    return live(methods.get(methodName), false);
  }

  /**
   * The gradients that are kept, live: none after {@link #step}, and none for a parameter that the
   * loss does not reach.
   */
  public Map<String, Tensor> namedGradients() {
    return live(methods.main(), true);
  }

  public Map<String, Tensor> namedGradients(String methodName) {
    return live(methods.get(methodName), true);
  }

  /** Copies of the latest call's gradients for the inputs that the builder named. */
  public Map<String, Tensor> inputGradients() {
    return Conversions.byName(TrainingNative.inputGradients(methods.main()));
  }

  /** Forgets the kept gradients. */
  public void zeroGrad() {
    TrainingNative.zeroGrad(methods.main());
  }

  /** Scales the kept gradients down to this joint L2 norm, and gives their norm from before. */
  public double clipGradNorm(double maxNorm) {
    return TrainingNative.clipGradNorm(methods.main(), maxNorm);
  }

  /**
   * Writes, atomically and durably, all that a run needs to go on with the same bits: the weights
   * that change, the random state, the number of threads, and the optimiser's state, settings and
   * schedules.
   *
   * @param optimizer may be null
   */
  public void saveCheckpoint(String path, Optimizer optimizer) {
    saveCheckpoint(path, optimizer, Collections.emptyMap());
  }

  /** With small values of your own, such as the position in the data. */
  public void saveCheckpoint(String path, Optimizer optimizer, Map<String, String> extras) {
    List<RawTensor> tensors = new ArrayList<>();
    for (Map.Entry<String, String> extra : extras.entrySet()) {
      byte[] text = extra.getValue().getBytes(StandardCharsets.UTF_8);
      Tensor tensor = Tensor.fromBlobUnsigned(text, new long[] {text.length});
      tensors.add(Conversions.unwrap(tensor).named(extra.getKey()));
    }
    TrainingNative.saveCheckpoint(
        moduleOf(optimizer),
        Text.encode(path, "the path"),
        handleOf(optimizer),
        tensors.toArray(new RawTensor[0]));
  }

  /**
   * Restores all of a checkpoint or nothing. The module takes the saved number of threads, unless
   * its builder named one.
   *
   * @param optimizer of the same class and groups as the one that was saved; may be null
   * @return the extras
   */
  public Map<String, String> loadCheckpoint(String path, Optimizer optimizer) {
    return loadCheckpoint(Source.file(path), optimizer);
  }

  public Map<String, String> loadCheckpoint(Source source, Optimizer optimizer) {
    Map<String, String> extras = new LinkedHashMap<>();
    for (RawTensor extra :
        TrainingNative.loadCheckpoint(
            moduleOf(optimizer), Conversions.unwrap(source), handleOf(optimizer))) {
      extras.put(Text.decode(extra.name), new String(extra.array, StandardCharsets.UTF_8));
    }
    return extras;
  }

  Handle moduleOf(Optimizer optimizer) {
    return optimizer != null ? optimizer.moduleIn(methods) : methods.main();
  }

  private static Handle handleOf(Optimizer optimizer) {
    return optimizer != null ? optimizer.handle : null;
  }

  private static EValue[] forwardBackward(Handle module, EValue[] inputs, boolean accumulate) {
    return Conversions.values(
        TrainingNative.forwardBackward(module, Conversions.unwrap(inputs), accumulate));
  }

  private static Map<String, Tensor> live(Handle module, boolean gradients) {
    Map<String, Tensor> tensors = new LinkedHashMap<>();
    for (RawTensor parameter : Native.describe(module, Native.TRAINABLE_PARAMETERS)) {
      if (!gradients || TrainingNative.hasGradient(module, parameter.name)) {
        LiveTensor tensor = new LiveTensor(module, parameter, gradients);
        tensors.put(Text.decode(parameter.name), Conversions.wrap(tensor));
      }
    }
    return tensors;
  }

  /** The options of a training module. */
  public static final class Builder extends Module.Builder {
    private final LoadOptions options;
    private int loss;
    private byte[][] trainable;
    private byte[][] inputGradients;
    private byte[][] train;
    private byte[][] eval;
    private boolean allowNonFinite;
    private float[] weight = {};
    private float[] posWeight = {};
    private double labelSmoothing;
    private Long ignoreIndex;

    private Builder(Source model, LoadOptions options) {
      super(model, options);
      this.options = options;
    }

    /** A loss of the model's first output. By default, that output is the loss itself. */
    public Builder loss(Loss loss) {
      this.loss = 1 + loss.ordinal();
      return this;
    }

    /** The loss's weight for each class, as in torch.nn.functional. */
    public Builder weight(float... weight) {
      this.weight = weight.clone();
      return this;
    }

    /** For BCE_WITH_LOGITS, the weight of positive targets: one, or one for each output. */
    public Builder posWeight(float... posWeight) {
      this.posWeight = posWeight.clone();
      return this;
    }

    /** For CROSS_ENTROPY, from 0 to 1. */
    public Builder labelSmoothing(double labelSmoothing) {
      this.labelSmoothing = labelSmoothing;
      return this;
    }

    /** The label that does not count; by default, -100. */
    public Builder ignoreIndex(long ignoreIndex) {
      this.ignoreIndex = ignoreIndex;
      return this;
    }

    /**
     * Glob patterns for the parameters to train, such as "classifier.*"; each must match one. With
     * no pattern, none is trained. By default, as exported.
     */
    public Builder trainable(String... patterns) {
      trainable = Text.encode(patterns, "a pattern");
      return this;
    }

    /** Glob patterns for the inputs whose gradients are wanted. */
    public Builder inputGradients(String... patterns) {
      inputGradients = Text.encode(patterns, "a pattern");
      return this;
    }

    /**
     * Glob patterns for the paths of the modules that train as after PyTorch's {@code eval()}, such
     * as "features": their dropouts are off and their running statistics stand still. Each pattern
     * must match a module, and takes in all that lies within it.
     */
    public Builder eval(String... patterns) {
      eval = Text.encode(patterns, "a pattern");
      return this;
    }

    /**
     * As {@link #eval}, for {@code train()}. Where the two meet, the pattern that lies within the
     * other wins.
     */
    public Builder train(String... patterns) {
      train = Text.encode(patterns, "a pattern");
      return this;
    }

    /** Lets an infinite or NaN loss or gradient reach the weights, in place of throwing. */
    public Builder allowNonFinite(boolean allow) {
      allowNonFinite = allow;
      return this;
    }

    @Override
    public Builder data(Source weights) {
      super.data(weights);
      return this;
    }

    @Override
    public Builder method(String name) {
      super.method(name);
      return this;
    }

    @Override
    public Builder threads(int count) {
      super.threads(count);
      return this;
    }

    @Override
    public Builder memoryBudget(long bytes) {
      super.memoryBudget(bytes);
      return this;
    }

    @Override
    public Builder seed(long seed) {
      super.seed(seed);
      return this;
    }

    @Override
    public Builder precision(Precision precision) {
      super.precision(precision);
      return this;
    }

    @Override
    public TrainingModule build() {
      return build(model -> {});
    }

    /** {@code check} sees the model before a module is made of it. */
    TrainingModule build(Consumer<Handle> check) {
      if (!Native.hasTraining()) {
        throw new PenlightException(
            PenlightException.Reason.UNSUPPORTED,
            "this libpenlight cannot train: build it with PENLIGHT_TRAINING=ON");
      }
      return new TrainingModule(new Methods(options, factory(check)));
    }

    /** Takes copies, since methods are made lazily and the builder may change meanwhile. */
    private Methods.Factory factory(Consumer<Handle> check) {
      int loss = this.loss;
      byte[][] trainable = this.trainable;
      byte[][] inputs = inputGradients;
      boolean nonFinite = allowNonFinite;
      byte[][] train = this.train;
      byte[][] eval = this.eval;
      float[] weight = this.weight;
      float[] posWeight = this.posWeight;
      double smoothing = labelSmoothing;
      boolean ignores = ignoreIndex != null;
      long ignored = ignores ? ignoreIndex : 0;
      return (model, method, threads, budget, seed, precision) -> {
        check.accept(model);
        return TrainingNative.createModule(
            model, method, threads, budget, seed, precision, loss, trainable, inputs, nonFinite,
            train, eval, weight, posWeight, smoothing, ignores, ignored);
      };
    }
  }
}
