import dev.penlight.flower.FlowerClient;
import dev.penlight.training.AdamW;
import dev.penlight.training.LanguageModel;
import dev.penlight.training.Message;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * Takes a SuperLink's URL, a model, and a file with a question and its answer on each line. Writes
 * all the weights into the current folder, before the run and after it.
 */
public final class FederateFacts {
  public static void main(String[] arguments) throws IOException {
    List<List<List<Message>>> batches = new ArrayList<>();
    for (String line : Files.readAllLines(Path.of(arguments[2]))) {
      String[] cells = line.split("\t");
      batches.add(List.of(List.of(Message.user(cells[0]), Message.assistant(cells[1]))));
    }
    try (LanguageModel model = LanguageModel.load(arguments[1])) {
      System.out.println(
          "loss " + batches.stream().mapToDouble(model::loss).sum() / batches.size());
      model.saveWeights("before.safetensors", false);
      int updates =
          FlowerClient.builder(arguments[0], model)
              .allowCleartext(true)
              .optimizer(
                  (parameters, config) -> AdamW.create(parameters, (Double) config.get("lr")))
              .evaluateBatches(batches)
              .build()
              .run(batches);
      model.saveWeights("after.safetensors", false);
      System.out.println("updates " + updates);
    }
  }
}
