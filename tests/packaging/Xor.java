import dev.penlight.EValue;
import dev.penlight.Tensor;
import dev.penlight.training.SGD;
import dev.penlight.training.TrainingModule;

/** Trains a joint .pte on XOR, and prints the processor and the last round's largest loss. */
public final class Xor {
  public static void main(String[] arguments) {
    try (TrainingModule module = TrainingModule.load(arguments[0])) {
      SGD sgd = SGD.create(module.namedParameters("forward"), 0.5);
      float largest = 0;
      for (int step = 0; step < 5000; step++) {
        int a = step & 1;
        int b = (step >> 1) & 1;
        EValue x = EValue.from(Tensor.fromBlob(new float[] {a, b}, new long[] {1, 2}));
        EValue label = EValue.from(Tensor.fromBlob(new long[] {a ^ b}, new long[] {1}));
        EValue[] outputs = module.executeForwardBackward("forward", x, label);
        sgd.step(module.namedGradients("forward"));
        float loss = outputs[0].toTensor().getDataAsFloatArray()[0];
        largest = step % 4 == 0 ? loss : Math.max(largest, loss);
      }
      System.out.println(System.getProperty("os.arch") + " " + largest);
    }
  }
}
