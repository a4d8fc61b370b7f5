package dev.penlight.flower;

import dev.penlight.DType;
import dev.penlight.Tensor;
import dev.penlight.internal.federated.Privacy;
import java.net.ProtocolException;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Between a model's weights and the arrays that travel, by the rules of the Python client. */
final class Weights {
  static final String REMEDY =
      "The server must start from `get_arrays` of the same model, with the same `trainable`.";

  private static final double MAX_HALF = 65504;

  private Weights() {}

  /** The arrays as tensors that the model can load, in the same order. */
  static Map<String, Tensor> fromServer(Map<String, Array> received, Learner<?> learner)
      throws ProtocolException {
    Map<String, Tensor> own = learner.changingWeights();
    checkNames(received.keySet(), own, learner.namedParameters().keySet());
    Map<String, Tensor> weights = new LinkedHashMap<>();
    for (String name : received.keySet()) {
      weights.put(name, converted(name, received.get(name), own.get(name)));
    }
    return weights;
  }

  /** Floats only, since some strategies scale arrays in place. Counts are exact in float64. */
  static Map<String, Array> forServer(Map<String, Tensor> weights) {
    Map<String, Array> arrays = new LinkedHashMap<>();
    weights.forEach(
        (name, weight) -> {
          Array value = Array.of(weight);
          Array sent = value.type.isFloating() ? value : Array.zeros(Element.DOUBLE, value.shape);
          for (int i = 0; i < value.length(); i++) {
            if (!Double.isFinite(value.get(i))) {
              throw new ArithmeticException("'" + name + "' has an infinite or NaN element");
            }
            sent.set(i, value.get(i));
          }
          arrays.put(name, sent);
        });
    return arrays;
  }

  /**
   * before + the update, clipped and with noise. Integer weights count steps, which would swamp the
   * norm and tell the size of the data, so they stay as before.
   */
  static Map<String, Tensor> withNoise(
      Map<String, Tensor> before, Map<String, Tensor> after, Privacy privacy) {
    Map<String, float[]> update = new LinkedHashMap<>();
    before.forEach(
        (name, weight) -> {
          Array start = Array.of(weight);
          if (start.type.isFloating()) {
            Array end = Array.of(after.get(name));
            float[] change = new float[start.length()];
            for (int i = 0; i < change.length; i++) {
              change[i] = (float) (end.get(i) - start.get(i));
            }
            update.put(name, change);
          }
        });
    privacy.clipAndAddNoise(update.values(), new SecureRandom());
    Map<String, Tensor> result = new LinkedHashMap<>(before);
    update.forEach(
        (name, change) -> {
          Array start = Array.of(before.get(name));
          result.put(name, Tensor.zeros(start.shape, before.get(name).dtype()));
          Array sum = Array.of(result.get(name));
          for (int i = 0; i < change.length; i++) {
            sum.set(i, start.get(i) + change[i]);
          }
        });
    return result;
  }

  /**
   * A tied weight travels once, but the model lists it under each of its names. So a name may be
   * absent if it is no parameter's first, and has the value of one that is present.
   */
  private static void checkNames(
      Set<String> received, Map<String, Tensor> own, Set<String> parameters)
      throws ProtocolException {
    List<String> unknown = new ArrayList<>(received);
    unknown.removeAll(own.keySet());
    List<String> missing = new ArrayList<>(own.keySet());
    missing.removeAll(received);
    missing.removeIf(
        name ->
            !parameters.contains(name)
                && received.stream()
                    .map(own::get)
                    .anyMatch(other -> areEqual(own.get(name), other)));
    if (!missing.isEmpty() || !unknown.isEmpty()) {
      throw new ProtocolException(
          "the arrays are not the weights that training changes; missing: "
              + some(missing)
              + "; frozen or unknown: "
              + some(unknown)
              + ". "
              + REMEDY);
    }
  }

  private static boolean areEqual(Tensor one, Tensor other) {
    return other != null
        && one.dtype() == other.dtype()
        && Arrays.equals(one.shape(), other.shape())
        && Arrays.equals(Array.of(one).bytes, Array.of(other).bytes);
  }

  private static Tensor converted(String name, Array value, Tensor own) throws ProtocolException {
    if (!Arrays.equals(value.shape, own.shape())) {
      throw new ProtocolException(
          "'"
              + name
              + "' has shape "
              + Arrays.toString(value.shape)
              + "; the model takes "
              + Arrays.toString(own.shape())
              + ". "
              + REMEDY);
    }
    // The model itself rounds to 16 bits.
    Tensor tensor =
        Tensor.zeros(value.shape, Array.isNarrow(own.dtype()) ? DType.FLOAT : own.dtype());
    Array result = Array.of(tensor);
    double max = own.dtype() == DType.HALF ? MAX_HALF : result.type.max;
    // Noise or a server's optimiser can make a variance negative, and eval mode takes its root.
    double min = ("." + name).endsWith(".running_var") ? 0 : result.type.min;
    for (int i = 0; i < value.length(); i++) {
      double element = value.get(i);
      if (!Double.isFinite(element) || (result.type.isFloating() && Math.abs(element) > max)) {
        throw new ProtocolException(
            "'" + name + "' has an element that is not a finite " + own.dtype());
      }
      // An average of counts is a fraction, and a server's optimiser may overshoot their range.
      element = result.type.isFloating() ? element : Math.rint(element);
      result.set(i, Math.max(min, Math.min(max, element)));
    }
    return tensor;
  }

  private static String some(List<String> names) {
    int shown = Math.min(3, names.size());
    String more = names.size() > shown ? " and " + (names.size() - shown) + " more" : "";
    return names.isEmpty()
        ? "none"
        : "'" + String.join("', '", names.subList(0, shown)) + "'" + more;
  }
}
