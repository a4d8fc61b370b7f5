#include "commands/metrics.h"

#include <algorithm>

#include "commands/interrupts.h"
#include "data/conversion.h"
#include "penlight/internal/tooling.hpp"

namespace penlight::cli {
namespace {

struct Tally {
  int64_t right = 0;
  int64_t total = 0;

  void add(bool is_right) {
    right += is_right ? 1 : 0;
    ++total;
  }
};

/// `scores` is [batch, classes, positions...]; this is the best class of one of all the positions.
int64_t best_class(const Tensor& scores, size_t position) {
  const auto classes = static_cast<size_t>(scores.shape()[1]);
  const size_t inner = element_count(scores.shape().subspan(2));
  const float* first = &scores.elements()[position / inner * classes * inner + position % inner];
  size_t best = 0;
  for (size_t i = 1; i < classes; ++i) {
    if (first[i * inner] > first[best * inner]) best = i;
  }
  return static_cast<int64_t>(best);
}

bool are_scores(const Tensor& output, const Tensor& labels) {
  return output.dtype() == DType::float32 && output.shape().size() > 1 && output.shape()[1] > 1 &&
         output.size() == labels.size() * output.shape()[1];
}

/// Counts the first `count` samples of a batch, if `output` is a prediction of `labels`.
void count_right(const Tensor& output, const Tensor& labels, Loss loss, int64_t count,
                 int64_t ignored, Tally& tally) {
  if (labels.size() == 0 || labels.shape().empty()) return;
  const size_t used = labels.size() / labels.shape()[0] * count;
  const bool alike = output.dtype() == labels.dtype() && output.size() == labels.size();
  if (labels.dtype() == DType::int64 && (alike || are_scores(output, labels))) {
    for (size_t i = 0; i < used; ++i) {
      const int64_t label = labels.elements<int64_t>()[i];
      if (label < 0 || label == ignored) continue;
      tally.add(label == (alike ? output.elements<int64_t>()[i] : best_class(output, i)));
    }
  } else if (labels.dtype() == DType::float32 && alike && loss == Loss::bce_with_logits) {
    for (size_t i = 0; i < used; ++i) {
      tally.add((output.elements()[i] > 0) == (labels.elements()[i] > 0.5F));
    }
  } else if (labels.dtype() == DType::float32 && alike && loss == Loss::cross_entropy) {
    for (size_t i = 0; i < used / labels.shape()[1]; ++i) {
      tally.add(best_class(output, i) == best_class(labels, i));
    }
  }
}

/// What the mean loss of a batch is divided by, up to a factor that all batches share.
double weight_of(const Tensor& labels, size_t samples, Loss loss, const Options& options) {
  if ((loss != Loss::cross_entropy && loss != Loss::nll) || labels.dtype() != DType::int64) {
    return static_cast<double>(samples);
  }
  double total = 0;
  for (const int64_t label : labels.elements<int64_t>()) {
    if (label == options.reading.ignored_label()) continue;
    total += options.class_weights.empty() ? 1 : options.class_weights.at(label);
  }
  return total;
}

}  // namespace

Json Metrics::json() const {
  return Json().set("samples", samples).set("loss", loss).set("accuracy", accuracy);
}

std::string Metrics::summary() const {
  return formatted("loss %.4f", loss) +
         (accuracy ? formatted(", accuracy %.2f%%", 100 * *accuracy) : "");
}

Metrics evaluate(Module& module, Loss loss, const Options& options, Batches& batches,
                 BatchSize batch_size, int64_t samples) {
  const auto forward = [&](const std::vector<Tensor>& inputs) {
    const Interruptible interruptible(module);
    return module.forward(inputs);
  };
  // So that the result of a random model does not depend on how often a run has been tested.
  detail::check(tooling::rewind_forward(module.c_module()));
  double loss_sum = 0;
  double total_weight = 0;
  const auto add = [&](const Tensor& mean, double weight) {
    if (weight != 0) loss_sum += only_number(mean) * weight;
    total_weight += weight;
  };
  Tally tally;
  for (int64_t first = 0; first < samples; first += batch_size.size) {
    std::vector<int64_t> indices = padded_batch(first, samples, batch_size);
    const int64_t count = std::min(batch_size.size, samples - first);
    const std::vector<Tensor>& inputs = batches.gather(indices);
    const Tensors outputs = forward(inputs);
    add(outputs[0], weight_of(inputs.back(), indices.size(), loss, options));
    // A model that holds its loss may shift its labels along a sequence, so only one for each
    // sample can be trusted.
    const bool comparable = loss != Loss::none || inputs.back().size() == indices.size();
    if (outputs.size() > 1 && inputs.size() > 1 && comparable) {
      count_right(outputs[1], inputs.back(), loss, count, options.reading.ignored_label(), tally);
    }
    // The padding's share of the mean is known from a batch of nothing else.
    if (const int64_t padding = std::ssize(indices) - count; padding > 0) {
      indices.assign(indices.size(), samples - 1);
      const std::vector<Tensor>& copies = batches.gather(indices);
      const double share = static_cast<double>(padding) / static_cast<double>(indices.size());
      add(forward(copies)[0], -share * weight_of(copies.back(), indices.size(), loss, options));
    }
  }
  Metrics metrics{.samples = samples, .loss = loss_sum / total_weight};
  if (tally.total > 0) {
    metrics.accuracy = static_cast<double>(tally.right) / static_cast<double>(tally.total);
  }
  return metrics;
}

std::vector<int64_t> padded_batch(int64_t first, int64_t samples, BatchSize batch_size) {
  std::vector<int64_t> indices = index_range(first, std::min(batch_size.size, samples - first));
  if (batch_size.fixed) indices.resize(batch_size.size, samples - 1);
  return indices;
}

double only_number(const Tensor& tensor) {
  if (tensor.dtype() == DType::float32 || tensor.size() != 1) return tensor.item();
  double number = 0;
  convert(static_cast<const char*>(tensor.data()), encoding_of(tensor.dtype()), 1, DType::float64,
          &number);
  return number;
}

}  // namespace penlight::cli
