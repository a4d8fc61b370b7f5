// Trains the model of ../export_xor.py and saves its weights: xor_cpp xor.pt2 weights.safetensors

#include <cstdint>
#include <cstdio>
#include <penlight.hpp>

int main(int count, char** arguments) try {
  if (count != 3) {
    std::fprintf(stderr, "usage: %s MODEL.pt2 WEIGHTS.safetensors\n", arguments[0]);
    return 2;
  }
  const float points[] = {0, 0, 0, 1, 1, 0, 1, 1};
  const int64_t classes[] = {0, 1, 1, 0};
  const penlight::Tensor x(points, {4, 2});
  const penlight::Tensor labels(classes, {4});

  auto module =
      penlight::TrainingModule::load(arguments[1], {.loss = penlight::Loss::cross_entropy});
  penlight::Adam optimizer(module.named_parameters(), {.lr = 0.05});
  for (int step = 0; step <= 300; ++step) {
    const penlight::Tensors outputs = module.step(optimizer, {x, labels});
    if (step % 100 == 0) std::printf("step %d: loss %.5f\n", step, outputs[0].item());
  }
  module.save_weights(arguments[2]);
} catch (const penlight::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
