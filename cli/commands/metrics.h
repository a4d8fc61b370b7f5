// Loss and accuracy over a data set.
#pragma once

#include "commands/setup.h"
#include "json.h"

namespace penlight::cli {

struct Metrics {
  int64_t samples = 0;
  double loss = 0;
  /// From 0 to 1. Absent unless the model gives scores or classes to compare with the labels.
  std::optional<double> accuracy;

  Json json() const;
  /// As "loss 0.4312, accuracy 84.20%".
  std::string summary() const;
};

/// In eval mode, over the first `samples` samples.
Metrics evaluate(Module& module, Loss loss, const Options& options, Batches& batches,
                 BatchSize batch_size, int64_t samples);

/// The samples of the batch that starts at `first`. A fixed size is made up with the last of them.
std::vector<int64_t> padded_batch(int64_t first, int64_t samples, BatchSize batch_size);

/// The number in a tensor of one element, of any type.
double only_number(const Tensor& tensor);

}  // namespace penlight::cli
