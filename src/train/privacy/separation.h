// Gives each example its own part of a pooled value, such as a loss or a weight's gradient.
#pragma once

#include <map>
#include <set>

#include "train/privacy/examples.h"

namespace penlight::train {

class Separation {
 public:
  enum class Use : uint8_t {
    gradient,
    /// Its numbers are those of a lone example already.
    output,
    /// Its file has fixed the batch's size, and so hides which numbers follow it. A sum over the
    /// batch that is divided by a multiple of that size then counts as a mean.
    static_output,
  };

  Separation(const Examples& examples, Use use) : examples_(examples), use_(use) {}

  /// [examples, x's axes...], for a value that is pooled or shared.
  graph::Value by_example(graph::Value x);
  /// Of a value that has been separated: whether it adds up the examples, and is no mean of them.
  bool is_sum(graph::Value x) const { return sums_.contains(x.id()); }

 private:
  graph::Value through_pooling(const graph::Node& node);
  graph::Value after_pooling(const graph::Node& node);
  /// Absent unless the node turns a sum into a mean.
  graph::Value as_mean(const graph::Node& node);

  const Examples& examples_;
  Use use_;
  std::map<size_t, graph::Value> parts_;
  std::set<size_t> sums_;
};

/// What each place of a convolution's result reads: [images, height, width, window height, window
/// width, channels], from a node that gives a filter's gradient.
graph::Value patches_of(const graph::Node& node);

}  // namespace penlight::train
