// A *task* is a module with the data that `penlight train` teaches it, and the form of the result.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "commands/metrics.h"

namespace penlight::cli {

class Task {
 public:
  virtual ~Task() = default;

  virtual TrainingModule& module() = 0;
  virtual Optimizer& optimizer() = 0;
  virtual int64_t samples() const = 0;
  virtual int64_t batch_size() const = 0;
  virtual const DataRecord& record() const = 0;

  /// Of an epoch. Fails if there would be none.
  virtual int64_t count_steps() = 0;
  /// Also tries it, so that data which cannot be evaluated does not end the run later.
  virtual void read_test_data() = 0;
  virtual bool has_test_data() const = 0;
  /// Fails unless the data was read as for the checkpoint.
  virtual void check_resumption() const = 0;

  /// Gives the loss of these samples. An interrupt cancels it, as it does `test`.
  virtual double step(std::span<const int64_t> indices) = 0;
  /// Nothing if there is no data to test on.
  virtual std::optional<Metrics> test() = 0;
  /// Writes --out.
  virtual void save_result() = 0;
};

/// The options must outlive the task.
std::unique_ptr<Task> make_table_task(const Model& model, const Options& options, bool resumes);
std::unique_ptr<Task> make_chat_task(const Model& model, const Options& options);

}  // namespace penlight::cli
