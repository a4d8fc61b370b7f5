// Telling that the process is a forked child, in which only the forking thread lives on.
#pragma once

#include <cstdint>

namespace penlight {

/// Grows by one in the child of each fork after the first call.
uint32_t fork_count() noexcept;

}  // namespace penlight
