#include "autodiff/accumulate.h"

#include <map>

#include "graph/ops.h"

namespace penlight::autodiff {

using namespace graph;

namespace {

/// Parts that follow each other along one axis, with zeros in the gaps.
struct Row {
  int64_t axis = 0;
  int64_t end = 0;
  Values parts;

  void fill_to(int64_t position, Value like) {
    if (position == end) return;
    Shape shape = like.shape();
    shape[axis] = position - end;
    parts.push_back(full(like.graph(), {DType::float32, shape}, 0));
    end = position;
  }

  void append(Value part, int64_t start) {
    fill_to(start, part);
    parts.push_back(part);
    end += part.size(axis);
  }
};

}  // namespace

Value accumulate(const Values& terms) {
  if (terms.size() == 1) return terms[0];
  Value total;
  const auto add = [&](Value term) { total = total ? total + term : term; };

  std::multimap<int64_t, Value> embedded_by_start;
  for (const Value term : terms) {
    if (term.is(Primitive::embed) && term.node().get<Range>().step == 1) {
      embedded_by_start.emplace(term.node().get<Range>().start, term);
    } else {
      add(term);
    }
  }

  std::vector<Row> rows;
  for (const auto& [start, term] : embedded_by_start) {
    const int64_t axis = term.node().get<Range>().axis;
    auto row = rows.begin();
    while (row != rows.end() && (row->axis != axis || row->end > start)) ++row;
    (row == rows.end() ? rows.emplace_back(Row{axis}) : *row).append(term.operand(0), start);
  }
  for (Row& row : rows) {
    row.fill_to(terms[0].size(row.axis), terms[0]);
    add(concatenate(row.parts, row.axis));
  }
  return total;
}

}  // namespace penlight::autodiff
