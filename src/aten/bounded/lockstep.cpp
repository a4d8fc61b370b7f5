#include "aten/bounded/lockstep.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "aten/bounded/padding.h"
#include "aten/formulas.h"

namespace penlight::aten {
namespace {

template <class Item>
bool varies(const std::vector<Item>& items) {
  return std::ranges::count(items, items[0]) != std::ssize(items);
}

template <class Read>
std::vector<int64_t> read_each(const Lockstep::Row& row, const Read& read) {
  std::vector<int64_t> numbers;
  for (const Value x : row) numbers.push_back(read(x));
  return numbers;
}

Lockstep::Row operands_at(Lockstep::Row row, size_t index) {
  for (Value& x : row) x = x.operand(index);
  return row;
}

/// A view that changes nothing is left out of a trace, as may happen at one bound and not another.
void restore_idle_views(Lockstep::Row& row) {
  for (const Primitive view : {Primitive::slice, Primitive::reshape, Primitive::broadcast}) {
    const auto model = std::ranges::find_if(row, [&](Value x) { return x.is(view); });
    if (model == row.end()) continue;
    Attribute idle;
    if (view == Primitive::slice) idle = Range{model->node().get<Range>().axis};
    for (Value& x : row) x = x.is(view) ? x : x.graph().add(view, {x}, idle, {x.type()});
    return;
  }
}

/// Each trace makes its own tables. One that grows with a length, such as a range, must only add
/// elements at its end.
void require_same_start(const Lockstep::Row& row) {
  const core::Tensor& first = row[0].node().get<Constant>().tensor;
  for (const Value x : row) {
    const core::Tensor& other = x.node().get<Constant>().tensor;
    const bool fits =
        other.shape() == first.shape() || (x.rank() == 1 && other.size() > first.size());
    refuse_bounded_if(!fits || (first.size() > 0 &&
                                std::memcmp(first.data(), other.data(), first.byte_size()) != 0));
  }
}

/// The positions, among all of a shape's elements, of those that count, in order; or, the other way
/// round, the place in that order of each element that counts.
Value order_of_elements(const Shape& shape, const Values& lengths, bool inverts) {
  Graph& graph = std::ranges::find_if(lengths, [](Value x) { return !!x; })->graph();
  Value rest = iota(graph, element_count(shape));
  Value result = full_like(rest, 0);
  Value step = integer(graph, 1);
  for (size_t axis = shape.size(); axis-- > 0;) {
    const Value room = integer(graph, shape[axis]);
    const Value length = lengths[axis] ? lengths[axis] : room;
    result = result + apply(Function::remainder, rest, inverts ? room : length) * step;
    rest = rest / (inverts ? room : length);
    step = step * (inverts ? length : room);
  }
  return result;
}

/// For each bounded axis, the room of all the axes before it.
Shape rooms_before(const Shape& shape, const Values& lengths) {
  Shape rooms;
  for (size_t axis = 0; axis < lengths.size(); ++axis) {
    if (lengths[axis]) rooms.push_back(element_count(std::span(shape).first(axis)));
  }
  return rooms;
}

}  // namespace

Lockstep::Lockstep(std::vector<Count> counts, std::string place)
    : counts_(std::move(counts)), place_(std::move(place)) {
  for (size_t i = 0; i < counts_.size(); ++i) {
    Numbers sizes(counts_.size() + 1, counts_[i].most);
    sizes[i + 1] *= 2;
    lengths_.emplace_back(sizes, counts_[i].value);
  }
}

void Lockstep::define(const Row& row, Value operand) { images_[key_of(row)] = operand; }

Lockstep::Numbers Lockstep::key_of(const Row& row) {
  return read_each(row, [](Value x) { return static_cast<int64_t>(x.id()); });
}

Lockstep::Numbers Lockstep::sizes_of(const Row& row, int64_t axis) {
  return read_each(row, [&](Value x) { return x.size(axis); });
}

/// Nothing if the sizes are all the same.
Value Lockstep::length_of(const Numbers& sizes) {
  if (!varies(sizes)) return {};
  for (const auto& [known, length] : lengths_) {
    const bool grows = sizes[0] >= known[0];
    const int64_t factor = grows ? sizes[0] / known[0] : known[0] / std::max<int64_t>(sizes[0], 1);
    const auto is_multiple = [&](int64_t a, int64_t b) {
      return grows ? a == b * factor : a * factor == b;
    };
    if (!std::ranges::equal(sizes, known, is_multiple)) continue;
    if (grows) return factor == 1 ? length : length * factor;
    require_at_run_time(equal(apply(Function::remainder, length, factor), 0),
                        "the elements do not fill the new shape");
    return length / factor;
  }
  // The product of two lengths, as in a flat matrix.
  for (const auto& [known, length] : std::span(lengths_).first(counts_.size())) {
    Numbers rest = sizes;
    for (size_t i = 0; i < rest.size(); ++i)
      rest[i] = rest[i] % known[i] == 0 ? rest[i] / known[i] : 0;
    if (std::ranges::count(rest, 0) == 0 && *std::ranges::min_element(rest) == rest[0])
      return length_of(rest) * length;
  }
  refuse_bounded_if(true);
  return {};
}

Values Lockstep::lengths_of(const Row& row) {
  Values lengths;
  for (int64_t axis = 0; axis < row[0].rank(); ++axis)
    lengths.push_back(length_of(sizes_of(row, axis)));
  return lengths;
}

/// For a number that is a multiple of each count, plus a constant.
Value Lockstep::linear(const Numbers& numbers) const {
  Value total;
  int64_t constant = numbers[0];
  for (size_t i = 0; i < counts_.size(); ++i) {
    const int64_t change = numbers[i + 1] - numbers[0];
    refuse_bounded_if(change % counts_[i].most != 0);
    if (change == 0) continue;
    const Value term = change == counts_[i].most ? counts_[i].value
                                                 : counts_[i].value * (change / counts_[i].most);
    total = total ? total + term : term;
    constant -= change;
  }
  const Value rest = integer(counts_[0].value.graph(), constant);
  return !total ? rest : constant == 0 ? total : total + rest;
}

void Lockstep::require_at_run_time(Value condition, const char* otherwise) {
  guards.push_back(check(wide(condition), {1, 1, kInvalid, text(place_, ": ", otherwise)}));
}

Bounded Lockstep::translate(const Row& row) {
  if (!row[0]) return {};
  for (const Value x : row)
    refuse_bounded_if(!x || x.dtype() != row[0].dtype() || x.rank() != row[0].rank());
  const Numbers key = key_of(row);
  if (!images_.contains(key)) {
    const Value image = varies(row) ? rebuild(row) : row[0];
    images_[key] = image;
  }
  return {images_[key], lengths_of(row)};
}

Value Lockstep::rebuild(Row row) {
  restore_idle_views(row);
  const Node& node = row[0].node();
  for (const Value x : row) {
    refuse_bounded_if(!x.is(node.primitive) || x.node().operands.size() != node.operands.size() ||
                      x.index() != row[0].index());
  }
  if (node.primitive == Primitive::scalar) return number(row);
  if (node.primitive == Primitive::constant) {
    require_same_start(row);
    return row[0];
  }
  std::vector<Bounded> operands;
  for (size_t i = 0; i < node.operands.size(); ++i)
    operands.push_back(translate(operands_at(row, i)));
  if (node.primitive == Primitive::reshape) return reshaped(row, operands[0]);
  if (node.primitive == Primitive::check) return checked(row, operands[0]);

  Value y;
  if (node.primitive == Primitive::slice) {
    y = sliced(row, operands[0]);
  } else if (node.primitive == Primitive::concatenate) {
    y = joined(row, operands);
  } else {
    // Each trace makes an iteration's body anew, from the types of its operands.
    for (const Value x : row)
      refuse_bounded_if(x.node().attribute != node.attribute && !x.is(Primitive::iterate));
    const Values lengths = lengths_of(row);
    const bool is_static = rooms_before(row[0].shape(), lengths).empty() &&
                           std::ranges::all_of(operands, [](const Bounded& x) {
                             return rooms_before(x.value.shape(), x.lengths).empty();
                           });
    Values plain;
    for (const Bounded& x : operands) plain.push_back(x.value);
    if (!is_static) plain = harmless_operands(node, operands, lengths);
    y = node.graph->add(node.primitive, plain, node.attribute, node.results)
            .node()
            .result(row[0].index());
    if (node.primitive == Primitive::map || is_view(node)) return y;
  }
  // Its gradient would carry that of the padding to positions that count.
  return is_floating(y.dtype())
             ? with_padding({y, lengths_of(row)}, scalar(*node.graph, 0, y.dtype()))
             : y;
}

/// A product of powers of the counts, or a whole number that is linear in them.
Value Lockstep::number(const Row& row) {
  const DType dtype = row[0].dtype();
  const double first = uniform_value(row[0]).value_or(0);
  Value product = scalar(row[0].graph(), first, DType::float64);
  bool is_product = is_floating(dtype) && first != 0;
  for (size_t i = 0; i < counts_.size() && is_product; ++i) {
    const double ratio = uniform_value(row[i + 1]).value_or(0) / first;
    const Value share = cast(counts_[i].value, DType::float64) / counts_[i].most;
    is_product = ratio == 0.5 || ratio == 1 || ratio == 2 || ratio == 4;
    if (ratio != 1)
      product = ratio == 0.5 ? product / share : product * (ratio == 2 ? share : share * share);
  }
  if (is_product) return cast(product, dtype);

  const Numbers numbers = read_each(row, [](Value x) {
    const double value = uniform_value(x).value_or(0);
    refuse_bounded_if(value != std::floor(value) ||
                      std::abs(value) > (x.dtype() == DType::float32 ? 0x1p24 : 0x1p53) ||
                      x.dtype() == DType::boolean);
    return static_cast<int64_t>(value);
  });
  // Any two numbers lie on a line. A small constant, as in a variance's n - 1, shows that it is
  // one.
  int64_t constant = numbers[0];
  for (const int64_t number : numbers) constant -= number - numbers[0];
  if (std::abs(constant) <= 1) {
    return cast(constant < 0 && is_floating(dtype) ? maximum(linear(numbers), 0) : linear(numbers),
                dtype);
  }
  refuse_bounded_if(numbers[0] <= 0);
  return cast(length_of(numbers), dtype);
}

/// Padding stays where it is if each bounded axis keeps the room before it.
Value Lockstep::reshaped(const Row& row, const Bounded& x) {
  const Shape& shape = row[0].shape();
  const Values lengths = lengths_of(row);
  const Shape before = rooms_before(x.value.shape(), x.lengths);
  const Shape after = rooms_before(shape, lengths);
  if (before == after || row[0].size() == 0) return reshape(x.value, shape);
  refuse_bounded_if(before.empty() || after.empty());
  const Value places = gather(order_of_elements(x.value.shape(), x.lengths, false), 0,
                              order_of_elements(shape, lengths, true));
  const Value y = reshape(gather(flat(x.value), 0, places), shape);
  return with_padding({y, lengths}, scalar(y.graph(), 0, y.dtype()));
}

/// Each end of a slice along a bounded axis keeps its distance from one end of that axis.
Value Lockstep::sliced(const Row& row, const Bounded& x) {
  const auto [axis, start, step] = row[0].node().get<Range>();
  const Numbers starts = read_each(row, [](Value y) { return y.node().get<Range>().start; });
  const Numbers sizes = sizes_of(row, axis);
  if (!x.lengths[axis]) {
    refuse_bounded_if(varies(starts));
    return slice(x.value, axis, start, sizes[0], step);
  }
  for (const Value y : row)
    refuse_bounded_if(y.node().get<Range>().step != step || y.node().get<Range>().axis != axis ||
                      std::abs(step) != 1);
  const Numbers rooms = sizes_of(operands_at(row, 0), axis);
  const auto follows_end = [&](const Numbers& numbers) {
    if (!varies(numbers)) return integer(x.value.graph(), numbers[0]);
    for (size_t i = 0; i < row.size(); ++i)
      refuse_bounded_if(rooms[i] - numbers[i] != rooms[0] - numbers[0]);
    return x.lengths[axis] - (rooms[0] - numbers[0]);
  };
  const Value first = follows_end(starts);
  if (varies(sizes)) {
    refuse_bounded_if(sizes[0] == 0);
    lengths_.emplace_back(sizes, maximum(follows_end(sizes), 0));
  } else if (sizes[0] > 0) {
    const Value last = first + (sizes[0] - 1) * step;
    require_at_run_time(
        logical_and(minimum(first, last) >= 0, maximum(first, last) < x.lengths[axis]),
        "an index is past the elements that there are");
  }
  if (!varies(starts)) return slice(x.value, axis, start, sizes[0], step);
  return take_slices(x.value, axis, first + iota(first.graph(), sizes[0]) * step);
}

/// The parts move up, so that all padding comes last.
Value Lockstep::joined(const Row& row, const std::vector<Bounded>& parts) {
  const int64_t axis = row[0].node().get<AlongAxis>().axis;
  Values values;
  for (const Bounded& part : parts) values.push_back(part.value);
  const Value whole = concatenate(values, axis);
  if (!varies(sizes_of(row, axis))) return whole;

  const Value places = iota(whole.graph(), whole.size(axis));
  Value sources = places;
  Value length = integer(whole.graph(), 0);
  for (const auto& [value, lengths, most] : parts) {
    length = length + (lengths[axis] ? Operand(lengths[axis]) : Operand(value.size(axis)));
    if (lengths[axis])
      sources = sources + where(places >= length, value.size(axis) - lengths[axis], 0);
  }
  lengths_.emplace_back(sizes_of(row, axis), length);
  return take_slices(whole, axis, sources);
}

Value Lockstep::checked(const Row& row, const Bounded& x) {
  const Bounds& bounds = row[0].node().get<Bounds>();
  const Numbers lowest = read_each(row, [](Value y) { return y.node().get<Bounds>().lowest; });
  const Numbers highest = read_each(row, [](Value y) { return y.node().get<Bounds>().highest; });
  Graph& graph = x.value.graph();
  if (!varies(lowest) && !varies(highest))
    return check(with_padding(x, integer(graph, bounds.lowest)), bounds);
  const Value fits = logical_and(x.value >= linear(lowest), x.value <= linear(highest));
  require_at_run_time(with_padding({fits, x.lengths}, integer(graph, 1, DType::boolean)),
                      "an index or a count does not fit the elements that there are");
  return x.value;
}

}  // namespace penlight::aten
