#include "commands/profile.h"

#include <algorithm>
#include <map>

#include "commands/terminal.h"
#include "text.h"

namespace penlight::cli {

void Profile::add(std::vector<KernelTime> step) {
  last_ = std::move(step);
  times_.resize(last_.size());
  for (size_t i = 0; i < last_.size(); ++i) {
    times_[i].push_back(static_cast<double>(last_[i].duration_ns));
  }
}

std::vector<Profile::Row> Profile::rows(bool by_detail) const {
  std::vector<Row> rows;
  std::map<std::string, size_t> places;
  for (size_t i = 0; i < last_.size(); ++i) {
    const std::string detail = by_detail ? last_[i].detail : "";
    const auto [place, is_new] = places.emplace(last_[i].name + " " + detail, rows.size());
    if (is_new) rows.push_back({last_[i].name, detail});
    Row& row = rows[place->second];
    ++row.calls;
    row.flops += static_cast<double>(last_[i].flops);
    row.ns += median(times_[i]);
  }
  std::sort(rows.begin(), rows.end(), [](const Row& a, const Row& b) { return a.ns > b.ns; });
  return rows;
}

void Profile::print() const {
  constexpr size_t kMostRows = 25;
  double total_ns = 0;
  for (const Row& row : rows(false)) total_ns += row.ns;
  for (const bool by_detail : {false, true}) {
    std::vector<std::vector<std::string>> table = {
        {"kernel", by_detail ? "shapes" : "", "calls", "ms", "share", "GFLOP/s"}};
    for (const Row& row : rows(by_detail)) {
      if (table.size() > kMostRows) break;
      table.push_back({row.name, row.detail, text(row.calls), formatted("%.3f", row.ns / 1e6),
                       formatted("%.1f%%", 100 * row.ns / total_ns),
                       row.flops > 0 ? formatted("%.1f", row.flops / row.ns) : ""});
    }
    cli::print("");
    print_table(table, 2);
  }
}

void Profile::add_to(Json& json) const {
  for (const bool by_detail : {false, true}) {
    std::vector<Json> list;
    for (const Row& row : rows(by_detail)) {
      Json& item = list.emplace_back().set("name", row.name);
      if (by_detail) item.set("shapes", row.detail);
      item.set("calls", row.calls).set("ms", row.ns / 1e6).set("gflops", row.flops / row.ns);
    }
    json.set(by_detail ? "calls" : "kernels", list);
  }
}

std::string Profile::trace() const {
  std::vector<Json> events;
  for (const KernelTime& kernel : last_) {
    events.emplace_back()
        .set("name", kernel.name)
        .set("ph", "X")
        .set("pid", 1)
        .set("tid", 1)
        .set("ts", static_cast<double>(kernel.start_ns - last_[0].start_ns) / 1e3)
        .set("dur", static_cast<double>(kernel.duration_ns) / 1e3)
        .set("args", Json().set("shapes", kernel.detail).set("flops", kernel.flops));
  }
  return Json().set("traceEvents", events).text() + "\n";
}

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

}  // namespace penlight::cli
