// What the training half of the C API shares.
#pragma once

#include "api/module.h"
#include "train/training_module.h"

struct penlight_optimizer : penlight::api::Counted {
  ~penlight_optimizer();

  penlight::api::Reference<penlight_module> module;
  /// The module owns it, so it is gone once that is closed.
  penlight::train::Optimizer* optimizer = nullptr;
};

namespace penlight::api {

/// A turn on a module that trains.
class TrainingTurn : public Turn {
 public:
  explicit TrainingTurn(penlight_module* handle);

  train::TrainingModule& trainer() const { return static_cast<train::TrainingModule&>(module()); }

  /// Null for null. Throws if it is another module's.
  train::Optimizer* own(penlight_optimizer* optimizer) const;

 private:
  const penlight_module* owner_;
};

}  // namespace penlight::api
