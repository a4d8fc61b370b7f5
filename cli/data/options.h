// What the user and the model say about how data is to be read.
#pragma once

#include <string>
#include <vector>

#include "text.h"

namespace penlight::cli {

struct DataOptions {
  /// A CSV's label column, by name or by number from 1. Empty: a column with a usual name.
  std::string label_column;
  /// The names of a CSV's input columns, in order. Empty: all but the label.
  std::vector<std::string> features;
  /// A CSV's decimal mark: "point", "comma", or empty to tell it from the numbers.
  std::string decimal;
  /// The names of the classes, in order. Empty: those in the data, sorted.
  std::vector<std::string> classes;
  /// Pixels are scaled to 0..1 and then become (x - mean) / deviation: one value, or one a channel.
  std::vector<float> mean;
  std::vector<float> deviation;

  /// Whether the data is of no use without labels.
  bool needs_labels = true;
  /// The shape of the model's first input, to which images are resized.
  Shape image_shape;
};

}  // namespace penlight::cli
