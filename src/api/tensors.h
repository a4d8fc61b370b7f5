// Tensors as they cross the boundary.
#pragma once

#include <vector>

#include "api/counted.h"
#include "core/tensor.h"
#include "penlight.h"
#include "runtime/executable.h"
#include "runtime/tensor_view.h"

struct penlight_tensors : penlight::api::Counted {
  explicit penlight_tensors(std::vector<penlight::core::NamedTensor> named);

  std::vector<penlight::core::NamedTensor> tensors;
  std::vector<penlight_tensor> items;
  /// The shapes that the items show. Those of outputs may be smaller than their tensors'.
  std::vector<penlight::Shape> shapes;
};

namespace penlight::api {

/// Checks the caller's tensors, and puts views of them in `views`, whose memory it uses again.
runtime::Inputs view_tensors(const penlight_tensor* tensors, size_t count,
                             std::vector<runtime::TensorView>& views);

/// The same for tensors that must have names and elements, which the result borrows.
std::vector<core::NamedTensor> borrow_tensors(const penlight_tensor* tensors, size_t count);

/// Lists of outputs that the caller has released are handed out again.
class OutputPool {
 public:
  /// Null if `destination` is: the caller wants no outputs.
  Reference<penlight_tensors> take(const runtime::Executable& executable,
                                   penlight_tensors** destination);
  void clear() { lists_.clear(); }

 private:
  std::vector<Reference<penlight_tensors>> lists_;
};

/// Gives the outputs of a run that has ended their true shapes.
void set_shapes(penlight_tensors& list, const runtime::Executable& executable);

inline runtime::Outputs outputs_of(const Reference<penlight_tensors>& list) {
  return list ? runtime::Outputs(list->tensors) : runtime::Outputs();
}

}  // namespace penlight::api
