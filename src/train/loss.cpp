#include "train/loss.h"

#include <algorithm>

#include "aten/losses.h"
#include "graph/sources.h"
#include "graph/views.h"
#include "train/settings.h"

namespace penlight::train {
namespace {

using formats::Dimension;
using formats::Input;
using graph::Value;

bool takes_labels(Loss loss) { return loss == Loss::cross_entropy || loss == Loss::nll; }

/// As in PyTorch, classes follow the batch.
ptrdiff_t class_axis(size_t rank) { return rank > 1 ? 1 : 0; }

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

graph::Type target_type(Loss loss, Value prediction, Value target) {
  const bool probabilities = loss == Loss::cross_entropy && is_floating(target.dtype()) &&
                             target.rank() == prediction.rank();
  Shape shape = prediction.shape();
  if (!takes_labels(loss) || probabilities) return {DType::float32, shape};
  shape.erase(shape.begin() + class_axis(shape.size()));
  return {DType::int64, shape};
}

void check_options(const LossOptions& options) {
  const Loss loss = options.kind;
  const auto check_use = [](bool is_given, bool applies, const char* option, const char* losses) {
    require(!is_given || applies, kInvalid, option, " is an option only of the loss ", losses);
  };
  const bool is_binary = loss == Loss::bce_with_logits;
  check_use(options.weight.size() > 0, takes_labels(loss) || is_binary, "weight",
            "cross_entropy, nll or bce_with_logits");
  check_use(options.pos_weight.size() > 0, is_binary, "pos_weight", "bce_with_logits");
  check_use(options.label_smoothing != 0, loss == Loss::cross_entropy, "label_smoothing",
            "cross_entropy");
  check_use(options.ignore_index.has_value(), takes_labels(loss), "ignore_index",
            "cross_entropy or nll");
  require(options.label_smoothing >= 0 && options.label_smoothing <= 1, kInvalid,
          "label_smoothing is ", options.label_smoothing, "; it must be from 0 to 1");
  for (const float weight : options.weight.elements<float>())
    check_not_negative("a weight", weight);
  for (const float weight : options.pos_weight.elements<float>()) {
    check_not_negative("a pos_weight", weight);
  }
}

/// A binary loss has its classes along the last axis, and one weight may stand for them all.
void check_weight_counts(const LossOptions& options, const Shape& prediction) {
  const bool is_binary = options.kind == Loss::bce_with_logits;
  const int64_t classes = prediction.empty() ? 1
                          : is_binary        ? prediction.back()
                                             : prediction[class_axis(prediction.size())];
  for (const int64_t count : {options.weight.size(), options.pos_weight.size()}) {
    require(count == 0 || count == classes || (is_binary && count == 1), kInvalid, "the loss got ",
            count, " weights, but a prediction of shape ", prediction, " has ", classes,
            " classes; give one for each");
  }
}

}  // namespace

runtime::Signature with_loss(runtime::Signature signature, const LossOptions& options) {
  check_options(options);
  const Loss loss = options.kind;
  require(!signature.outputs.empty(), kInvalid, "the model has no output to train on");
  const Input first = signature.outputs[0];
  require(is_floating(first.dtype), kInvalid, "the model's first output is ",
          dtype_name(first.dtype), "; training needs a floating-point one");
  require(std::ranges::count(first.dimensions, runtime::kCounted, &Dimension::symbol) == 0,
          ErrorCode::unsupported,
          "the shape of the model's first output depends on data; compute the loss in the model");
  Shape shape;
  for (const Dimension& dimension : first.dimensions) shape.push_back(dimension.size);
  check_weight_counts(options, shape);
  if (loss == Loss::none) {
    require(element_count(shape) == 1, kInvalid, "the model's first output has shape ", shape,
            ", so it is not a loss; name one to put behind it, such as cross_entropy or mse");
    return signature;
  }

  Input target{"target", DType::float32, first.dimensions};
  while (std::ranges::count(signature.inputs, target.name, &Input::name) > 0) target.name += "_";
  if (takes_labels(loss)) {
    require(!first.dimensions.empty(), kInvalid,
            "the model's first output is one number, not a score for each class; if it is the "
            "loss, name no other");
    target.dtype = DType::int64;
    target.dimensions.erase(target.dimensions.begin() + class_axis(first.dimensions.size()));
  }
  signature.inputs.push_back(target);
  signature.outputs.insert(signature.outputs.begin(), {"loss", DType::float32});
  return signature;
}

Value apply_loss(const LossOptions& options, Value prediction, Value target) {
  const Loss loss = options.kind;
  const auto [dtype, shape] = target_type(loss, prediction, target);
  require(target.dtype() == dtype, kInvalid, "the target is ", dtype_name(target.dtype()),
          "; the loss takes ", dtype_name(dtype));
  // PyTorch would broadcast a target of [n] against predictions of [n, 1], which nobody means.
  require(without_ones(target.shape()) == without_ones(shape), kInvalid, "the target has shape ",
          target.shape(), "; for predictions of shape ", prediction.shape(), " the loss takes ",
          shape);
  target = reshape(target, shape);
  check_weight_counts(options, prediction.shape());
  const auto value_of = [&](const core::Tensor& weights) {
    if (weights.size() == 0) return Value();
    const Value all = graph::constant(prediction.graph(), weights);
    return prediction.rank() == 0 ? reshape(all, {}) : all;
  };
  const Value weight = value_of(options.weight);
  const int64_t ignored = options.ignore_index.value_or(-100);
  switch (loss) {
    case Loss::cross_entropy:
      require(!is_floating(dtype) || ignored < 0, kInvalid,
              "ignore_index needs a target of class numbers, not of probabilities");
      return aten::cross_entropy_loss(prediction, target, weight, ignored, options.label_smoothing);
    case Loss::nll:
      return aten::nll_loss(prediction, target, weight, ignored);
    case Loss::mse:
      return aten::mse_loss(prediction, target);
    case Loss::l1:
      return aten::l1_loss(prediction, target);
    default:
      return aten::bce_with_logits_loss(prediction, target, weight, value_of(options.pos_weight));
  }
}

}  // namespace penlight::train
