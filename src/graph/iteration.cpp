#include "graph/iteration.h"

#include <atomic>

#include "graph/checks.h"
#include "graph/sources.h"

namespace penlight::graph {

Iteration::Iteration(const Values& first_carries, const Values& sequences, const Values& constants,
                     int64_t steps, bool backwards) {
  static std::atomic<size_t> bodies = 0;
  expect(!first_carries.empty() || !sequences.empty(), "a loop has nothing to work on");
  const Graph& outer = (sequences.empty() ? first_carries : sequences)[0].graph();
  body_ = std::make_shared<IterationBody>(outer.cancellation);
  body_->carries = first_carries.size();
  body_->sequences = sequences.size();
  body_->steps = steps;
  body_->backwards = backwards;
  body_->serial = ++bodies;

  const auto take = [&](const Values& given, Values& inner) {
    for (const Value x : given) {
      require(x.size() > 0, ErrorCode::unsupported, "a loop over an empty tensor is not supported");
      Type type = x.type();
      if (&inner == &slices) {
        expect(x.rank() > 0 && x.size(0) == steps, "a sequence of shape ", x.shape(),
               " does not have ", steps, " steps");
        type.shape.erase(type.shape.begin());
      }
      inner.push_back(body_->inputs.emplace_back(input(graph(), operands_.size(), type)));
      operands_.push_back(x);
    }
  };
  take(first_carries, carries);
  take(sequences, slices);
  take(constants, invariants);
  body_->inputs.push_back(input(graph(), operands_.size(), {DType::int64, {}}));
}

Values Iteration::finish(const Values& next_carries, const Values& outputs, const Values& guards) {
  expect(next_carries.size() == carries.size(), "a step takes ", carries.size(),
         " carries, and gives ", next_carries.size());
  std::vector<Type> types;
  for (const Value next : next_carries) {
    const Value old = carries[types.size()];
    expect(next && next.type() == old.type(), "a step changes the type or the shape of a carry, ",
           dtype_name(old.dtype()), old.shape());
    types.push_back(next.type());
  }
  Values stacked = outputs;
  if (body_->steps != IterationBody::kOpenEnded) {
    stacked.insert(stacked.end(), carries.begin(), carries.end());
  }
  for (const Value output : stacked) {
    require(output && output.size() > 0, ErrorCode::unsupported,
            "a loop that gives an empty tensor is not supported");
    Shape& shape = types.emplace_back(output.type()).shape;
    shape.insert(shape.begin(), body_->steps);
  }
  expect(!types.empty(), "a loop gives nothing");
  body_->results = next_carries;
  body_->results.insert(body_->results.end(), stacked.begin(), stacked.end());
  body_->guards = guards;

  const Node& node =
      operands_[0].graph().add(Primitive::iterate, operands_, Body(body_), types).node();
  Values results;
  while (results.size() < carries.size() + outputs.size()) {
    results.push_back(node.result(results.size()));
  }
  return results;
}

}  // namespace penlight::graph
