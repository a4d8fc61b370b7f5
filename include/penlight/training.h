/* The training half of the C API, which an inference-only library lacks. Include penlight.h. */
#ifndef PENLIGHT_TRAINING_H_
#define PENLIGHT_TRAINING_H_

#include "../penlight.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Training modules: every penlight_module function takes them too ---- */

/* With a loss, the model's first output is the prediction and the target is the last input. */
typedef int32_t penlight_loss;
enum {
  PENLIGHT_LOSS_NONE, /* the model's first output is the loss */
  PENLIGHT_LOSS_CROSS_ENTROPY,
  PENLIGHT_LOSS_NLL,
  PENLIGHT_LOSS_MSE,
  PENLIGHT_LOSS_L1,
  PENLIGHT_LOSS_BCE_WITH_LOGITS
};

typedef struct penlight_training_options {
  size_t size;
  penlight_loss loss;
  /* Glob patterns (*, ?, [a-z]) for the parameters to train; each must match one. NULL: as
   * exported. Not NULL, with a count of 0: none. */
  const char* const* trainable;
  size_t trainable_count;
  /* Glob patterns for the inputs whose gradients are wanted. */
  const char* const* input_gradients;
  size_t input_gradient_count;
  uint64_t seed; /* unless 0, it overrides that of the module's options */
  /* Lets an infinite or NaN loss or gradient through, in place of PENLIGHT_NOT_FINITE. */
  bool allow_non_finite;
  uint8_t padding[7]; /* ignored */
  /* Glob patterns for the paths of PyTorch's modules, to train as after train() or eval() on them;
   * each must match one. Where the two lists meet, the pattern that lies within the other wins.
   * The other modules stay as exported. A mode that the file cannot give is PENLIGHT_UNSUPPORTED.
   */
  const char* const* train;
  size_t train_count;
  const char* const* eval;
  size_t eval_count;
  /* The loss's options, as in torch.nn.functional. A loss refuses those that it lacks. */
  const float* weight; /* one for each class: cross_entropy, nll, bce_with_logits */
  size_t weight_count;
  const float* pos_weight; /* one, or one for each position of the last axis: bce_with_logits */
  size_t pos_weight_count;
  double label_smoothing;      /* cross_entropy */
  const int64_t* ignore_index; /* cross_entropy, nll; NULL stands for -100 */
} penlight_training_options;

PENLIGHT_API penlight_status penlight_training_module_create(
    penlight_model* model, const penlight_module_options* options,
    const penlight_training_options* training, penlight_module** module);

/* Gives the loss, then the model's other outputs, and keeps the gradients: added to those already
 * kept if `accumulate`, and otherwise in their place. After a failure, gradients that were to be
 * added to are as before, and those that were to be replaced may be gone. `outputs` may be NULL. */
PENLIGHT_API penlight_status penlight_module_forward_backward(penlight_module* module,
                                                              const penlight_tensor* inputs,
                                                              size_t count, bool accumulate,
                                                              penlight_tensors** outputs);

/* False before penlight_module_forward_backward, after penlight_module_step, and for a parameter
 * that the loss does not reach. */
PENLIGHT_API penlight_status penlight_module_has_gradient(penlight_module* module, const char* name,
                                                          bool* present);
/* A list of one: a copy of that parameter's gradient. */
PENLIGHT_API penlight_status penlight_module_read_gradient(penlight_module* module,
                                                           const char* name,
                                                           penlight_tensors** tensors);
/* Copies of the latest training call's gradients for the inputs that the options named. */
PENLIGHT_API penlight_status penlight_module_input_gradients(penlight_module* module,
                                                             penlight_tensors** tensors);
/* Forgets the kept gradients. */
PENLIGHT_API penlight_status penlight_module_zero_grad(penlight_module* module);
/* torch.nn.utils.clip_grad_norm_ on the kept gradients. `norm`, which may be NULL, gets their L2
 * norm from before. */
PENLIGHT_API penlight_status penlight_module_clip_grad_norm(penlight_module* module,
                                                            double max_norm, double* norm);

/* ---- Optimisers, with the arithmetic of torch.optim ---- */

typedef struct penlight_optimizer penlight_optimizer;

typedef int32_t penlight_algorithm;
enum {
  PENLIGHT_SGD,     /* lr, momentum, dampening, weight_decay, nesterov, maximize */
  PENLIGHT_ADAM,    /* lr, beta1, beta2, eps, weight_decay, amsgrad, maximize */
  PENLIGHT_ADAMW,   /* as Adam */
  PENLIGHT_RMSPROP, /* lr, alpha, eps, weight_decay, momentum, centered, maximize */
  PENLIGHT_ADAGRAD, /* lr, lr_decay, weight_decay, initial_accumulator_value, eps, maximize */
  /* lr, beta1, beta2, eps, maximize; only for embeddings with sparse=True */
  PENLIGHT_SPARSE_ADAM,
};

/* One setting of a parameter group, by one of the names above. A flag is 0 or 1. */
typedef struct penlight_setting {
  const char* name;
  double value;
} penlight_setting;

/* The commonest settings at once. Zero means zero here: start from one of the macros. A field that
 * the algorithm lacks is ignored, and reads as 0; a setting that has no field is left as it is. */
typedef struct penlight_settings {
  size_t size;
  double lr;
  double weight_decay;
  double momentum; /* SGD */
  double dampening;
  double beta1; /* Adam and AdamW */
  double beta2;
  double eps;
  bool nesterov; /* SGD */
  bool amsgrad;  /* Adam and AdamW */
  bool maximize;
} penlight_settings;

/* clang-format off */
#define PENLIGHT_SGD_DEFAULTS   {sizeof(penlight_settings), 1e-3, 0,    0, 0, 0,   0,     0,    0, 0, 0}
#define PENLIGHT_ADAM_DEFAULTS  {sizeof(penlight_settings), 1e-3, 0,    0, 0, 0.9, 0.999, 1e-8, 0, 0, 0}
#define PENLIGHT_ADAMW_DEFAULTS {sizeof(penlight_settings), 1e-3, 1e-2, 0, 0, 0.9, 0.999, 1e-8, 0, 0, 0}
/* clang-format on */

/* An optimiser with no parameters yet. */
PENLIGHT_API penlight_status penlight_optimizer_create(penlight_module* module,
                                                       penlight_algorithm algorithm,
                                                       penlight_optimizer** optimizer);
PENLIGHT_API void penlight_optimizer_retain(penlight_optimizer* optimizer);
PENLIGHT_API void penlight_optimizer_release(penlight_optimizer* optimizer);

/* `names` are trainable parameters that are in no other group; NULL stands for all such. */
PENLIGHT_API penlight_status penlight_optimizer_add_group(penlight_optimizer* optimizer,
                                                          const char* const* names, size_t count,
                                                          const penlight_settings* settings);
/* The same with settings by name. Those that are left out have PyTorch's defaults. */
PENLIGHT_API penlight_status penlight_optimizer_add_group_with(penlight_optimizer* optimizer,
                                                               const char* const* names,
                                                               size_t count,
                                                               const penlight_setting* settings,
                                                               size_t setting_count);
PENLIGHT_API penlight_status penlight_optimizer_group_count(penlight_optimizer* optimizer,
                                                            size_t* count);
/* Groups are numbered from 0. A change of `lr` compiles nothing anew. */
PENLIGHT_API penlight_status penlight_optimizer_get_settings(penlight_optimizer* optimizer,
                                                             size_t group,
                                                             penlight_settings* settings);
PENLIGHT_API penlight_status penlight_optimizer_set_settings(penlight_optimizer* optimizer,
                                                             size_t group,
                                                             const penlight_settings* settings);
PENLIGHT_API penlight_status penlight_optimizer_get_setting(penlight_optimizer* optimizer,
                                                            size_t group, const char* name,
                                                            double* value);
/* Changes all of these or none. */
PENLIGHT_API penlight_status penlight_optimizer_change_settings(penlight_optimizer* optimizer,
                                                                size_t group,
                                                                const penlight_setting* settings,
                                                                size_t count);
/* Each later update first scales its gradients down to this joint L2 norm; 0 ends that. */
PENLIGHT_API penlight_status penlight_optimizer_set_max_grad_norm(penlight_optimizer* optimizer,
                                                                  double max_norm);

/* Updates the optimiser's parameters that `gradients` names. A tensor whose `data` is NULL stands
 * for the gradient that the module keeps under that name; a NULL list, for all that it keeps. */
PENLIGHT_API penlight_status penlight_optimizer_step(penlight_optimizer* optimizer,
                                                     const penlight_tensor* gradients,
                                                     size_t count);

/* Forward, backward and update as one plan: faster, and smaller, since it keeps no gradients. It
 * forgets those kept before. `outputs` may be NULL. */
PENLIGHT_API penlight_status penlight_module_step(penlight_module* module,
                                                  penlight_optimizer* optimizer,
                                                  const penlight_tensor* inputs, size_t count,
                                                  penlight_tensors** outputs);

/* As penlight_module_prepare_forward, for penlight_module_step; or, if `optimizer` is NULL, for
 * penlight_module_forward_backward. */
PENLIGHT_API penlight_status penlight_module_prepare_step(penlight_module* module,
                                                          penlight_optimizer* optimizer,
                                                          const penlight_tensor* inputs,
                                                          size_t count, penlight_memory* memory);

/* ---- Private steps (DP-SGD). docs/privacy.md says what they promise ---- */

typedef struct penlight_privacy {
  size_t size;
  double noise_multiplier; /* the noise's deviation, in units of max_grad_norm */
  double max_grad_norm;    /* of each example's gradient, over all the optimiser's parameters */
  double expected_batch_size;
  int64_t dataset_size;
} penlight_privacy;

/* Each later penlight_module_step clips each example's gradient, sums them, adds noise, and divides
 * by the expected batch size. Its batch may be empty. A second call changes the settings, and keeps
 * the count of what was spent. */
PENLIGHT_API penlight_status penlight_optimizer_make_private(penlight_optimizer* optimizer,
                                                             const penlight_privacy* privacy);
/* A list of one int64 vector: the numbers of the examples for the next step. Each is in it with the
 * chance expected_batch_size / dataset_size, as the promise requires. */
PENLIGHT_API penlight_status penlight_optimizer_sample_batch(penlight_optimizer* optimizer,
                                                             penlight_tensors** indices);
/* What the private steps so far have spent. Checkpoints keep the count. */
PENLIGHT_API penlight_status penlight_optimizer_epsilon(penlight_optimizer* optimizer, double delta,
                                                        double* epsilon);

/* ---- Schedules, after torch.optim.lr_scheduler ---- */

/* The rate at position t, from a group's rate r, if nothing else changes it. As in PyTorch, each
 * step goes on from the rate that it finds, which you or another schedule may have set. */
typedef int32_t penlight_curve;
enum {
  PENLIGHT_STEP_LR,   /* r * gamma ^ floor(t / period) */
  PENLIGHT_LINEAR_LR, /* r * (start_factor + (end_factor - start_factor) * min(t / period, 1)) */
  PENLIGHT_COSINE_LR  /* eta_min + (r - eta_min) * (1 + cos(pi * t / period)) / 2 */
};

/* Zero means zero here. */
typedef struct penlight_schedule {
  size_t size;
  penlight_curve curve;
  int64_t period;
  /* Positions before the curve begins, at 1/n, 2/n, ... n/n of its first rate. */
  int64_t warmup_steps;
  double gamma;
  double start_factor;
  double end_factor;
  double eta_min;
} penlight_schedule;

/* Adds a schedule to those that the optimiser has, and sets the rates of its position 0. `number`,
 * which may be NULL, gets what the next two functions know it by: 0 for the first, and so on. */
PENLIGHT_API penlight_status penlight_optimizer_add_schedule(penlight_optimizer* optimizer,
                                                             const penlight_schedule* schedule,
                                                             size_t* number);
/* Sets the rates of its next position: PyTorch's scheduler.step(). */
PENLIGHT_API penlight_status penlight_optimizer_step_schedule(penlight_optimizer* optimizer,
                                                              size_t number);
/* The rates that it last set, one for each group that there was then. `count` gives the room in
 * `rates`, and gets the number written. */
PENLIGHT_API penlight_status penlight_optimizer_get_last_lr(penlight_optimizer* optimizer,
                                                            size_t number, double* rates,
                                                            size_t* count);

/* Replaces all the optimiser's schedules with this one; with NULL, just removes them. */
PENLIGHT_API penlight_status penlight_optimizer_set_schedule(penlight_optimizer* optimizer,
                                                             const penlight_schedule* schedule);
/* Steps all its schedules, in the order in which they were added. */
PENLIGHT_API penlight_status penlight_optimizer_advance_schedule(penlight_optimizer* optimizer);

/* ReduceLROnPlateau. Zero means zero here: start from the macro. */
typedef struct penlight_plateau {
  size_t size;
  double factor;    /* what the rates are multiplied by when they fall */
  int64_t patience; /* the reports in a row that may bring no improvement before they do */
  double threshold; /* the least improvement that counts, as a share of the best value */
  int64_t cooldown; /* the reports after a fall that do not count */
  double min_lr;
  double eps;              /* a smaller fall is not made */
  bool maximize;           /* whether a higher metric is better */
  bool absolute_threshold; /* makes the threshold a difference */
} penlight_plateau;

#define PENLIGHT_PLATEAU_DEFAULTS {sizeof(penlight_plateau), 0.1, 10, 1e-4, 0, 0, 1e-8, 0, 0}

/* As penlight_optimizer_add_schedule, for one that goes by the next function in place of steps. */
PENLIGHT_API penlight_status penlight_optimizer_add_plateau(penlight_optimizer* optimizer,
                                                            const penlight_plateau* plateau,
                                                            size_t* number);
/* PyTorch's scheduler.step(metric). */
PENLIGHT_API penlight_status penlight_optimizer_report_metric(penlight_optimizer* optimizer,
                                                              size_t number, double metric);

/* ---- Checkpoints ---- */

/* Writes, atomically and durably, all that a run needs to go on with the same bits: the weights
 * that change, the random state, the number of threads, and the state, settings and schedules of
 * `optimizer`, which may be NULL. `extras` are named tensors of your own, such as the position in
 * the data. */
PENLIGHT_API penlight_status penlight_module_save_checkpoint(penlight_module* module,
                                                             const char* path,
                                                             penlight_optimizer* optimizer,
                                                             const penlight_tensor* extras,
                                                             size_t extra_count);
/* Restores all of it or nothing. The optimiser needs the algorithm and the groups of the one that
 * was saved; the saved schedules take the place of its own. The module takes the saved number of
 * threads, unless its options named one. `optimizer` and `extras` may be NULL. */
PENLIGHT_API penlight_status penlight_module_load_checkpoint(penlight_module* module,
                                                             const penlight_source* source,
                                                             penlight_optimizer* optimizer,
                                                             penlight_tensors** extras);

#ifdef __cplusplus
}
#endif

#endif /* PENLIGHT_TRAINING_H_ */
