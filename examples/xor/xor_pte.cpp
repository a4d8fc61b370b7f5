// Trains the program of ExecuTorch's XOR example, unchanged: xor_pte xor.pte [xor.ptd]

#include <cstdint>
#include <cstdio>
#include <penlight.hpp>

using penlight::Tensor;

int main(int count, char** arguments) try {
  if (count != 2 && count != 3) {
    std::fprintf(stderr, "usage: %s MODEL.pte [WEIGHTS.ptd]\n", arguments[0]);
    return 2;
  }
  penlight::TrainingOptions options;
  if (count == 3) options.data_path.emplace_back(arguments[2]);
  auto module = penlight::TrainingModule::load(arguments[1], options);
  penlight::SGD optimizer(module.named_parameters(), {.lr = 0.5});

  // The program holds its loss, and takes one point and its class at a time.
  const float points[4][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};
  const int64_t classes[4] = {0, 1, 1, 0};
  for (int step = 0; step < 5000; ++step) {
    module.step(optimizer, {Tensor(points[step % 4], {1, 2}), Tensor(&classes[step % 4], {1})});
  }

  bool learnt = true;
  for (int i = 0; i < 4; ++i) {
    const double loss =
        module.forward({Tensor(points[i], {1, 2}), Tensor(&classes[i], {1})})[0].item();
    std::printf("%g xor %g: loss %.5f\n", points[i][0], points[i][1], loss);
    learnt &= loss < 0.01;
  }
  return learnt ? 0 : 1;
} catch (const penlight::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
