package dev.penlight;

import dev.penlight.internal.Bridge;
import dev.penlight.internal.LiveTensor;
import dev.penlight.internal.RawSource;
import dev.penlight.internal.RawTensor;
import dev.penlight.internal.Text;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Between the public types and those that native code reads. */
final class Conversions extends Bridge {
  static final Conversions INSTANCE = new Conversions();

  private Conversions() {}

  @Override
  public RawSource unwrap(Source source) {
    return Objects.requireNonNull(source, "the source").raw;
  }

  @Override
  public RawTensor unwrap(Tensor tensor) {
    return Objects.requireNonNull(tensor, "a tensor").read();
  }

  @Override
  public RawTensor[] unwrap(EValue[] inputs) {
    RawTensor[] raw = new RawTensor[Objects.requireNonNull(inputs, "the inputs").length];
    for (int i = 0; i < raw.length; i++) {
      raw[i] = Objects.requireNonNull(inputs[i], "an input").asInput(i).read();
    }
    return raw;
  }

  RawTensor[] unwrap(Map<String, Tensor> tensors) {
    List<RawTensor> raw = new ArrayList<>();
    tensors.forEach((name, tensor) -> raw.add(unwrap(tensor).named(name)));
    return raw.toArray(new RawTensor[0]);
  }

  @Override
  public LiveTensor live(Tensor tensor) {
    return Objects.requireNonNull(tensor, "a tensor").live;
  }

  @Override
  public Tensor wrap(LiveTensor tensor) {
    return new Tensor(tensor);
  }

  @Override
  public EValue[] values(RawTensor[] outputs) {
    EValue[] values = new EValue[outputs.length];
    for (int i = 0; i < values.length; i++) {
      values[i] = EValue.from(new Tensor(outputs[i]));
    }
    return values;
  }

  @Override
  public Map<String, Tensor> byName(RawTensor[] tensors) {
    Map<String, Tensor> named = new LinkedHashMap<>();
    for (RawTensor tensor : tensors) {
      named.put(Text.decode(tensor.name), new Tensor(tensor));
    }
    return named;
  }

  @Override
  public Memory memory(long[] bytes) {
    return new Memory(bytes);
  }
}
