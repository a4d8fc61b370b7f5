package dev.penlight.flare;

import dev.penlight.Tensor;
import dev.penlight.internal.federated.Privacy;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Random;
import org.json.JSONObject;

/** What training added to each parameter. */
final class Update {
  private final Map<String, Tensor> parameters;
  private final Map<String, float[]> values = new LinkedHashMap<>();

  /** Remembers the live parameters' present values. */
  Update(Map<String, Tensor> parameters) {
    this.parameters = parameters;
    parameters.forEach((name, tensor) -> values.put(name, tensor.getDataAsFloatArray()));
  }

  /** Call it once, after training. */
  void measure() {
    values.forEach(
        (name, change) -> {
          float[] now = parameters.get(name).getDataAsFloatArray();
          for (int i = 0; i < change.length; i++) {
            change[i] = now[i] - change[i];
          }
        });
  }

  void clipAndAddNoise(Privacy privacy, Random random) {
    privacy.clipAndAddNoise(values.values(), random);
  }

  /** As text, since a JSONArray would box every number. */
  void appendJson(StringBuilder json) {
    String separator = "";
    json.append('{');
    for (Map.Entry<String, float[]> entry : values.entrySet()) {
      json.append(separator).append(JSONObject.quote(entry.getKey()));
      json.append(":{\"sizes\":").append(Arrays.toString(parameters.get(entry.getKey()).shape()));
      json.append(",\"data\":[");
      float[] change = entry.getValue();
      for (int i = 0; i < change.length; i++) {
        if (!Float.isFinite(change[i])) {
          throw new ArithmeticException("the update of '" + entry.getKey() + "' is not finite");
        }
        json.append(i > 0 ? "," : "").append(change[i]);
      }
      json.append("]}");
      separator = ",";
    }
    json.append('}');
  }
}
