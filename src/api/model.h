// The handle of a model.
#pragma once

#include <memory>
#include <vector>

#include "api/counted.h"
#include "penlight.h"
#include "runtime/model.h"

struct penlight_model : penlight::api::Counted {
  explicit penlight_model(penlight::formats::Program program);

  std::shared_ptr<const penlight::runtime::Model> model;
  std::vector<penlight_method_info> methods;
};
