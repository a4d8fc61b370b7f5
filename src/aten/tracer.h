// The tracer itself. `trace.cpp` runs plain calls; regions and loops, calls on complex tensors and
// calls on bounded ones each have a file of their own.
#pragma once

#include <map>

#include "aten/arguments.h"
#include "aten/region.h"
#include "aten/registry.h"
#include "aten/trace.h"

namespace penlight::aten {

using Aliases = std::vector<Alias>;

/// A call whose variables are numbered from 0, with what each stands for, so that it can run on
/// other tensors.
struct LocalCall {
  LocalCall(const formats::Call& source, const Scope& scope);

  formats::Call call;
  Aliases operands;
};

class Tracer final : public Context {
 public:
  Tracer(Graph& graph, const formats::Method& method, const TraceRequest& request);

  Trace run();

  Graph& graph() override { return graph_; }
  bool evaluating() const override { return request_.mode == Mode::evaluation; }
  bool is_widened_model() const override;
  DType widest_type() const override { return widest_type_; }
  Value random_key() override;
  void mark_training_work() override;
  void guard(Value check) override { trace_.guards.push_back(check); }
  std::string place() const override { return describe(*call_); }
  void write(std::string_view parameter, Value value) override;
  void mark_complex() override { gives_complex_ = true; }
  Value limit(Value x, int64_t axis, Value length) override;

 private:
  struct Limit {
    Value x;
    int64_t axis = 0;
    Value length;
    /// Of x among the results.
    size_t place = 0;
  };

  // trace.cpp
  void add_output(const Alias& output);
  void run_calls(const formats::Body& body, Scope& scope);
  Aliases run_call(const formats::Call& call, const Scope& scope);
  Aliases run_defined(const Definition& definition, const formats::Call& call, const Scope& scope);
  Aliases run_local(const LocalCall& local);
  Scope scope_of(const Aliases& operands);
  Aliases run_operator(const Definition& definition, const formats::Call& call, const Scope& scope);
  /// The operator's results, in the type that the call asks for.
  Values evaluate(const Definition& definition, const formats::Call& call,
                  const Arguments& arguments);
  Aliases run_view(const Definition& definition, Arguments& arguments);
  Aliases allocate_results(const Values& results, const Arguments& arguments);
  void overwrite(const Alias& target, Value value, bool recorded);

  // region_calls.cpp
  Aliases run_region(const formats::Call& call, const Scope& scope);
  Aliases run_body(const formats::Body& body, const Aliases& operands);
  Values run_pure_body(const formats::Body& body, const Values& operands);
  Aliases run_conditional(const Region& region, Value condition, const Aliases& operands);
  Values run_branch(const formats::Body& body, Value taken, const Aliases& operands);
  Aliases run_iteration(const Region& region, bool is_scan, const Aliases& operands);

  // complex/calls.cpp
  static bool is_complex_call(const formats::Call& call, const Scope& scope);
  Aliases run_complex(const formats::Call& call, const Scope& scope);
  Aliases run_on_parts(LocalCall local);
  Aliases run_multilinear(const LocalCall& local);
  std::optional<Alias> run_complex_view(std::string_view name, const Alias& x);
  Alias allocate_pairs(Value pairs);
  Value read_pairs(const Alias& x);

  // bounded/calls.cpp
  bool is_bounded_call(const formats::Call& call, const Scope& scope) const;
  Aliases run_bounded(const Definition& definition, const formats::Call& call, const Scope& scope);
  Aliases run_on_sizes(const Definition& definition, const LocalCall& local);
  Aliases run_lifted(const Definition& definition, const LocalCall& local);
  std::optional<Aliases> run_cut(const formats::Call& call, const Arguments& arguments);
  Alias allocate_limited(Value x, Values lengths);

  Graph& graph_;
  const formats::Method& method_;
  const TraceRequest& request_;
  DType widest_type_;
  Memory memory_;
  Trace trace_;
  bool records_gradients_ = true;
  int64_t random_calls_ = 0;
  /// By the id of a number that depends on data and may serve as a size, the most that it can be.
  std::map<size_t, int64_t> bounds_;

  /// By the id of a comparison of such a number with a known one, the two.
  std::map<size_t, std::pair<Value, int64_t>> comparisons_;

  // Of the operator that is running.
  const formats::Call* call_ = nullptr;
  const Arguments* arguments_ = nullptr;
  bool gives_complex_ = false;
  std::vector<Limit> limits_;
};

}  // namespace penlight::aten
