package dev.penlight.flare;

import dev.penlight.EValue;
import dev.penlight.Source;
import dev.penlight.Tensor;
import dev.penlight.internal.federated.Cancellation;
import dev.penlight.internal.federated.Privacy;
import dev.penlight.training.Optimizer;
import dev.penlight.training.SGD;
import dev.penlight.training.TrainingModule;
import java.nio.ByteBuffer;
import java.security.SecureRandom;
import java.util.Map;
import java.util.function.Function;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;

/** Turns a task's model into an update. */
final class Trainer {
  private final Function<Map<String, Tensor>, Optimizer> optimizer;
  private final int threads;
  private final long memoryBudget;
  private final Privacy privacy;
  private final Cancellation cancellation;

  Trainer(FlareClient.Builder options, Cancellation cancellation) {
    optimizer = options.optimizer;
    threads = options.threads;
    memoryBudget = options.memoryBudget;
    privacy = options.privacy;
    this.cancellation = cancellation;
  }

  /** The job's device_training_params, which FLARE sends as the arguments of a component. */
  static JSONObject settingsOf(JSONObject job) {
    JSONObject data = job.optJSONObject("job_data");
    JSONObject config = data != null ? data.optJSONObject("config") : null;
    JSONArray components = config != null ? config.optJSONArray("components") : null;
    for (int i = 0; components != null && i < components.length(); i++) {
      JSONObject component = components.getJSONObject(i);
      if (component.optString("type").startsWith("Trainer.") && component.has("args")) {
        return component.getJSONObject("args");
      }
    }
    return new JSONObject();
  }

  Update train(byte[] model, JSONObject settings, Iterable<EValue[]> batches) {
    try (TrainingModule module =
        TrainingModule.builder(Source.buffer(ByteBuffer.wrap(model)))
            .threads(threads)
            .memoryBudget(memoryBudget)
            .seed(new SecureRandom().nextLong())
            .build()) {
      cancellation.abortWith(module::cancel);
      Map<String, Tensor> parameters = module.namedParameters();
      Update update = new Update(parameters);
      Optimizer chosen =
          optimizer != null ? optimizer.apply(parameters) : sgd(parameters, settings);
      int epochs = (int) number(settings, "epoch", 1);
      if (epochs < 1) {
        throw new JSONException("the job's epoch is " + epochs);
      }
      for (int epoch = 0; epoch < epochs; epoch++) {
        trainEpoch(module, chosen, batches);
      }
      update.measure();
      if (privacy != null) {
        update.clipAndAddNoise(privacy, new SecureRandom());
      }
      return update;
    }
  }

  private void trainEpoch(TrainingModule module, Optimizer chosen, Iterable<EValue[]> batches) {
    boolean empty = true;
    for (EValue[] batch : batches) {
      cancellation.check();
      module.step(chosen, batch);
      empty = false;
    }
    if (empty) {
      throw new IllegalArgumentException("there are no batches to train on");
    }
  }

  /** With the defaults of FLARE's own simulated devices. */
  private static SGD sgd(Map<String, Tensor> parameters, JSONObject settings) {
    return SGD.create(
        parameters,
        number(settings, "lr", number(settings, "learning_rate", 0.1)),
        number(settings, "momentum", 0),
        number(settings, "dampening", 0),
        number(settings, "weight_decay", 0),
        !settings.isNull("nesterov") && settings.getBoolean("nesterov"));
  }

  /** Unlike optDouble, it does not pass over a value of another type. */
  private static double number(JSONObject settings, String key, double fallback) {
    return settings.isNull(key) ? fallback : settings.getDouble(key);
  }
}
