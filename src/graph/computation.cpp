#include "graph/computation.h"

namespace penlight::graph {

Values Computation::roots() const {
  Values all = outputs;
  all.insert(all.end(), guards.begin(), guards.end());
  for (const Assignment& assignment : assignments) all.push_back(assignment.value);
  return all;
}

void Computation::set_roots(const Values& roots) {
  auto next = roots.begin();
  for (Value& output : outputs) output = *next++;
  for (Value& guard : guards) guard = *next++;
  for (Assignment& assignment : assignments) assignment.value = *next++;
}

}  // namespace penlight::graph
