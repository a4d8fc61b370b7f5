// The record of how training read its data, as the metadata of weights and checkpoints holds it.
#pragma once

#include "commands/commands.h"
#include "data/column.h"
#include "penlight/internal/tooling.hpp"

namespace penlight::cli {

/// That of the checkpoint, when a run is resumed; or else that of the last of --weights which has
/// one. It may be empty. Fails if the options contradict it.
DataRecord find_record(const Options& options);

/// What was recorded, with what reading `table` has added to it.
DataRecord record_of(const Table& table, const DataOptions& reading);

/// Fails unless a resumed run has read its CSV file as the saved one did.
void require_same_reading(const DataRecord& saved, const DataRecord& now);

tooling::Metadata to_metadata(const DataRecord& record);

/// As an option takes them, with the fewest digits that give each back.
std::string list_text(const std::vector<float>& numbers);

}  // namespace penlight::cli
