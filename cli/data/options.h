// What the user, the model and earlier training say about how data is to be read.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "text.h"

namespace penlight::cli {

/// How training read its data. What is empty did not apply, or is not known.
struct DataRecord {
  /// For messages: the file or folder that this comes from, and a clause on how to do without it.
  std::string source;
  std::string escape;

  std::vector<std::string> classes;
  std::vector<std::string> features;
  /// A CSV's label column has a name if there is a header, and otherwise a number from 1.
  std::string label_name;
  std::string label_number;
  /// These two are as the user gave them. They settle only what a later file leaves in doubt.
  std::string decimal;
  std::string header;
  std::vector<float> mean;
  std::vector<float> deviation;
  /// As --loss gave it. It decides whether labels are classes or values.
  std::string loss;
};

/// What the user leaves empty is taken from `recorded`, or else as each comment says.
struct DataOptions {
  /// A CSV's label column, by name or by number from 1. Empty: a column with a usual name.
  std::string label_column;
  /// The names of a CSV's input columns, in order. Empty: all but the label.
  std::vector<std::string> features;
  /// A CSV's decimal mark: "point", "comma", or empty to tell it from the numbers.
  std::string decimal;
  /// Whether a CSV has a header: "yes", "no", or empty to tell it from the rows.
  std::string header;
  /// The names of the classes, in order. Empty: those in the data, sorted.
  std::vector<std::string> classes;
  /// Pixels are scaled to 0..1 and then become (x - mean) / deviation: one value, or one a channel.
  std::vector<float> mean;
  std::vector<float> deviation;

  DataRecord recorded;

  /// Whether the data is of no use without labels.
  bool needs_labels = true;
  /// Whether the data may bring classes of its own, as it may when training starts.
  bool adds_classes = true;
  /// How many classes the model scores; 0 if that is not known.
  size_t class_count = 0;
  /// The label that does not count, if it is not -100.
  std::optional<int64_t> ignore_index;
  /// The shape of the model's first input, to which images are resized.
  Shape input_shape;

  /// Training may have known more classes than --classes lists, and they then come after those.
  int64_t ignored_label() const { return ignore_index.value_or(-100); }
  const std::vector<std::string>& known_classes() const {
    return classes.size() > recorded.classes.size() ? classes : recorded.classes;
  }
  const std::vector<std::string>& known_features() const {
    return features.empty() ? recorded.features : features;
  }
};

}  // namespace penlight::cli
