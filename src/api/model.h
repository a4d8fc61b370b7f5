// The handle of a model.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "api/counted.h"
#include "formats/program.h"
#include "penlight.h"

struct penlight_model : penlight::api::Counted {
  /// A method's description, and what its pointers point to.
  struct Method {
    std::map<std::string, int64_t> counts;
    std::vector<const char*> operators;
    std::vector<int64_t> calls;
    penlight_method_info info{};
  };

  explicit penlight_model(penlight::formats::Program read);

  std::shared_ptr<const penlight::formats::Program> program;
  std::deque<Method> methods;
};
