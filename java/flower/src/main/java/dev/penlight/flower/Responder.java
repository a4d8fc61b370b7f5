package dev.penlight.flower;

import dev.penlight.Tensor;
import java.io.IOException;
import java.net.ProtocolException;
import java.util.Collection;
import java.util.Collections;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;

/**
 * A strategy's records in, and the reply's out. Those of flwr.serverapp.strategy name their arrays.
 * The legacy ones, of flwr.server.strategy, number them, and have fixed names for the records.
 */
final class Responder<B> {
  /** Beside the weights: names, heads and configs. */
  private static final long SPARE_BYTES = 8 << 20;

  private static final long LEGACY_OK = 0;
  private static final long LEGACY_NO_PROPERTIES = 1;

  private final Trainer<B> trainer;

  Responder(Trainer<B> trainer) {
    this.trainer = trainer;
  }

  static boolean isTraining(String type) {
    return type.equals("train") || type.equals("train.default");
  }

  /** Some strategies send float64. */
  long maxMessageBytes() {
    Collection<Tensor> weights = trainer.learner.changingWeights().values();
    return SPARE_BYTES + Double.BYTES * weights.stream().mapToLong(Tensor::numel).sum();
  }

  Records answer(String type, Records request, Map<String, Object> runSettings, Iterable<B> batches)
      throws IOException {
    if (isTraining(type)) {
      Map<String, Object> config = new LinkedHashMap<>(runSettings);
      request.configs.values().forEach(config::putAll);
      return train(request, Collections.unmodifiableMap(config), batches);
    } else if (type.equals("evaluate") || type.equals("evaluate.default")) {
      return evaluate(request);
    } else if (type.equals("get_parameters")) {
      Records reply = legacyReply("getparametersres", LEGACY_OK);
      reply.arrays.put("getparametersres.parameters", numbered(trainer.presentWeights()));
      return reply;
    } else if (type.equals("get_properties")) {
      Records reply = legacyReply("getpropertiesres", LEGACY_NO_PROPERTIES);
      reply.configs.put("getpropertiesres.properties", Collections.emptyMap());
      return reply;
    }
    throw new Declined("this app only trains and evaluates, and has no answer to " + type);
  }

  private Records train(Records request, Map<String, Object> config, Iterable<B> batches)
      throws IOException {
    String key = arraysKey(request);
    if (key.equals("fitins.parameters")) {
      Trainer.Update update = trainer.train(named(request.arrays.get(key)), config, batches);
      Records reply = legacyReply("fitres", update.report);
      reply.arrays.put("fitres.parameters", numbered(update.arrays));
      return reply;
    }
    Trainer.Update update = trainer.train(request.arrays.get(key), config, batches);
    Records reply = reply(update.report);
    reply.arrays.put(key, update.arrays);
    return reply;
  }

  private Records evaluate(Records request) throws IOException {
    String key = arraysKey(request);
    if (key.equals("evaluateins.parameters")) {
      Report report = trainer.evaluate(named(request.arrays.get(key)));
      Records reply = legacyReply("evaluateres", report);
      reply.metrics.put(
          "evaluateres.loss",
          Collections.singletonMap("loss", report.means().get(Trainer.EVAL_LOSS)));
      return reply;
    }
    return reply(trainer.evaluate(request.arrays.get(key)));
  }

  private static String arraysKey(Records request) throws ProtocolException {
    if (request.arrays.size() != 1) {
      throw new ProtocolException(
          "expected a message with one ArrayRecord, but it has " + request.arrays.size());
    }
    return request.arrays.keySet().iterator().next();
  }

  private static Records reply(Report report) {
    Map<String, Object> metrics = report.means();
    metrics.put("num-examples", report.examples());
    Records reply = new Records();
    reply.metrics.put("metrics", metrics);
    return reply;
  }

  private static Records legacyReply(String kind, Report report) {
    Records reply = legacyReply(kind, LEGACY_OK);
    reply.configs.put(kind + ".metrics", report.means());
    reply.metrics.put(
        kind + ".num_examples", Collections.singletonMap("num_examples", report.examples()));
    return reply;
  }

  private static Records legacyReply(String kind, long code) {
    Map<String, Object> status = new LinkedHashMap<>();
    status.put("code", code);
    status.put("message", code == LEGACY_OK ? "Success" : "this app has no properties");
    Records reply = new Records();
    reply.configs.put(kind + ".status", status);
    return reply;
  }

  private Map<String, Array> named(Map<String, Array> numbered) throws ProtocolException {
    Set<String> names = trainer.learner.changingWeights().keySet();
    if (names.size() != numbered.size()) {
      throw new ProtocolException(
          "the server sent "
              + numbered.size()
              + " arrays, but training changes "
              + names.size()
              + " weights. "
              + Weights.REMEDY
              + " Tied weights need a strategy of flwr.serverapp.strategy.");
    }
    Iterator<Array> arrays = numbered.values().iterator();
    Map<String, Array> named = new LinkedHashMap<>();
    names.forEach(name -> named.put(name, arrays.next()));
    return named;
  }

  private static Map<String, Array> numbered(Map<String, Array> named) {
    Map<String, Array> numbered = new LinkedHashMap<>();
    named.values().forEach(array -> numbered.put(Integer.toString(numbered.size()), array));
    return numbered;
  }
}
