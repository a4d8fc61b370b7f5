// Deciding which array feeds which of a model's inputs, and in what shape.
#pragma once

#include "data/column.h"
#include "penlight.hpp"

namespace penlight::cli {

/// One column for each input.
std::vector<Column> match_columns(const Table& table, const std::vector<TensorInfo>& inputs);

/// The shape in which `input` takes `column`'s samples, without the batch. They may lack or add
/// axes of size 1, or be flat on one side; anything else could scramble them, and fails.
Shape sample_shape(const Column& column, const TensorInfo& input);

/// Whether the first axis of `tensor` is the batch, as that of the model's `first` input is.
bool is_batched(const TensorInfo& tensor, const TensorInfo& first);

/// As "[s0, 1, 28, 28]", with the name of each axis whose size may vary.
std::string shape_text(const TensorInfo& tensor);

}  // namespace penlight::cli
