// The handle of a module, and how calls take turns on it.
#pragma once

#include "api/boundary.h"
#include "api/description.h"
#include "api/tensors.h"
#include "api/turn_mutex.h"
#include "runtime/module.h"

namespace penlight::language {
class LanguageModel;
}

struct penlight_module : penlight::api::Counted {
  penlight_module(std::unique_ptr<penlight::runtime::Module> opened, bool can_train);
  ~penlight_module();

  const std::string file_name;
  const bool trains;
  penlight::api::Description description;
  std::atomic<uint32_t> cancellations = 0;

  /// Guards all that follows.
  penlight::api::TurnMutex turn;
  /// Null once closed.
  std::unique_ptr<penlight::runtime::Module> module;
  /// Null unless it was made a language model. Shared, so that a build without text need not know
  /// how to destroy one.
  std::shared_ptr<penlight::language::LanguageModel> language;
  penlight::api::OutputPool outputs;
  std::vector<penlight::runtime::TensorView> views;
};

namespace penlight::api {

/// Waits for the module and holds it. Throws if it is closed.
class Turn {
 public:
  explicit Turn(penlight_module* handle);

  runtime::Module& module() const { return *handle_.module; }
  runtime::Inputs view(const penlight_tensor* tensors, size_t count) const {
    return view_tensors(tensors, count, handle_.views);
  }

  /// Begins a failure's message with the model's name.
  template <class Work>
  void in_model(const Work& work) const {
    blaming(handle_.file_name, work);
  }

  /// Calls `run(outputs)`, and gives the caller those outputs unless `destination` is null.
  template <class Run>
  void with_outputs(const runtime::Executable& executable, penlight_tensors** destination,
                    const Run& run) const {
    Reference<penlight_tensors> list = handle_.outputs.take(executable, destination);
    run(outputs_of(list));
    if (destination == nullptr) return;
    set_shapes(*list, executable);
    *destination = list.release();
  }

  void report_memory(const runtime::Executable& executable, penlight_memory* memory) const;

 private:
  penlight_module& handle_;
  uint32_t cancellations_;
  std::lock_guard<TurnMutex> lock_;
};

using ModuleMaker = std::function<std::unique_ptr<runtime::Module>(
    const std::shared_ptr<const runtime::Model>&, const runtime::ModuleOptions&)>;

void create_module(penlight_model* model, const penlight_module_options* options, bool trains,
                   const ModuleMaker& make, penlight_module** module);

}  // namespace penlight::api
