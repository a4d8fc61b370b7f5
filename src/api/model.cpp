#include "api/model.h"

#include "api/boundary.h"
#include "api/files.h"
#include "aten/trace.h"

using namespace penlight;
using namespace penlight::api;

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

penlight_model::penlight_model(formats::Program read)
    : program(std::make_shared<formats::Program>(std::move(read))) {
  for (const formats::Method& source : program->methods) {
    Method& method = methods.emplace_back();
    count_calls(source.body, method.counts);
    for (const auto& [name, count] : method.counts) {
      method.operators.push_back(name.c_str());
      method.calls.push_back(count);
    }
    method.info = {source.name.c_str(), source.joint, method.calls.size(), method.operators.data(),
                   method.calls.data()};
  }
}

penlight_status penlight_model_load(const penlight_source* source,
                                    const penlight_source* const* data, size_t data_count,
                                    penlight_model** model) {
  return guarded([&] {
    const Source main(source);
    if (data_count > 0) require_pointer(static_cast<const void*>(data), "the list of data files");
    const std::vector<Source> others(data, data + data_count);
    penlight_model*& result = given(model, "the result");
    const formats::File model_file = main.open();
    std::vector<formats::File> files;
    for (const Source& other : others) files.push_back(other.open());
    result = new penlight_model(formats::read_program(model_file, files));
  });
}

const penlight_method_info* penlight_model_method(const penlight_model* model, size_t index) {
  return model != nullptr && index < model->methods.size() ? &model->methods[index].info : nullptr;
}

void penlight_model_retain(penlight_model* model) { retain(model); }
void penlight_model_release(penlight_model* model) { Release()(model); }

bool penlight_supports_operator(const char* name, const char* overload) {
  bool supported = false;
  guarded([&] {
    supported = aten::supports_operator(&given(name, "the name"), overload ? overload : "default");
  });
  return supported;
}
