// The commands, and the options that they share. Each returns its exit status, or throws.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "data/options.h"

namespace penlight::cli {

/// Zero or empty: not given. main.cpp describes each.
struct Options {
  std::string model;
  std::vector<std::string> weights;
  std::string method = "forward";
  int threads = 0;
  uint64_t memory_budget = 0;
  std::string precision;
  int64_t batch_size = 0;
  bool json = false;

  std::string data;
  std::string eval;
  DataOptions reading;
  bool ignore_record = false;

  std::string loss;
  std::vector<float> class_weights;
  std::vector<float> pos_weight;
  double label_smoothing = 0;
  std::vector<std::string> trainable;
  std::vector<std::string> train_mode;
  std::vector<std::string> eval_mode;
  std::string optimizer;
  /// Those of the optimiser that were given, by the library's names.
  std::map<std::string, double> settings;
  double max_grad_norm = 0;
  /// Present for private steps.
  std::optional<double> noise_multiplier;
  double delta = 1e-5;
  uint64_t seed = 0;

  int64_t epochs = 1;
  std::string schedule = "constant";
  int64_t warmup_steps = 0;
  int64_t plateau_patience = 10;
  int64_t patience = 0;
  std::string checkpoint;
  int64_t checkpoint_every = 0;
  bool resume = false;
  std::string log;
  std::string out;
  bool changing_only = false;

  std::string adapter;
  int64_t context = 0;
  std::optional<std::string> prompt;
  std::optional<std::string> system;
  int64_t max_new_tokens = 0;
  double temperature = 0;
  int64_t top_k = 0;
  double top_p = 1;
  std::vector<std::string> stop;

  bool selection = false;

  double seconds = 1;
  bool forward = false;
  bool profile = false;
  std::string trace;
};

int train(const Options& options);
int eval(const Options& options);
int run(const Options& options);
int chat(const Options& options);
int inspect(const Options& options);
int bench(const Options& options);

}  // namespace penlight::cli
