#include "data/csv_layout.h"

#include <algorithm>
#include <map>

#include "data/csv_numbers.h"

namespace penlight::cli {
namespace {

using Cells = std::vector<std::string>;

/// How many rows are looked at to find the table.
constexpr int kSampledRows = 100;

size_t count_numbers(const Cells& cells) {
  return std::count_if(cells.begin(), cells.end(), is_number);
}

/// The delimiter that splits the most rows into cells with numbers among them. A comma
/// comes last, since "1,5;2,5" also splits at commas.
char find_delimiter(std::string_view words) {
  char best = ',';
  int most = 0;
  for (const char delimiter : {'\t', ';', '|', ','}) {
    CsvRows rows(words, delimiter);
    int split = 0;
    for (int row = 0; row < kSampledRows && rows.next(); ++row) {
      const size_t numbers = count_numbers(rows.cells());
      if (rows.cells().size() > 1 && numbers > 0) ++split;
    }
    // A title with a comma in it must not hand a file of decimal commas to the comma.
    if (split > (delimiter == ',' ? 2 * most : most)) {
      best = delimiter;
      most = split;
    }
  }
  return best;
}

/// The commonest width of the first rows that hold numbers.
size_t find_width(CsvRows rows) {
  std::map<size_t, int> counts;
  for (int row = 0; row < kSampledRows && rows.next(); ++row) {
    if (count_numbers(rows.cells()) > 0) ++counts[rows.cells().size()];
  }
  if (counts.empty()) fail("found no rows of numbers");
  const auto rarer = [](const auto& a, const auto& b) { return a.second < b.second; };
  return std::max_element(counts.rbegin(), counts.rend(), rarer)->first;
}

bool is_label_name(const std::string& name, const DataOptions& options) {
  const std::string lower = lower_case(name);
  if (!options.label_column.empty()) {
    return lower == lower_case(options.label_column) && !is_number(name);
  }
  return lower == "label" || lower == "labels" || lower == "target" || lower == "class";
}

/// Skips titles. The header is the last full row without numbers before the data, or a full row
/// that names the label column: pandas heads unnamed features 0, 1, 2.
void find_header(CsvLayout& layout, const DataOptions& options) {
  const size_t width = find_width(layout.rows);
  const auto names_label = [&](const std::string& name) { return is_label_name(name, options); };
  for (CsvRows rows = layout.rows; rows.next(); layout.rows = rows) {
    const Cells& cells = rows.cells();
    const size_t numbers = count_numbers(cells);
    if (cells.size() >= width && std::any_of(cells.begin(), cells.end(), names_label)) {
      layout.names = cells;
      layout.rows = rows;
      return;
    }
    if (numbers == 0 && cells.size() >= width) layout.names = cells;
    const bool title = layout.names.empty() && cells.size() < width && !is_number(cells[0]);
    if (numbers > 0 && !title) break;
  }
  if (layout.names.empty()) layout.names.resize(width);
}

std::optional<size_t> find_label(const CsvLayout& layout, const DataOptions& options) {
  const Cells& names = layout.names;
  std::optional<size_t> label;
  for (size_t column = 0; column < names.size(); ++column) {
    const bool numbered = options.label_column == std::to_string(column + 1);
    if (!numbered && !is_label_name(names[column], options)) continue;
    if (label) {
      fail("columns ", *label + 1, " ('", names[*label], "') and ", column + 1, " ('",
           names[column], "') could both be the label; choose one with --label-column");
    }
    label = column;
  }
  if (label || (!options.needs_labels && options.label_column.empty())) return label;
  if (names.back().empty()) {
    fail("there is no header; give the label column's number, from 1 to ", names.size(),
         ", with --label-column");
  }
  fail("no column is named '", options.label_column.empty() ? "label" : options.label_column,
       "'; choose one of ", names, " with --label-column");
}

/// Those that the options name; or else every other column, but for those that a header leaves
/// unnamed at the left (a margin, or the row numbers that pandas and R write) and for spacers.
std::vector<size_t> find_features(const CsvLayout& layout, const DataOptions& options) {
  const Cells& names = layout.names;
  const bool has_header = !names.back().empty();
  std::vector<size_t> features;
  std::multimap<std::string, size_t> by_name;
  size_t column = 0;
  while (has_header && names[column].empty()) ++column;
  CsvRows first = layout.rows;
  first.next();
  for (; column < names.size(); ++column) {
    const bool is_spacer = has_header && names[column].empty() && column < first.cells().size() &&
                           first.cells()[column].empty();
    if (column == layout.label || is_spacer) continue;
    features.push_back(column);
    by_name.emplace(lower_case(names[column]), column);
  }
  if (features.empty()) fail("there is no column of features beside the labels");
  if (options.features.empty()) return features;
  if (!has_header) {
    if (options.features.size() == features.size()) return features;
    fail("there is no header to find the features ", options.features, " in");
  }
  features.resize(options.features.size());
  for (size_t i = 0; i < features.size(); ++i) {
    const auto [found, end] = by_name.equal_range(lower_case(options.features[i]));
    if (found == end) fail("no column is named '", options.features[i], "', which is a feature");
    features[i] = found->second;
    by_name.erase(found);
  }
  return features;
}

/// The first number that reads only one way settles it. "1,234" reads both ways.
char find_decimal_mark(const CsvLayout& layout) {
  std::string doubt;
  for (CsvRows rows = layout.rows; rows.next();) {
    for (size_t column = 0; column < std::min(rows.cells().size(), layout.names.size()); ++column) {
      const std::string& cell = rows.cells()[column];
      if (cell.find_first_of(".,") == cell.npos) continue;
      const bool with_point = parse_number(cell, '.').has_value();
      if (with_point != parse_number(cell, ',').has_value()) return with_point ? '.' : ',';
      // Only where semicolons part the cells is a point likely to group thousands.
      const bool doubtful = cell.find(',') != cell.npos || rows.delimiter() == ';';
      if (with_point && doubtful && doubt.empty()) {
        doubt = text(layout.place(rows.number(), column), ": '", cell, "'");
      }
    }
  }
  if (doubt.empty()) return '.';
  fail(doubt, " could be a fraction or a number of thousands; give --decimal point or ",
       "--decimal comma");
}

}  // namespace

std::string CsvLayout::place(int64_t row, size_t column) const {
  const bool named = column < names.size() && !names[column].empty();
  return text("row ", row, ", column ", column + 1, named ? text(" ('", names[column], "')") : "");
}

CsvLayout find_layout(std::string_view words, const DataOptions& options) {
  CsvLayout layout{.rows = {words, find_delimiter(words)}};
  find_header(layout, options);
  layout.label = find_label(layout, options);
  layout.features = find_features(layout, options);
  if (options.decimal.empty()) layout.decimal_mark = find_decimal_mark(layout);
  if (options.decimal == "comma") layout.decimal_mark = ',';
  return layout;
}

}  // namespace penlight::cli
