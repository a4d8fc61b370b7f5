/* Trains the model of ../export_xor.py and saves its weights: xor_c xor.pt2 weights.safetensors */

#include <penlight.h>
#include <stdio.h>
#include <stdlib.h>

static void check(penlight_status status) {
  if (status == PENLIGHT_OK) return;
  fprintf(stderr, "%s\n", penlight_last_error());
  exit(1);
}

int main(int count, char** arguments) {
  if (count != 3) {
    fprintf(stderr, "usage: %s MODEL.pt2 WEIGHTS.safetensors\n", arguments[0]);
    return 2;
  }
  const float points[] = {0, 0, 0, 1, 1, 0, 1, 1};
  const int64_t classes[] = {0, 1, 1, 0};
  const int64_t shape[] = {4, 2};
  const penlight_tensor batch[] = {
      {.data = points, .dtype = PENLIGHT_FLOAT32, .rank = 2, .shape = shape},
      {.data = classes, .dtype = PENLIGHT_INT64, .rank = 1, .shape = shape}};

  const penlight_source file = {.size = sizeof file, .path = arguments[1]};
  penlight_model* model;
  check(penlight_model_load(&file, NULL, 0, &model));

  const penlight_training_options training = {.size = sizeof training,
                                              .loss = PENLIGHT_LOSS_CROSS_ENTROPY};
  penlight_module* module;
  check(penlight_training_module_create(model, NULL, &training, &module));

  penlight_settings settings = PENLIGHT_ADAM_DEFAULTS;
  settings.lr = 0.05;
  penlight_optimizer* optimizer;
  check(penlight_optimizer_create(module, PENLIGHT_ADAM, &optimizer));
  check(penlight_optimizer_add_group(optimizer, NULL, 0, &settings));

  for (int step = 0; step <= 300; ++step) {
    penlight_tensors* outputs;
    check(penlight_module_step(module, optimizer, batch, 2, &outputs));
    const float* loss = penlight_tensors_items(outputs)[0].data;
    if (step % 100 == 0) printf("step %d: loss %.5f\n", step, *loss);
    penlight_tensors_release(outputs);
  }
  check(penlight_module_save_weights(module, arguments[2], false));

  penlight_optimizer_release(optimizer);
  penlight_module_release(module);
  penlight_model_release(model);
  return 0;
}
