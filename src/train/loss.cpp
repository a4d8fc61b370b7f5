#include "train/loss.h"

#include <algorithm>

#include "aten/losses.h"
#include "graph/views.h"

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

}  // namespace

runtime::Signature with_loss(runtime::Signature signature, Loss loss) {
  require(!signature.outputs.empty(), kInvalid, "the model has no output to train on");
  const Input first = signature.outputs[0];
  require(is_floating(first.dtype), kInvalid, "the model's first output is ",
          dtype_name(first.dtype), "; training needs a floating-point one");
  require(std::ranges::count(first.dimensions, runtime::kCounted, &Dimension::symbol) == 0,
          ErrorCode::unsupported,
          "the shape of the model's first output depends on data; compute the loss in the model");
  if (loss == Loss::none) {
    Shape shape;
    for (const Dimension& dimension : first.dimensions) shape.push_back(dimension.size);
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

Value apply_loss(Loss loss, Value prediction, Value target) {
  const auto [dtype, shape] = target_type(loss, prediction, target);
  require(target.dtype() == dtype, kInvalid, "the target is ", dtype_name(target.dtype()),
          "; the loss takes ", dtype_name(dtype));
  // PyTorch would broadcast a target of [n] against predictions of [n, 1], which nobody means.
  require(without_ones(target.shape()) == without_ones(shape), kInvalid, "the target has shape ",
          target.shape(), "; for predictions of shape ", prediction.shape(), " the loss takes ",
          shape);
  target = reshape(target, shape);
  switch (loss) {
    case Loss::cross_entropy:
      return aten::cross_entropy_loss(prediction, target);
    case Loss::nll:
      return aten::nll_loss(prediction, target);
    case Loss::mse:
      return aten::mse_loss(prediction, target);
    case Loss::l1:
      return aten::l1_loss(prediction, target);
    default:
      return aten::bce_with_logits_loss(prediction, target);
  }
}

}  // namespace penlight::train
