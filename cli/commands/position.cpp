#include "commands/position.h"

#include <charconv>
#include <cstdlib>

#include "text.h"

namespace penlight::cli {
namespace {

const std::string& entry(const Extras& extras, const std::string& key) {
  const auto found = extras.find(key);
  if (found == extras.end())
    fail("this checkpoint is not from `penlight train`: it has no '", key, "'");
  return found->second;
}

int64_t count_entry(const Extras& extras, const std::string& key) {
  const std::string& digits = entry(extras, key);
  int64_t count = -1;
  std::from_chars(digits.data(), digits.data() + digits.size(), count);
  if (count < 0) fail("the checkpoint's '", key, "' is '", digits, "', which is not a count");
  return count;
}

}  // namespace

Extras to_extras(const Position& position, Extras settings) {
  settings["epoch"] = text(position.epoch);
  settings["batch"] = text(position.batch);
  settings["step"] = text(position.step);
  settings["loss_sum"] = formatted("%.17g", position.loss_sum);
  settings["samples"] = text(position.samples);
  if (position.best_epoch > 0) {
    settings["best_epoch"] = text(position.best_epoch);
    settings["best_loss"] = formatted("%.17g", position.best_loss);
  }
  return settings;
}

Position from_extras(const Extras& extras, const Extras& settings) {
  Position position{.epoch = count_entry(extras, "epoch"),
                    .batch = count_entry(extras, "batch"),
                    .step = count_entry(extras, "step"),
                    .loss_sum = std::strtod(entry(extras, "loss_sum").c_str(), nullptr),
                    .samples = count_entry(extras, "samples")};
  if (extras.contains("best_epoch")) {
    position.best_epoch = count_entry(extras, "best_epoch");
    position.best_loss = std::strtod(entry(extras, "best_loss").c_str(), nullptr);
  }
  for (const auto& [key, value] : settings) {
    const std::string saved = extras.contains(key) ? extras.at(key) : kNotGiven;
    if (saved == value) continue;
    fail("the run was started with ", key, " ", saved, ", and cannot go on with ", value);
  }
  return position;
}

}  // namespace penlight::cli
