#include "formats/pte/pte.h"

#include <map>

#include "formats/pte/method_reader.h"

namespace penlight::formats {
namespace {

/// Methods whose names start so only describe a joint method, whose name ends theirs.
constexpr std::string_view kDescription = "__et_training_";
constexpr std::string_view kParameterNames = "__et_training_fqn_";

std::vector<std::string> returned_strings(const pte::Plan& plan, Allowance& allowance) {
  std::vector<std::string> strings;
  for (const size_t output : plan.outputs) {
    const auto* name = std::get_if<std::string>(&plan.values[output].literal.value);
    expect_valid(name != nullptr && !name->empty(), "a parameter has no name");
    allowance.spend(name->size());
    strings.push_back(*name);
  }
  return strings;
}

}  // namespace

bool is_pte(const Buffer& bytes) { return has_tag(bytes, 4, "ET"); }

std::vector<Method> read_pte(const Buffer& bytes) {
  require(has_tag(bytes, 4, "ET12"), ErrorCode::unsupported, "this .pte has the format ",
          characters(bytes).substr(4, 4), "; only ET12 is supported");
  pte::Container container(bytes);
  const std::vector<pte::Table> plans = container.program().tables(pte::schema::program::kPlans);

  std::map<std::string_view, std::vector<std::string>> trained;
  for (const pte::Table& plan : plans) {
    const std::string_view name = plan.string(pte::schema::plan::kName);
    if (!name.starts_with(kParameterNames)) continue;
    trained[name.substr(kParameterNames.size())] =
        returned_strings({plan, container}, container.arguments);
  }

  std::vector<Method> methods;
  for (const pte::Table& plan : plans) {
    const std::string_view name = plan.string(pte::schema::plan::kName);
    if (name.starts_with(kDescription)) continue;
    try {
      methods.push_back(pte::read_method({plan, container}, trained[name], container));
    } catch (const Failure& failure) {
      throw failure.within(text("method '", name, "'"));
    }
  }
  expect_valid(!methods.empty(), "the file has no method");
  return methods;
}

}  // namespace penlight::formats
