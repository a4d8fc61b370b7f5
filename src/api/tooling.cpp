#include "penlight/internal/tooling.hpp"

#include "api/model.h"
#include "api/module.h"
#include "aten/survey.h"

namespace penlight::tooling {
namespace {

void count_calls(const formats::Body& body, std::map<std::string, int64_t>& counts) {
  for (const formats::Call& call : body.calls) {
    ++counts[text(call.target, call.overload.empty() ? "" : ".", call.overload)];
    for (const auto& [name, argument] : call.arguments) {
      const auto* inner = std::get_if<std::shared_ptr<const formats::Body>>(&argument.value);
      if (inner != nullptr) count_calls(**inner, counts);
    }
  }
}

}  // namespace

bool supports_operator(std::string_view name, std::string_view overload) {
  return aten::supports_operator(name, overload);
}

std::map<std::string, int64_t> count_operators(const penlight_model* model,
                                               std::string_view method) {
  std::map<std::string, int64_t> counts;
  count_calls(model->model->method(method).body, counts);
  return counts;
}

std::string training_work(const penlight_module* module) {
  return module->description.training_work();
}

penlight_status record_kernels(penlight_module* module, std::vector<KernelTime>* kernels) {
  return api::guarded([&] {
    const api::Turn turn(module);
    runtime::Profiler& profiler = turn.module().executor().profiler;
    profiler = nullptr;
    if (kernels == nullptr) return;
    profiler = [kernels](const plan::Step& step, int64_t start_ns, int64_t duration_ns) {
      kernels->push_back({step.name, step.detail, step.flops, start_ns, duration_ns});
    };
  });
}

}  // namespace penlight::tooling
