// The fields that we use of ExecuTorch's program.fbs and flat_tensor.fbs, by their numbers.
#pragma once

#include <cstdint>

#include "formats/pte/flatbuffer.h"

namespace penlight::formats::pte::schema {

/// The only field of a table that wraps a value, a list, a union or bytes.
inline constexpr Field kContent = 0;

// clang-format off
namespace program {
inline constexpr Field kPlans = 1, kInlineConstants = 2, kInlineDelegates = 3, kSegments = 4,
                       kConstants = 5, kInitialValues = 6, kNamedData = 7;
}
namespace segment { inline constexpr Field kOffset = 0, kSize = 1; }
namespace subsegments { inline constexpr Field kSegment = 0, kOffsets = 1; }
namespace named_data { inline constexpr Field kKey = 0, kSegment = 1, kLayout = 2; }

namespace plan {
inline constexpr Field kName = 0, kTrees = 1, kValues = 2, kInputs = 3, kOutputs = 4, kChains = 5,
                       kOperators = 6, kDelegates = 7;
}
namespace trees { inline constexpr Field kInputs = 0, kOutputs = 1; }
namespace chain { inline constexpr Field kInstructions = 2; }
namespace operator_name { inline constexpr Field kName = 0, kOverload = 1; }
namespace delegate { inline constexpr Field kBackend = 0, kData = 1; }
namespace delegate_data { inline constexpr Field kInSegment = 0, kIndex = 1; }

namespace tensor {
inline constexpr Field kType = 0, kStorageOffset = 1, kSizes = 2, kOrder = 3, kRequiresGrad = 4,
                       kData = 5, kAllocation = 6, kDynamism = 8, kExtra = 9;
}
namespace allocation { inline constexpr Field kArena = 0, kOffsetLow = 1, kOffsetHigh = 2; }
namespace extra { inline constexpr Field kInitialValues = 0, kName = 1, kExternal = 2; }

namespace call { inline constexpr Field kCallee = 0, kArguments = 1; }
namespace move { inline constexpr Field kFrom = 0, kTo = 1; }
namespace jump { inline constexpr Field kCondition = 0, kDestination = 1; }

namespace flat_tensor { inline constexpr Field kSegments = 1, kNamedData = 2; }
namespace layout { inline constexpr Field kType = 0, kSizes = 1, kOrder = 2; }
// clang-format on

enum class ValueKind : uint8_t {
  none = 1,
  integer,
  boolean,
  real,
  tensor,
  string,
  integer_list,
  real_list,
  boolean_list,
  tensor_list,
  optional_tensor_list,
};

enum class InstructionKind : uint8_t { kernel = 1, delegate, move, jump_if_false, free };

enum class Dynamism : uint8_t { fixed, bounded, unbounded };

}  // namespace penlight::formats::pte::schema
