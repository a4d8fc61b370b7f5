#include "data/batches.h"

#include <numeric>

#include "data/conversion.h"
#include "data/matching.h"

namespace penlight::cli {
namespace {

size_t channel_count(const Shape& batch) { return batch.size() == 4 ? batch[1] : 1; }

float for_channel(const std::vector<float>& values, size_t channel, float otherwise) {
  return values.empty() ? otherwise : values[values.size() == 1 ? 0 : channel];
}

}  // namespace

Batches::Batches(std::string path, const Table& table, const std::vector<TensorInfo>& inputs,
                 const DataOptions& options)
    : path_(std::move(path)), mean_(options.mean), deviation_(options.deviation) {
  if (inputs.empty() || inputs[0].shape.empty()) {
    fail("the model's first input must have a batch axis for it to take data");
  }
  reading(path_, [&] {
    const std::vector<Column> columns = match_columns(table, inputs);
    for (size_t i = 0; i < inputs.size(); ++i) {
      add_feed(columns[i], inputs[i], is_batched(inputs[i], inputs[0]));
    }
    if (samples_ == 0) fail("there are no samples");
  });
  Column& first = feeds_[0].column;
  const bool takes_floats = feeds_[0].dtype == DType::float32;
  // To weights that were trained on pixels, an array of bytes is pixels too.
  first.pixels |= takes_floats && first.encoding == kByte && !options.recorded.mean.empty();
  const bool normalizes = first.pixels && takes_floats;
  if (normalizes && mean_.empty()) mean_ = options.recorded.mean;
  if (normalizes && deviation_.empty()) deviation_ = options.recorded.deviation;
  for (const size_t count : {mean_.size(), deviation_.size()}) {
    const size_t channels = channel_count(feeds_[0].shape);
    if (count > 0 && !normalizes) {
      throw UsageError("--mean and --std apply only to images and IDX pixels, taken as float32");
    }
    if (count > 1 && count != channels) {
      throw UsageError(text("--mean and --std take one value or ", channels, ", not ", count));
    }
  }
}

void Batches::add_feed(Column column, const TensorInfo& input, bool batched) {
  Shape shape = column.shape;
  if (batched) {
    shape = sample_shape(column, input);
    if (element_count(shape) == 0) fail("'", column.name, "' has empty samples");
    shape.insert(shape.begin(), 0);
    if (feeds_.empty()) samples_ = column.shape[0];
    if (column.shape[0] != samples_) {
      fail("'", column.name, "' has ", column.shape[0], " samples, but '", feeds_[0].column.name,
           "' has ", samples_);
    }
  }
  feeds_.push_back({std::move(column), input.dtype, std::move(shape), batched, {}});
}

const std::vector<Tensor>& Batches::gather(std::span<const int64_t> indices) {
  tensors_.clear();
  for (Feed& feed : feeds_) {
    if (feed.batched) {
      feed.shape[0] = std::ssize(indices);
      tensors_.push_back(fill(feed, indices));
    } else {
      tensors_.push_back(fill(feed, index_range(0, feed.shape.empty() ? 1 : feed.shape[0])));
    }
  }
  return tensors_;
}

Tensor Batches::fill(Feed& feed, std::span<const int64_t> indices) const {
  const size_t count = indices.empty() ? 0 : element_count(feed.shape) / indices.size();
  const size_t stride = count * dtype_size(feed.dtype);
  feed.buffer.resize(stride * indices.size());
  for (size_t i = 0; i < indices.size(); ++i) {
    const char* from = feed.column.sample(indices[i]);
    void* to = feed.buffer.data() + i * stride;
    try {
      convert(from, feed.column.encoding, count, feed.dtype, to);
    } catch (const std::runtime_error& error) {
      fail(path_, ": sample ", indices[i], " of '", feed.column.name, "': ", error.what());
    }
    if (feed.column.pixels && feed.dtype != DType::uint8) {
      normalize(feed, {static_cast<float*>(to), count});
    }
  }
  return {feed.buffer.data(), feed.dtype, feed.shape};
}

void Batches::normalize(const Feed& feed, std::span<float> pixels) const {
  if (feed.dtype != DType::float32) {
    fail("pixels can be given as float32 or uint8, but the model takes ", dtype_name(feed.dtype));
  }
  const size_t channels = channel_count(feed.shape);
  const size_t area = pixels.size() / channels;
  for (size_t channel = 0; channel < channels; ++channel) {
    scale_pixels(pixels.subspan(channel * area, area), for_channel(mean_, channel, 0),
                 for_channel(deviation_, channel, 1));
  }
}

void Batches::check_labels(int64_t classes, int64_t ignored) {
  Feed& feed = feeds_.back();
  if (!feed.batched || feed.dtype != DType::int64) return;
  feed.shape[0] = 1;
  for (int64_t sample = 0; sample < samples_; ++sample) {
    for (const int64_t label : fill(feed, {&sample, 1}).elements<int64_t>()) {
      if ((label >= 0 && label < classes) || label == ignored) continue;
      fail(path_, ": sample ", sample, " has the label ", label, ", but the model's ", classes,
           " classes are 0 to ", classes - 1);
    }
  }
}

std::vector<int64_t> index_range(int64_t first, int64_t count) {
  std::vector<int64_t> indices(count);
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}

std::vector<int64_t> shuffled_indices(int64_t count, uint64_t seed, int64_t epoch) {
  std::vector<int64_t> indices = index_range(0, count);
  uint64_t state = next_random(seed) + epoch;
  state = next_random(state);
  for (int64_t i = count - 1; i > 0; --i)
    std::swap(indices[i], indices[next_random(state) % (i + 1)]);
  return indices;
}

uint64_t next_random(uint64_t& state) {
  uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

}  // namespace penlight::cli
