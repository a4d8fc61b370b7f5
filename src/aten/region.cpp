#include "aten/region.h"

#include "core/error.h"

namespace penlight::aten {

Region region_of(const formats::Call& call) {
  Region region;
  size_t lists = 0;
  for (const auto& [name, argument] : call.arguments) {
    if (const auto* body = std::get_if<std::shared_ptr<const formats::Body>>(&argument.value)) {
      region.bodies.push_back(body->get());
    } else if (region.bodies.empty()) {
      if (region.condition == nullptr) region.condition = &argument;
    } else if (const auto* list = std::get_if<formats::Argument::List>(&argument.value)) {
      for (const formats::Argument& item : *list) region.operands.push_back(&item);
      if (++lists == 1) region.carries = list->size();
      if (lists == 2 && call.target == kScan) region.sequences = list->size();
    } else {
      region.operands.push_back(&argument);
    }
  }
  const size_t body_count = call.target == kConditional || call.target == kWhileLoop ? 2 : 1;
  require(
      (region.condition == nullptr) == is_loop(call.target) && region.bodies.size() == body_count,
      ErrorCode::invalid_file, "the call lacks its condition or a body");
  for (const formats::Body* body : region.bodies) {
    require(body->inputs.size() == region.operands.size(), ErrorCode::invalid_file, "a body takes ",
            body->inputs.size(), " inputs, but is given ", region.operands.size());
  }
  return region;
}

std::string describe(const formats::Call& call) {
  const bool plain = call.overload.empty() || call.overload == "default";
  return text(call.target, plain ? "" : ".", plain ? "" : call.overload,
              call.place.empty() ? "" : " in ", call.place);
}

}  // namespace penlight::aten
