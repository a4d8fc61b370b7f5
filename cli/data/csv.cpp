#include "data/csv.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>

#include "data/csv_layout.h"
#include "data/csv_numbers.h"

namespace penlight::cli {
namespace {

const std::string& cell_at(const CsvLayout& layout, const CsvRows& row, size_t column) {
  if (column >= row.cells().size() || row.cells()[column].empty()) {
    fail(layout.place(row.number(), column), " is empty");
  }
  return row.cells()[column];
}

double number_at(const CsvLayout& layout, const CsvRows& row, size_t column) {
  const std::string& cell = cell_at(layout, row, column);
  const std::optional<double> number = parse_number(cell, layout.decimal_mark);
  if (number && std::abs(*number) <= FLT_MAX) return *number;
  const char* mark = layout.decimal_mark == '.' ? "point" : "comma";
  fail(layout.place(row.number(), column), ": '", cell, "' ",
       number            ? "is too large for float32"
       : is_number(cell) ? text("does not fit the file's decimal ", mark)
                         : "is not a number",
       column == layout.label || is_number(cell) ? "" : "; --features can leave a column out");
}

void check_row(const CsvLayout& layout, const CsvRows& row) {
  if (row.unclosed()) fail("row ", row.number(), " opens a quote that is never closed");
  if (row.cells().size() > layout.names.size()) {
    fail(layout.place(row.number(), row.cells().size() - 1), " is outside the table, which has ",
         layout.names.size(), " columns",
         row.delimiter() == ',' ? "; a number with a comma in it needs quotes" : "");
  }
}

/// The names in the label column, in alphabetical order; none if it holds numbers.
std::vector<std::string> find_classes(const CsvLayout& layout) {
  CsvRows rows = layout.rows;
  const size_t column = *layout.label;
  if (!rows.next() || is_number(cell_at(layout, rows, column))) return {};
  const std::string first = rows.cells()[column];
  std::map<std::string, std::string> spellings;
  do {
    check_row(layout, rows);
    const std::string& cell = cell_at(layout, rows, column);
    if (is_number(cell)) {
      fail(layout.place(rows.number(), column), ": the label '", cell, "' is a number, but the ",
           "first one, '", first, "', is not; if both are classes, list them with --classes");
    }
    spellings.emplace(lower_case(cell), cell);
  } while (rows.next());
  std::vector<std::string> classes;
  classes.reserve(spellings.size());
  for (const auto& [lower, spelling] : spellings) classes.push_back(spelling);
  return classes;
}

Column read_labels(const CsvLayout& layout, const std::vector<std::string>& classes) {
  std::map<std::string, size_t> indices;
  for (size_t i = 0; i < classes.size(); ++i) indices.emplace(lower_case(classes[i]), i);
  const auto label_of = [&](const CsvRows& row) -> double {
    if (classes.empty()) return number_at(layout, row, *layout.label);
    const std::string& cell = cell_at(layout, row, *layout.label);
    const auto found = indices.find(lower_case(cell));
    if (found != indices.end()) return static_cast<double>(found->second);
    fail(layout.place(row.number(), *layout.label), ": '", cell, "' is none of the classes ",
         classes);
  };
  Spool spool;
  for (CsvRows rows = layout.rows; rows.next();) {
    const double label = label_of(rows);
    spool.write(&label, sizeof label);
  }
  return label_column(kFloat64, spool.finish());
}

Column read_features(const CsvLayout& layout) {
  Spool spool;
  std::vector<float> values(layout.features.size());
  int64_t count = 0;
  for (CsvRows rows = layout.rows; rows.next(); ++count) {
    check_row(layout, rows);
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = static_cast<float>(number_at(layout, rows, layout.features[i]));
    }
    spool.write(values.data(), values.size() * sizeof(float));
  }
  return dense_column("features", kFloat32, {count, std::ssize(values)}, spool.finish());
}

}  // namespace

Table read_csv(const Bytes& bytes, const DataOptions& options) {
  const Bytes words = as_utf8(bytes);
  const CsvLayout layout = find_layout(words.view, options);
  Table table{.columns = {read_features(layout)}, .positional = true};
  if (!layout.names.back().empty()) {
    for (const size_t column : layout.features) table.features.push_back(layout.names[column]);
  }
  if (layout.label && options.needs_labels) {
    table.classes = options.classes.empty() ? find_classes(layout) : options.classes;
    table.columns.push_back(read_labels(layout, table.classes));
  }
  return table;
}

}  // namespace penlight::cli
