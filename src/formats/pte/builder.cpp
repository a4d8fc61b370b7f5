#include "formats/pte/builder.h"

#include <algorithm>

namespace penlight::formats::pte {

Argument list_of(std::span<const int64_t> numbers) {
  Argument::List list;
  for (const int64_t number : numbers) list.push_back({number});
  return {std::move(list)};
}

Builder::Builder(Container& source, std::string_view method_name)
    : container(source), method{.name = std::string(method_name)} {}

const Call& Builder::add(Call call, size_t result_count) {
  container.calls.spend(1);
  call.place = place;
  for (size_t i = 0; i < result_count; ++i) call.results.emplace_back(new_variable());
  return method.body.calls.emplace_back(std::move(call));
}

Variable Builder::call(std::string_view name, std::initializer_list<Argument> arguments) {
  const size_t dot = name.find('.');
  Call made{text("aten.", name.substr(0, dot)),
            text(dot == std::string_view::npos ? "default" : name.substr(dot + 1))};
  for (const Argument& argument : arguments) made.arguments.push_back({{}, argument});
  return add(std::move(made), 1).results[0].value();
}

Variable Builder::permute(Variable x, const Axes& order) {
  if (order == identity_order(std::ssize(order))) return x;
  return call("permute", {{x}, list_of(order)});
}

Variable Builder::reshape(Variable x, const Shape& shape) {
  return call("reshape", {{x}, list_of(shape)});
}

/// Methods share no nameless weight, so those of any but the usual method carry its name.
std::string Builder::next_name(Weight::Role role) {
  constexpr const char* kRoles[] = {"parameter.", "buffer.", "constant."};
  return text(method.name == "forward" ? "" : method.name + ".", kRoles[static_cast<size_t>(role)],
              nameless_counts_[role]++);
}

Variable Builder::add_weight(const WeightSource& source) {
  const Layout& layout = source.layout;
  Weight weight{.names = {source.name.empty() ? next_name(source.role) : std::string(source.name)},
                .role = source.role,
                .requires_grad = source.requires_grad,
                .is_complex = layout.is_complex,
                .stored = source.bytes.has_value(),
                .variables = {new_variable()},
                .external_key = std::string(source.external_key),
                .stored_order = layout.is_row_major() ? Axes() : layout.order};
  require(!layout.is_complex || weight.stored, ErrorCode::unsupported,
          "a complex weight that the file does not hold is not supported");
  container.arguments.spend(weight.names[0].size() + source.external_key.size());
  if (!source.external_key.empty()) {
    weight.value = {layout.dtype, layout.shape, Buffer(nullptr, layout.byte_size())};
  } else {
    container.tensor_bytes.spend(layout.byte_size());
    weight.value =
        source.bytes ? layout.read(*source.bytes) : core::Tensor::zeros(layout.dtype, layout.shape);
  }
  return method.weights.emplace_back(std::move(weight)).variables[0];
}

}  // namespace penlight::formats::pte
