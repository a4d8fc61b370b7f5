#include "runtime/model.h"

#include <algorithm>
#include <memory>

#include "aten/survey.h"
#include "core/error.h"

namespace penlight::runtime {

Model::Model(formats::Program program)
    : program_(std::move(program)), surveys_(program_.methods.size()) {}

Model::~Model() {
  for (const Survey* survey : surveys_) delete survey;
}

const formats::Method* Model::find_method(std::string_view name) const {
  const auto found = std::ranges::find(program_.methods, name, &formats::Method::name);
  return found != program_.methods.end() ? &*found : nullptr;
}

const formats::Method& Model::method(std::string_view name) const {
  if (const formats::Method* found = find_method(name)) return *found;
  std::string names;
  for (const formats::Method& other : program_.methods) {
    names += text(names.empty() ? "'" : ", '", other.name, "'");
  }
  fail(kInvalid, "there is no method '", name, "'; the model has ", names);
}

const Survey& Model::survey(const formats::Method& method) const {
  std::atomic<const Survey*>& slot = surveys_[&method - program_.methods.data()];
  const Survey* known = slot;
  if (known != nullptr) return *known;
  aten::require_supported(method);
  auto made =
      std::make_unique<Survey>(Survey{find_signature(method), aten::written_weights(method)});
  return slot.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

}  // namespace penlight::runtime
