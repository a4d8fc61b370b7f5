// What a command shows. Results go to stdout; progress and warnings go to stderr.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "json.h"

namespace penlight::cli {

/// One line of results, made printable.
void print(std::string_view line);
void print_json(const Json& json);
void warn(std::string_view message);

/// Rows of cells in aligned columns. Those from `first_number` on are aligned to the right.
void print_table(const std::vector<std::vector<std::string>>& rows, size_t first_number);

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
};

/// One line that is redrawn in a terminal, and printed now and then anywhere else.
class ProgressBar {
 public:
  struct State {
    int64_t epoch = 0;
    int64_t epochs = 0;
    /// Of this epoch, from 0 to 1.
    double fraction = 0;
    double loss = 0;
    double samples_per_second = 0;
    double seconds_left = 0;
  };

  /// With `only_in_terminal`, nothing is printed anywhere else.
  explicit ProgressBar(bool only_in_terminal);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  void update(const State& state);
  /// Makes way for other output.
  void clear();

 private:
  bool in_terminal_;
  bool silent_;
  bool drawn_ = false;
  Stopwatch clock_;
  double next_seconds_ = 0;
};

/// The losses of a run of any length, in a fixed amount of memory.
class LossCurve {
 public:
  void add(double loss);
  /// Nothing for fewer than two steps.
  void print(int64_t last_step) const;

 private:
  /// Each is the sum over `steps_per_column_` steps; the last may be short.
  std::vector<double> sums_;
  int64_t steps_per_column_ = 1;
  int64_t steps_ = 0;
};

}  // namespace penlight::cli
