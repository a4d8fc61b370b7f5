// The time of a step, by kernel.
#pragma once

#include "json.h"
#include "penlight.hpp"
#include "penlight/internal/tooling.hpp"

namespace penlight::cli {

using tooling::KernelTime;

class Profile {
 public:
  /// Takes one step's kernels. Every step must have the same ones.
  void add(std::vector<KernelTime> step);

  /// By kind of kernel, and then the slowest calls with their shapes.
  void print() const;
  /// Adds "kernels", by kind, and "calls", by kind and shapes.
  void add_to(Json& json) const;
  /// The last step, in the Trace Event format that Perfetto opens.
  std::string trace() const;

 private:
  struct Row {
    std::string name;
    std::string detail;
    int64_t calls = 0;
    double flops = 0;
    double ns = 0;
  };

  /// Slowest first.
  std::vector<Row> rows(bool by_detail) const;

  std::vector<KernelTime> last_;
  /// For each kernel call, its time in each step.
  std::vector<std::vector<double>> times_;
};

double median(std::vector<double> values);

}  // namespace penlight::cli
