#include "formats/pte/dataflow.h"

namespace penlight::formats::pte {

Argument Dataflow::read(size_t index) {
  const Value& value = plan_->values[index];
  Allowance& allowance = builder_->container.arguments;
  allowance.spend(1);
  if (value.is_tensor()) return {read_tensor(index)};
  if (value.items) {
    Argument::List list;
    for (const std::optional<size_t> item : *value.items) {
      list.push_back(item ? read(*item) : Argument());
    }
    allowance.spend(list.size());
    return {std::move(list)};
  }
  if (const auto slot = slots_.find(value.address); slot != slots_.end()) {
    return {slot->second.contents};
  }
  if (const auto* list = std::get_if<Argument::List>(&value.literal.value)) {
    allowance.spend(list->size());
  } else if (const auto* words = std::get_if<std::string>(&value.literal.value)) {
    allowance.spend(words->size());
  }
  return value.literal;
}

Variable Dataflow::read_tensor(size_t index) {
  const Value& value = plan_->values[index];
  expect_valid(value.is_tensor(), "value ", index, " is not a tensor");
  const auto found = slots_.find(value.address);
  expect_valid(found != slots_.end(), "value ", index, " is read, but nothing has written it");
  const Slot& slot = found->second;
  const auto known = readings_.find(index);
  if (known != readings_.end() && known->second.contents.index == slot.contents.index) {
    return known->second.result;
  }
  const Variable result = view(slot.contents, plan_->values[slot.value], value);
  readings_[index] = {slot.contents, result};
  return result;
}

Variable Dataflow::view(Variable contents, const Value& source, const Value& target) {
  const Layout& from = source.layout;
  const Layout& to = target.layout;
  if (from == to) return contents;
  require(from.dtype == to.dtype && from.is_complex == to.is_complex &&
              from.byte_size() == to.byte_size() && target.dynamism == schema::Dynamism::fixed,
          ErrorCode::unsupported, "reading ", dtype_name(to.dtype), to.shape, " where ",
          dtype_name(from.dtype), from.shape, " was written is not supported");
  const Variable stored = builder_->permute(contents, from.order);
  return builder_->permute(builder_->reshape(stored, to.stored_shape()), inverse_order(to.order));
}

void Dataflow::write(size_t index, Variable contents) {
  const Value& value = plan_->values[index];
  const auto [arena, start] = value.address;
  const uint64_t end = start + (value.is_planned() ? value.layout.byte_size() : 1);
  auto first = slots_.lower_bound(value.address);
  if (first != slots_.begin()) {
    const auto& [address, slot] = *std::prev(first);
    if (address.arena == arena && slot.end > start) --first;
  }
  slots_.erase(first, slots_.lower_bound({arena, end}));
  slots_[value.address] = {contents, index, end};
}

void Dataflow::alias(size_t index, Variable view) {
  const Value& value = plan_->values[index];
  const auto slot = slots_.find(value.address);
  if (!value.is_planned() || slot == slots_.end()) return write(index, view);
  readings_[index] = {slot->second.contents, view};
}

bool Dataflow::holds(size_t index, Variable contents) const {
  const auto slot = slots_.find(plan_->values[index].address);
  return slot != slots_.end() && slot->second.contents.index == contents.index;
}

}  // namespace penlight::formats::pte
