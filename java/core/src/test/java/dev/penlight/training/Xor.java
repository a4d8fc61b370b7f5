package dev.penlight.training;

import dev.penlight.EValue;
import dev.penlight.Tensor;

/**
 * Learns XOR with only the calls that ExecuTorch has too. It needs no JUnit, so that it also runs
 * by itself on an emulated JVM: its argument is the folder tests/data.
 */
public final class Xor {
  private static final float[][] ROWS = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};
  private static final long[] LABELS = {0, 1, 1, 0};

  private Xor() {}

  /** The largest loss of a row in the last epoch. */
  private static float train(TrainingModule module, double learningRate) {
    SGD sgd = SGD.create(module.namedParameters("forward"), learningRate);
    float worst = 0;
    for (int step = 0; step < 5000; step++) {
      int row = step % ROWS.length;
      Tensor x = Tensor.fromBlob(ROWS[row], new long[] {1, 2});
      Tensor label = Tensor.fromBlob(new long[] {LABELS[row]}, new long[] {1});
      EValue[] out = module.executeForwardBackward("forward", EValue.from(x), EValue.from(label));
      sgd.step(module.namedGradients("forward"));
      float loss = out[0].toTensor().getDataAsFloatArray()[0];
      worst = row == 0 ? loss : Math.max(worst, loss);
    }
    module.close();
    return worst;
  }

  static float fromPte(String data) {
    return train(TrainingModule.load(data + "/formats/executorch/xor.pte"), 0.5);
  }

  static float fromPteAndPtd(String data) {
    String stem = data + "/formats/executorch/xor_ext";
    return train(TrainingModule.load(stem + ".pte", stem + ".ptd"), 0.5);
  }

  /** This net is another one, which oscillates at 0.5 in PyTorch too. */
  static float fromPt2(String data) {
    return train(
        TrainingModule.builder(data + "/api/xor.pt2").loss(Loss.CROSS_ENTROPY).build(), 0.1);
  }

  public static void main(String[] arguments) {
    String data = arguments[0];
    for (float loss : new float[] {fromPte(data), fromPteAndPtd(data), fromPt2(data)}) {
      System.out.println("XOR on " + System.getProperty("os.arch") + ": loss " + loss);
      if (!(loss < 0.01)) {
        throw new AssertionError("the loss is not below 0.01");
      }
    }
  }
}
