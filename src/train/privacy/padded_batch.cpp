#include "train/privacy/padded_batch.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "runtime/inputs.h"

namespace penlight::train {
namespace {

int64_t count_examples(runtime::Inputs given, std::span<const formats::Input> expected) {
  runtime::check_input_count(expected, given.size());
  require(!given.empty(), kInvalid, "a private step needs examples, but the model has no inputs");
  for (size_t i = 0; i < given.size(); ++i) {
    const std::vector<formats::Dimension>& own = expected[i].dimensions;
    require(!own.empty() && own[0].symbol.empty() == expected[0].dimensions[0].symbol.empty() &&
                !given[i].shape.empty() && given[i].shape[0] == given[0].shape[0],
            kInvalid, "the input '", expected[i].name, "' has shape ", given[i].shape,
            "; in a private step, the first axis of every input must be the batch's");
  }
  return given[0].shape[0];
}

int64_t padded_count(int64_t count, const formats::Dimension& batch, double expected_count) {
  const int64_t most = batch.symbol.empty() ? batch.size : batch.maximum;
  require(std::max<int64_t>(count, 2) <= most, kInvalid, "the export takes batches of at most ",
          most, ", and this private step needs ", std::max<int64_t>(count, 2),
          "; export the model with a dynamic batch size, since Poisson samples vary");
  if (batch.symbol.empty()) return most;
  // The sizes spread by about the root of their mean, so some six multiples cover them.
  const auto unit = static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(std::max(std::sqrt(expected_count), 2.0))));
  return std::min(round_up(std::max({count, batch.minimum, int64_t{1}}), unit), most);
}

}  // namespace

void PaddedBatch::shape(runtime::Inputs given, std::span<const formats::Input> expected,
                        double expected_batch_size, int64_t noise) {
  given_count_ = count_examples(given, expected);
  const int64_t count = padded_count(given_count_, expected[0].dimensions[0], expected_batch_size);
  shapes_.resize(given.size());
  copies_.resize(given.size());
  views_.assign(given.begin(), given.end());
  for (size_t i = 0; i < given.size(); ++i) {
    shapes_[i].assign(given[i].shape.begin(), given[i].shape.end());
    shapes_[i][0] = count;
    views_[i].shape = shapes_[i];
    if (count == given_count_) continue;
    copies_[i].resize(byte_count(given[i].dtype, shapes_[i]));
    views_[i].data = copies_[i].data();
  }
  present_.assign(static_cast<size_t>(count), 0);
  std::fill_n(present_.begin(), given_count_, 1.0F);
  views_.push_back({present_.data(), DType::float32, std::span(shapes_[0]).first(1), {}});
  views_.push_back(shape_bits(noise));
}

void PaddedBatch::fill(runtime::Inputs given, ThreadPool& pool) {
  fill_secretly(bits_, pool);
  if (given_count_ == 0 || given_count_ == std::ssize(present_)) return;
  for (size_t i = 0; i < given.size(); ++i) {
    std::vector<std::byte>& copy = copies_[i];
    const size_t row = copy.size() / present_.size();
    const size_t filled = row * static_cast<size_t>(given_count_);
    if (row == 0) continue;
    require(given[i].data != nullptr, kInvalid, "input ", i, " has no data");
    std::memcpy(copy.data(), given[i].data, filled);
    for (size_t at = filled; at < copy.size(); at += row) std::memcpy(&copy[at], copy.data(), row);
  }
}

runtime::TensorView PaddedBatch::shape_bits(int64_t noise) {
  constexpr int64_t kWords = std::tuple_size_v<CipherBlocks>;
  bits_.resize(static_cast<size_t>(ceil_div(noise, kWords)));
  bits_shape_ = {std::ssize(bits_) * kWords};
  return {bits_.data(), DType::int32, bits_shape_, {}};
}

runtime::TensorView PaddedBatch::draw_bits(int64_t noise, ThreadPool& pool) {
  const runtime::TensorView bits = shape_bits(noise);
  fill_secretly(bits_, pool);
  return bits;
}

size_t PaddedBatch::byte_size() const {
  size_t bytes = bits_.capacity() * sizeof(CipherBlocks);
  for (const std::vector<std::byte>& copy : copies_) bytes += copy.capacity();
  return bytes;
}

}  // namespace penlight::train
