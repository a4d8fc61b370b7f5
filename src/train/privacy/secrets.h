// Random numbers that nobody can predict or repeat, whatever the module's seed.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/thread_pool.h"
#include "graph/graph.h"

namespace penlight::train {

/// ChaCha20 makes eight blocks at a time, and gives the first word of each, then the second...
inline constexpr size_t kCipherLanes = 8;
using CipherBlocks = std::array<uint32_t, 16 * kCipherLanes>;

/// The blocks of RFC 8439 from the one numbered `first`. The secret is its key, then its nonce.
void chacha20(const std::array<uint32_t, 11>& secret, uint32_t first, CipherBlocks& blocks);

/// With ChaCha20, under a new key from the system.
void fill_secretly(std::span<CipherBlocks> blocks, ThreadPool& pool);

/// A standard normal number for each of an even count of random int32.
graph::Value normal_from(graph::Value bits);

/// In rising order, each number below `count` with the chance `rate`.
std::vector<int64_t> poisson_sample(int64_t count, double rate);

}  // namespace penlight::train
