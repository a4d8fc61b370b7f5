// From strings and conversations to the model's inputs, and their loss.
//
// A batch runs in *parts*, each a few examples of one padded length. So memory does not grow with
// the batch, a short example is not padded to a long one, and only a few plans are ever compiled.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "language/language_model.h"

namespace penlight::language {

/// The label of a token that does not count, as in transformers.
inline constexpr int64_t kIgnoredLabel = -100;

struct Example {
  std::vector<int64_t> ids;
  /// For each token, its id if it counts for the loss, and otherwise kIgnoredLabel.
  std::vector<int64_t> labels;
  int64_t counted = 0;
};

/// All but the first token of a string count, and the assistant's of a conversation. Throws
/// `invalid_argument` if none does, or if the example is longer than the context.
Example make_example(const LanguageModel& model, const Conversation& conversation);

struct Part {
  /// Examples and tokens.
  std::array<int64_t, 2> shape = {};
  std::vector<int64_t> ids;
  std::vector<int64_t> labels;
  /// The whole batch's tokens that count. The model divides by it, so the parts' losses add up.
  float counted = 0;

  std::array<runtime::TensorView, 3> inputs() const {
    return {{{ids.data(), DType::int64, shape},
             {labels.data(), DType::int64, shape},
             {&counted, DType::float32, {}}}};
  }
};

std::vector<Part> make_parts(const LanguageModel& model, std::span<const Conversation> batch);

/// A part for each example, whose loss is the mean over its own tokens.
std::vector<Part> make_lone_parts(const LanguageModel& model, std::span<const Conversation> batch);

/// Where a run of a part puts its loss.
class PartLoss {
 public:
  /// Throws `invalid_file` unless the executable gives one float32 number.
  runtime::Outputs outputs_of(const runtime::Executable& executable) const;
  double value() const { return output_.tensor.elements<float>()[0]; }

 private:
  core::NamedTensor output_ = {"loss", core::Tensor::zeros(DType::float32, {})};
};

/// The mean over the batch's tokens that count, in eval mode.
double evaluate(LanguageModel& model, std::span<const Conversation> batch);

}  // namespace penlight::language
