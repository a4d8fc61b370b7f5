// Where a run stands in its data, as its checkpoints hold it.
#pragma once

#include "penlight.hpp"

namespace penlight::cli {

struct Position {
  /// Whole epochs done.
  int64_t epoch = 0;
  /// Batches done of the next one. When that is all of them, it is yet to be tested and logged.
  int64_t batch = 0;
  int64_t step = 0;
  /// Over the samples of the latest epoch.
  double loss_sum = 0;
  int64_t samples = 0;
  /// With --patience: the epoch whose weights are in --out, from 1, and its test loss.
  int64_t best_epoch = 0;
  double best_loss = 0;

  void start_epoch() {
    loss_sum = 0;
    samples = 0;
  }
  double mean_loss() const { return loss_sum / static_cast<double>(samples); }
};

/// The value of a setting that was not given, or that a checkpoint's release did not have.
inline constexpr const char* kNotGiven = "(the default)";

/// `settings` are those that must not change in a run, by the names that messages give them.
Extras to_extras(const Position& position, Extras settings);

/// Fails unless the checkpoint was saved with the same `settings`.
Position from_extras(const Extras& extras, const Extras& settings);

}  // namespace penlight::cli
