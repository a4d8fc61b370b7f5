#include "data/matching.h"

#include <algorithm>

namespace penlight::cli {
namespace {

template <class Named>
std::vector<std::string> names_of(const std::vector<Named>& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const Named& item : items) names.push_back(item.name);
  return names;
}

/// In order of preference. "arr_0" is what numpy.savez calls its first unnamed array.
std::vector<std::string> accepted_names(const std::vector<TensorInfo>& inputs, size_t index) {
  std::vector<std::string> names = {lower_case(inputs[index].name), text("input.", index),
                                    text("arr_", index)};
  if (index > 0 && index + 1 == inputs.size()) {
    names.insert(names.end(), {"target", "targets", "labels", "label", "y"});
  }
  if (index == 0) names.insert(names.end(), {"x", "input", "inputs", "features", "images"});
  return names;
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace

std::vector<Column> match_columns(const Table& table, const std::vector<TensorInfo>& inputs) {
  const std::vector<Column>& columns = table.columns;
  if (table.positional && columns.size() >= inputs.size()) {
    return {columns.begin(), columns.begin() + std::ssize(inputs)};
  }
  std::vector<const Column*> chosen(inputs.size());
  const auto take = [&](size_t index, const auto& fits) {
    for (const Column& column : columns) {
      const bool free = std::find(chosen.begin(), chosen.end(), &column) == chosen.end();
      if (chosen[index] == nullptr && free && fits(column)) chosen[index] = &column;
    }
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    take(i, [&](const Column& column) { return column.name == inputs[i].name; });
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (const std::string& name : accepted_names(inputs, i)) {
      take(i, [&](const Column& column) { return lower_case(column.name) == name; });
    }
  }
  // One input and one array that are left over belong together.
  const bool one_left =
      columns.size() == inputs.size() && std::count(chosen.begin(), chosen.end(), nullptr) == 1;
  std::vector<Column> matched;
  for (size_t i = 0; i < inputs.size(); ++i) {
    take(i, [&](const Column&) { return one_left; });
    if (chosen[i] == nullptr) {
      fail("no array is named '", inputs[i].name, "' or 'input.", i, "'; the model takes ",
           names_of(inputs), ", and the data has ", names_of(columns));
    }
    if (!chosen[i]->refusal.empty()) fail(chosen[i]->refusal);
    matched.push_back(*chosen[i]);
  }
  return matched;
}

Shape sample_shape(const Column& column, const TensorInfo& input) {
  if (!column.shape.empty()) {
    const Shape given(column.shape.begin() + 1, column.shape.end());
    Shape wanted(input.shape.begin() + 1, input.shape.end());
    // Axes that may vary take their sizes from the data, counting from the last.
    for (ptrdiff_t back = 1; back <= std::min(std::ssize(given), std::ssize(wanted)); ++back) {
      if (!input.symbols.end()[-back].empty()) wanted.end()[-back] = given.end()[-back];
    }
    const Shape given_axes = without_ones(given);
    const Shape wanted_axes = without_ones(wanted);
    const bool flat = given_axes.size() == 1 || wanted_axes.size() == 1;
    if (given_axes == wanted_axes || (flat && element_count(given) == element_count(wanted))) {
      return wanted;
    }
  }
  fail("'", column.name, "' has shape ", column.shape, "; the model's input '", input.name,
       "' takes ", shape_text(input), ", where the first axis counts samples");
}

bool is_batched(const TensorInfo& tensor, const TensorInfo& first) {
  return !tensor.shape.empty() && !first.shape.empty() && tensor.shape[0] == first.shape[0] &&
         tensor.symbols[0].empty() == first.symbols[0].empty();
}

std::string shape_text(const TensorInfo& tensor) {
  std::string words = "[";
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (axis > 0) words += ", ";
    words += tensor.symbols[axis].empty() ? text(tensor.shape[axis]) : tensor.symbols[axis];
  }
  return words + "]";
}

}  // namespace penlight::cli
