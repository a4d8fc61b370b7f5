package dev.penlight.internal;

import dev.penlight.EValue;
import dev.penlight.Memory;
import dev.penlight.Source;
import dev.penlight.Tensor;
import java.util.Map;

/** Lends {@code dev.penlight.training} what {@code dev.penlight} keeps package-private. */
public abstract class Bridge {
  /** Set as the class Tensor or Module is initialised, so before any use. */
  public static volatile Bridge instance;

  public abstract RawSource unwrap(Source source);

  /** A live tensor is read. */
  public abstract RawTensor unwrap(Tensor tensor);

  public abstract RawTensor[] unwrap(EValue[] inputs);

  /** Null unless it is a parameter or a gradient of a module. */
  public abstract LiveTensor live(Tensor tensor);

  public abstract Tensor wrap(LiveTensor tensor);

  public abstract EValue[] values(RawTensor[] outputs);

  public abstract Map<String, Tensor> byName(RawTensor[] tensors);

  public abstract Memory memory(long[] bytes);
}
