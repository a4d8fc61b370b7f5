// The native methods of dev.penlight.internal.TrainingNative.

#include "conversions.h"

namespace penlight::jni {
namespace {

penlight_optimizer* optimizer_of(Call& call, jobject handle) {
  return static_cast<penlight_optimizer*>(call.pointer(handle));
}

std::span<const float> floats_of(Call& call, jfloatArray array) {
  const jsize count = call.env()->GetArrayLength(array);
  auto* floats = call.allocate<float>(static_cast<size_t>(count));
  call.env()->GetFloatArrayRegion(array, 0, count, floats);
  return {floats, static_cast<size_t>(count)};
}

jlong create_training_module(Call& call, jobject model, jbyteArray method, jint threads,
                             jlong budget, jlong seed, jint precision, jint loss,
                             jobjectArray trainable_patterns, jobjectArray input_patterns,
                             jboolean allow_non_finite, jobjectArray train_patterns,
                             jobjectArray eval_patterns, jfloatArray weights,
                             jfloatArray positive_weights, jdouble label_smoothing,
                             jboolean has_ignore_index, jlong ignore_index) {
  const penlight_module_options options = {sizeof(options),
                                           call.text(method),
                                           threads,
                                           static_cast<uint64_t>(budget),
                                           static_cast<uint64_t>(seed),
                                           precision};
  const TextList trainable = call.texts(trainable_patterns);
  const TextList inputs = call.texts(input_patterns);
  const TextList train = call.texts(train_patterns);
  const TextList eval = call.texts(eval_patterns);
  const std::span<const float> weight = floats_of(call, weights);
  const std::span<const float> pos_weight = floats_of(call, positive_weights);
  const int64_t ignored = ignore_index;
  const penlight_training_options training = {
      .size = sizeof(training),
      .loss = loss,
      .trainable = trainable.items,
      .trainable_count = trainable.count,
      .input_gradients = inputs.items,
      .input_gradient_count = inputs.count,
      .allow_non_finite = allow_non_finite != 0,
      .train = train.items,
      .train_count = train.count,
      .eval = eval.items,
      .eval_count = eval.count,
      .weight = weight.data(),
      .weight_count = weight.size(),
      .pos_weight = pos_weight.data(),
      .pos_weight_count = pos_weight.size(),
      .label_smoothing = label_smoothing,
      .ignore_index = has_ignore_index != 0 ? &ignored : nullptr};
  penlight_module* module = nullptr;
  call.check(penlight_training_module_create(call.model(model), &options, &training, &module));
  return address_of(module);
}

jobjectArray forward_backward(Call& call, jobject module, jobjectArray list, jboolean accumulate) {
  const TensorList inputs = call.tensors(list);
  call.check(penlight_module_forward_backward(call.module(module), inputs.items, inputs.count,
                                              accumulate, call.result()));
  return call.java_result();
}

jobjectArray step(Call& call, jobject module, jobject optimizer, jobjectArray list) {
  const TensorList inputs = call.tensors(list);
  call.check(penlight_module_step(call.module(module), optimizer_of(call, optimizer), inputs.items,
                                  inputs.count, call.result()));
  return call.java_result();
}

jlongArray prepare_step(Call& call, jobject module, jobject optimizer, jobjectArray list) {
  const TensorList inputs = call.tensors(list);
  penlight_memory memory = {sizeof(memory)};
  call.check(penlight_module_prepare_step(call.module(module), optimizer_of(call, optimizer),
                                          inputs.items, inputs.count, &memory));
  return call.new_memory(memory);
}

jboolean has_gradient(Call& call, jobject module, jbyteArray name) {
  bool present = false;
  call.check(penlight_module_has_gradient(call.module(module), call.text(name), &present));
  return present;
}

jobjectArray read_gradient(Call& call, jobject module, jbyteArray name) {
  call.check(penlight_module_read_gradient(call.module(module), call.text(name), call.result()));
  return call.java_result();
}

jobjectArray input_gradients(Call& call, jobject module) {
  call.check(penlight_module_input_gradients(call.module(module), call.result()));
  return call.java_result();
}

void zero_grad(Call& call, jobject module) {
  call.check(penlight_module_zero_grad(call.module(module)));
}

jdouble clip_grad_norm(Call& call, jobject module, jdouble max_norm) {
  double norm = 0;
  call.check(penlight_module_clip_grad_norm(call.module(module), max_norm, &norm));
  return norm;
}

void save_checkpoint(Call& call, jobject module, jbyteArray path, jobject optimizer,
                     jobjectArray list) {
  const TensorList extras = call.tensors(list);
  call.check(penlight_module_save_checkpoint(call.module(module), call.text(path),
                                             optimizer_of(call, optimizer), extras.items,
                                             extras.count));
}

jobjectArray load_checkpoint(Call& call, jobject module, jobject source, jobject optimizer) {
  call.check(penlight_module_load_checkpoint(call.module(module),
                                             call.source(source, /*lent=*/false),
                                             optimizer_of(call, optimizer), call.result()));
  return call.java_result();
}

jlong create_optimizer(Call& call, jobject module, jint algorithm) {
  penlight_optimizer* optimizer = nullptr;
  call.check(penlight_optimizer_create(call.module(module), algorithm, &optimizer));
  return address_of(optimizer);
}

void release_optimizer(Call&, jlong optimizer) {
  penlight_optimizer_release(at_address<penlight_optimizer>(optimizer));
}

void add_group(Call& call, jobject optimizer, jobjectArray list, jobjectArray setting_names,
               jdoubleArray values) {
  const TextList names = call.texts(list);
  const auto [keys, count] = call.texts(setting_names);
  auto* settings = call.allocate<penlight_setting>(count);
  for (size_t i = 0; i < count; ++i) {
    settings[i].name = keys[i];
    call.env()->GetDoubleArrayRegion(values, static_cast<jsize>(i), 1, &settings[i].value);
  }
  call.check(penlight_optimizer_add_group_with(optimizer_of(call, optimizer), names.items,
                                               names.count, settings, count));
}

jint group_count(Call& call, jobject optimizer) {
  size_t count = 0;
  call.check(penlight_optimizer_group_count(optimizer_of(call, optimizer), &count));
  return static_cast<jint>(count);
}

jdouble learning_rate(Call& call, jobject optimizer, jint group) {
  double lr = 0;
  call.check(penlight_optimizer_get_setting(optimizer_of(call, optimizer), group, "lr", &lr));
  return lr;
}

void set_learning_rate(Call& call, jobject optimizer, jint group, jdouble lr) {
  const penlight_setting rate = {"lr", lr};
  call.check(penlight_optimizer_change_settings(optimizer_of(call, optimizer), group, &rate, 1));
}

void set_max_grad_norm(Call& call, jobject optimizer, jdouble max_norm) {
  call.check(penlight_optimizer_set_max_grad_norm(optimizer_of(call, optimizer), max_norm));
}

void optimizer_step(Call& call, jobject optimizer, jobjectArray list) {
  const TensorList gradients = call.tensors(list);
  call.check(
      penlight_optimizer_step(optimizer_of(call, optimizer), gradients.items, gradients.count));
}

void make_private(Call& call, jobject optimizer, jdouble noise_multiplier, jdouble max_grad_norm,
                  jdouble expected_batch_size, jlong dataset_size) {
  const penlight_privacy privacy = {sizeof(privacy), noise_multiplier, max_grad_norm,
                                    expected_batch_size, dataset_size};
  call.check(penlight_optimizer_make_private(optimizer_of(call, optimizer), &privacy));
}

jobjectArray sample_batch(Call& call, jobject optimizer) {
  call.check(penlight_optimizer_sample_batch(optimizer_of(call, optimizer), call.result()));
  return call.java_result();
}

jdouble epsilon(Call& call, jobject optimizer, jdouble delta) {
  double spent = 0;
  call.check(penlight_optimizer_epsilon(optimizer_of(call, optimizer), delta, &spent));
  return spent;
}

jlong add_plateau(Call& call, jobject optimizer, jdouble factor, jlong patience, jdouble threshold,
                  jlong cooldown, jdouble min_lr, jdouble eps, jboolean maximize,
                  jboolean absolute_threshold) {
  const penlight_plateau plateau = {
      sizeof(plateau),        factor, patience, threshold, cooldown, min_lr, eps, maximize != 0,
      absolute_threshold != 0};
  size_t number = 0;
  call.check(penlight_optimizer_add_plateau(optimizer_of(call, optimizer), &plateau, &number));
  return static_cast<jlong>(number);
}

void report_metric(Call& call, jobject optimizer, jlong number, jdouble metric) {
  call.check(penlight_optimizer_report_metric(optimizer_of(call, optimizer),
                                              static_cast<size_t>(number), metric));
}

jlong add_schedule(Call& call, jobject optimizer, jint curve, jlong period, jlong warmup_steps,
                   jdouble gamma, jdouble start_factor, jdouble end_factor, jdouble eta_min) {
  const penlight_schedule schedule = {sizeof(schedule), curve,      period, warmup_steps, gamma,
                                      start_factor,     end_factor, eta_min};
  size_t number = 0;
  call.check(penlight_optimizer_add_schedule(optimizer_of(call, optimizer), &schedule, &number));
  return static_cast<jlong>(number);
}

void step_schedule(Call& call, jobject optimizer, jlong number) {
  call.check(
      penlight_optimizer_step_schedule(optimizer_of(call, optimizer), static_cast<size_t>(number)));
}

/// Fills the start of the array, and gives the count.
jint last_rates(Call& call, jobject optimizer, jlong number, jdoubleArray array) {
  auto count = static_cast<size_t>(call.env()->GetArrayLength(array));
  auto* rates = call.allocate<double>(count);
  call.check(penlight_optimizer_get_last_lr(optimizer_of(call, optimizer),
                                            static_cast<size_t>(number), rates, &count));
  call.env()->SetDoubleArrayRegion(array, 0, static_cast<jsize>(count), rates);
  return static_cast<jint>(count);
}

}  // namespace

bool register_training(JNIEnv* env) {
  const JNINativeMethod methods[] = {
      native<create_training_module>("createModule",
                                     "(" JAVA_HANDLE JAVA_TEXT "IJJII[" JAVA_TEXT "[" JAVA_TEXT
                                     "Z[" JAVA_TEXT "[" JAVA_TEXT "[F[FDZJ)J"),
      native<forward_backward>("forwardBackward", "(" JAVA_HANDLE JAVA_TENSORS "Z)" JAVA_TENSORS),
      native<step>("step", "(" JAVA_HANDLE JAVA_HANDLE JAVA_TENSORS ")" JAVA_TENSORS),
      native<prepare_step>("prepareStep", "(" JAVA_HANDLE JAVA_HANDLE JAVA_TENSORS ")[J"),
      native<has_gradient>("hasGradient", "(" JAVA_HANDLE JAVA_TEXT ")Z"),
      native<read_gradient>("readGradient", "(" JAVA_HANDLE JAVA_TEXT ")" JAVA_TENSORS),
      native<input_gradients>("inputGradients", "(" JAVA_HANDLE ")" JAVA_TENSORS),
      native<zero_grad>("zeroGrad", "(" JAVA_HANDLE ")V"),
      native<clip_grad_norm>("clipGradNorm", "(" JAVA_HANDLE "D)D"),
      native<save_checkpoint>("saveCheckpoint",
                              "(" JAVA_HANDLE JAVA_TEXT JAVA_HANDLE JAVA_TENSORS ")V"),
      native<load_checkpoint>("loadCheckpoint",
                              "(" JAVA_HANDLE JAVA_SOURCE JAVA_HANDLE ")" JAVA_TENSORS),
      native<create_optimizer>("createOptimizer", "(" JAVA_HANDLE "I)J"),
      native<release_optimizer>("releaseOptimizer", "(J)V"),
      native<add_group>("addGroup", "(" JAVA_HANDLE "[" JAVA_TEXT "[" JAVA_TEXT "[D)V"),
      native<group_count>("groupCount", "(" JAVA_HANDLE ")I"),
      native<learning_rate>("learningRate", "(" JAVA_HANDLE "I)D"),
      native<set_learning_rate>("setLearningRate", "(" JAVA_HANDLE "ID)V"),
      native<set_max_grad_norm>("setMaxGradNorm", "(" JAVA_HANDLE "D)V"),
      native<optimizer_step>("optimizerStep", "(" JAVA_HANDLE JAVA_TENSORS ")V"),
      native<make_private>("makePrivate", "(" JAVA_HANDLE "DDDJ)V"),
      native<sample_batch>("sampleBatch", "(" JAVA_HANDLE ")" JAVA_TENSORS),
      native<epsilon>("epsilon", "(" JAVA_HANDLE "D)D"),
      native<add_plateau>("addPlateau", "(" JAVA_HANDLE "DJDJDDZZ)J"),
      native<report_metric>("reportMetric", "(" JAVA_HANDLE "JD)V"),
      native<add_schedule>("addSchedule", "(" JAVA_HANDLE "IJJDDDD)J"),
      native<step_schedule>("stepSchedule", "(" JAVA_HANDLE "J)V"),
      native<last_rates>("lastRates", "(" JAVA_HANDLE "J[D)I"),
  };
  return register_natives(env, "dev/penlight/internal/TrainingNative", methods);
}

}  // namespace penlight::jni
