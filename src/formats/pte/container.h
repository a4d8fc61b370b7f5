// Where a .pte keeps its bytes: constants, initial values, delegates and named data.
#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "formats/pte/flatbuffer.h"
#include "formats/untrusted.h"

namespace penlight::formats::pte {

/// The bytes of each segment in the list, whose offsets count from `base`.
std::vector<Buffer> read_segments(const std::vector<Table>& list, const Buffer& file,
                                  uint64_t base);

class Container {
 public:
  explicit Container(const Buffer& file);

  const Table& program() const { return program_; }

  /// The file stores no lengths, so these run to the end of their segment.
  Buffer constant(int64_t index) const;
  Buffer initial_value(int64_t group, int64_t index) const;

  Buffer delegate_data(const Table& delegate) const;
  /// Nothing if it is in a .ptd.
  std::optional<Buffer> named_data(std::string_view key) const;

  Allowance calls{kMaxCalls, "calls"};
  /// Lists are copied into every call that names them.
  Allowance arguments{32 * kMaxCalls, "arguments"};
  Allowance tensor_bytes;

 private:
  /// Tensors that share a segment.
  struct Group {
    int64_t segment = 0;
    std::vector<uint64_t> offsets;
  };

  static Group read_group(const Table& table);
  Buffer member(const Group& group, int64_t index) const;

  Table program_;
  std::vector<Buffer> segments_;
  Group constants_;
  std::vector<Group> initial_values_;
  /// Older files, and some options, keep these within the FlatBuffer.
  std::vector<Table> inline_constants_;
  std::vector<Table> inline_delegates_;
  std::map<std::string_view, int64_t> named_segments_;
};

}  // namespace penlight::formats::pte
