#include "commands/record.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdlib>

#include "data/names.h"
#include "json.h"
#include "penlight.hpp"

namespace penlight::cli {
namespace {

using Names = std::vector<std::string>;
using Numbers = std::vector<float>;

constexpr const char* kVersionKey = "penlight_data";
constexpr const char* kVersion = "1";

template <class Value>
struct Entry {
  const char* key;
  Value DataRecord::* member;
};

constexpr Entry<std::string> kWordEntries[] = {{"label_name", &DataRecord::label_name},
                                               {"label_number", &DataRecord::label_number},
                                               {"decimal", &DataRecord::decimal},
                                               {"header", &DataRecord::header},
                                               {"loss", &DataRecord::loss}};
/// These lists are stored as JSON.
constexpr Entry<Names> kNameEntries[] = {{"classes", &DataRecord::classes},
                                         {"features", &DataRecord::features}};
constexpr Entry<Numbers> kNumberEntries[] = {{"mean", &DataRecord::mean},
                                             {"std", &DataRecord::deviation}};

/// With the fewest digits that give it back: 0.1, not 0.100000001.
std::string shortest_text(float number) {
  for (int digits = FLT_DIG; digits < FLT_DECIMAL_DIG; ++digits) {
    std::string words = formatted("%.*g", digits, number);
    if (static_cast<float>(std::strtod(words.c_str(), nullptr)) == number) return words;
  }
  return formatted("%.*g", FLT_DECIMAL_DIG, number);
}

DataRecord from_metadata(const tooling::Metadata& metadata) {
  DataRecord record;
  for (const auto& [key, member] : kWordEntries) {
    if (metadata.contains(key)) record.*member = metadata.at(key);
  }
  for (const auto& [key, member] : kNameEntries) {
    if (!metadata.contains(key)) continue;
    detail::check(tooling::parse_list(metadata.at(key), &(record.*member)));
  }
  for (const auto& [key, member] : kNumberEntries) {
    if (!metadata.contains(key)) continue;
    detail::check(tooling::parse_list(metadata.at(key), &(record.*member)));
  }
  if (!std::ranges::all_of(record.mean, [](float mean) { return std::isfinite(mean); }) ||
      !std::ranges::all_of(record.deviation, [](float x) { return x > 0 && std::isfinite(x); })) {
    fail("the mean or the deviation is out of range");
  }
  return record;
}

std::optional<DataRecord> read_record(const std::string& path, const char* escape) {
  tooling::Metadata metadata;
  detail::check(tooling::read_metadata(path, &metadata));
  if (!metadata.contains(kVersionKey)) return std::nullopt;
  try {
    if (metadata[kVersionKey] != kVersion) {
      fail("it has version ", metadata[kVersionKey], ", and so needs a newer Penlight");
    }
    DataRecord record = from_metadata(metadata);
    record.source = path;
    record.escape = escape;
    return record;
  } catch (const std::runtime_error& error) {
    fail(path, ": its record of the data cannot be read: ", error.what(), escape);
  }
}

/// One value stands for every channel.
bool same_by_channel(const Numbers& a, const Numbers& b) {
  if (a.size() != 1 && b.size() != 1) return a == b;
  return std::ranges::count(a, b[0]) == std::ssize(a) &&
         std::ranges::count(b, a[0]) == std::ssize(b);
}

void refuse_contradictions(const DataOptions& given, const DataRecord& record) {
  const auto refuse = [&](const auto&... parts) {
    fail(record.source, " was trained with ", parts..., "; leave that option out", record.escape);
  };
  const auto compare_numbers = [&](const char* option, const Numbers& now, const Numbers& then) {
    if (now.empty() || then.empty() || same_by_channel(now, then)) return;
    refuse(option, " ", list_text(then), ", not ", list_text(now));
  };
  const auto compare_names = [&](const char* option, const Names& now, const Names& then) {
    const std::vector<std::optional<size_t>> places = match_names(now, then);
    for (size_t i = 0; i < std::min(now.size(), then.size()); ++i) {
      if (places[i] != i) refuse("'", then[i], "' where ", option, " has '", now[i], "'");
    }
  };
  compare_numbers("--mean", given.mean, record.mean);
  compare_numbers("--std", given.deviation, record.deviation);
  compare_names("--classes", given.classes, record.classes);
  compare_names("--features", given.features, record.features);
  if (!given.features.empty() && !record.features.empty() &&
      given.features.size() != record.features.size()) {
    refuse("--features ", record.features, ", not ", given.features);
  }
}

}  // namespace

std::string list_text(const Numbers& numbers) {
  std::string words;
  for (const float number : numbers) words += text(words.empty() ? "" : ",", shortest_text(number));
  return words;
}

DataRecord find_record(const Options& options) {
  std::optional<DataRecord> record;
  if (options.resume && exists(options.checkpoint)) {
    record = read_record(options.checkpoint, "; or start a new run, with another --checkpoint");
  }
  for (size_t i = options.weights.size(); i > 0 && !record && !options.ignore_record; --i) {
    record = read_record(options.weights[i - 1], "; or give --ignore-record to read the data anew");
  }
  if (!record) return {};
  refuse_contradictions(options.reading, *record);
  return *record;
}

DataRecord record_of(const Table& table, const DataOptions& reading) {
  DataRecord record = reading.recorded;
  record.classes = table.classes.empty() ? reading.known_classes() : table.classes;
  if (record.features.empty()) record.features = table.features;
  if (!table.label_name.empty()) record.label_name = table.label_name;
  if (!table.label_number.empty()) record.label_number = table.label_number;
  if (!reading.decimal.empty()) record.decimal = reading.decimal;
  if (!reading.header.empty()) record.header = reading.header;
  if (!table.columns.empty() && table.columns[0].pixels) {
    if (record.mean.empty()) record.mean = reading.mean.empty() ? Numbers{0} : reading.mean;
    if (record.deviation.empty()) {
      record.deviation = reading.deviation.empty() ? Numbers{1} : reading.deviation;
    }
  }
  return record;
}

void require_same_reading(const DataRecord& saved, const DataRecord& now) {
  const auto compare = [&](const char* option, std::string DataRecord::* member) {
    if (folded(saved.*member) == folded(now.*member)) return;
    fail(saved.source, ": the run was started with ", option, " ",
         (saved.*member).empty() ? "(the default)" : saved.*member, ", and cannot go on with ",
         (now.*member), saved.escape);
  };
  if (!saved.label_name.empty()) compare("--label-column", &DataRecord::label_name);
  if (!saved.label_number.empty()) compare("--label-column", &DataRecord::label_number);
  compare("--decimal", &DataRecord::decimal);
}

tooling::Metadata to_metadata(const DataRecord& record) {
  tooling::Metadata metadata = {{kVersionKey, kVersion}};
  for (const auto& [key, member] : kWordEntries) {
    if (!(record.*member).empty()) metadata[key] = composed(record.*member);
  }
  for (const auto& [key, member] : kNameEntries) {
    Names names = record.*member;
    std::ranges::transform(names, names.begin(), composed);
    if (!names.empty()) metadata[key] = Json(names).text();
  }
  for (const auto& [key, member] : kNumberEntries) {
    if (!(record.*member).empty()) metadata[key] = text("[", list_text(record.*member), "]");
  }
  return metadata;
}

}  // namespace penlight::cli
