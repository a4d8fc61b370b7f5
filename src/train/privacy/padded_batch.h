// The inputs of a private step. A Poisson sample has any size, so it is padded to one of a few.
#pragma once

#include <array>
#include <vector>

#include "formats/program.h"
#include "runtime/tensor_view.h"
#include "train/privacy/secrets.h"

namespace penlight::train {

class PaddedBatch {
 public:
  /// Settles the shapes, and reads no element. Throws unless each input has the examples along its
  /// first axis, and the model takes so many. `noise` is the count of normal numbers.
  void shape(runtime::Inputs given, std::span<const formats::Input> expected,
             double expected_batch_size, int64_t noise);
  /// For the same inputs. Copies of the first example are the padding, so it is as valid as that.
  void fill(runtime::Inputs given, ThreadPool& pool);

  /// The padded inputs; a float32 for each example, 0 if it only pads; and the noise's random bits.
  runtime::Inputs inputs() const { return views_; }
  int64_t given_count() const { return given_count_; }

  /// Those bits alone, newly drawn.
  runtime::TensorView draw_bits(int64_t noise, ThreadPool& pool);

  size_t byte_size() const;

 private:
  runtime::TensorView shape_bits(int64_t noise);

  int64_t given_count_ = 0;
  std::vector<Shape> shapes_;
  std::vector<std::vector<std::byte>> copies_;
  std::vector<float> present_;
  std::vector<CipherBlocks> bits_;
  std::array<int64_t, 1> bits_shape_ = {};
  std::vector<runtime::TensorView> views_;
};

}  // namespace penlight::train
