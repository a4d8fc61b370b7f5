// A table as batches of a model's inputs.
#pragma once

#include "data/column.h"
#include "data/options.h"
#include "penlight.hpp"

namespace penlight::cli {

class Batches {
 public:
  /// `path` is for messages.
  Batches(std::string path, const Table& table, const std::vector<TensorInfo>& inputs,
          const DataOptions& options);

  int64_t samples() const { return samples_; }
  const std::string& path() const { return path_; }

  /// These samples, as the model's inputs. Valid until the next call.
  const std::vector<Tensor>& gather(std::span<const int64_t> indices);

  /// Fails unless each value of the last input, an int64, is a class or PyTorch's ignore_index.
  void check_labels(int64_t classes, int64_t ignored);

 private:
  struct Feed {
    Column column;
    DType dtype;
    /// With the size of the latest batch; or the whole shape, for an input that has no batch.
    Shape shape;
    bool batched = false;
    std::vector<char> buffer;
  };

  void add_feed(Column column, const TensorInfo& input, bool batched);
  Tensor fill(Feed& feed, std::span<const int64_t> indices) const;
  void normalize(const Feed& feed, std::span<float> pixels) const;

  std::string path_;
  std::vector<float> mean_;
  std::vector<float> deviation_;
  std::vector<Feed> feeds_;
  std::vector<Tensor> tensors_;
  int64_t samples_ = 0;
};

/// `count` indices from `first`.
std::vector<int64_t> index_range(int64_t first, int64_t count);

/// The order of an epoch's samples. It is the same on every machine.
std::vector<int64_t> shuffled_indices(int64_t count, uint64_t seed, int64_t epoch);

/// SplitMix64: the next of a sequence of random numbers.
uint64_t next_random(uint64_t& state);

}  // namespace penlight::cli
