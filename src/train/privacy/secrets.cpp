#include "train/privacy/secrets.h"

#include <cmath>
#include <cstring>
#include <numbers>

#include "core/platform.h"
#include "graph/ops.h"

namespace penlight::train {

using namespace graph;

namespace {

/// Half of the lanes: what NEON and SSE2 hold in a register.
using Words = uint32_t __attribute__((vector_size(16)));

template <int kBits>
[[gnu::always_inline]] inline void add_xor_rotate(Words& sum, Words term, Words& mixed) {
  sum += term;
  mixed ^= sum;
  mixed = mixed << kBits | mixed >> (32 - kBits);
}

[[gnu::always_inline]] inline void quarter_round(Words& a, Words& b, Words& c, Words& d) {
  add_xor_rotate<16>(a, b, d);
  add_xor_rotate<12>(c, d, b);
  add_xor_rotate<8>(a, b, d);
  add_xor_rotate<7>(c, d, b);
}

std::array<uint32_t, 11> new_secret() {
  std::array<uint32_t, 11> secret = {};
  platform::fill_randomly(secret);
  return secret;
}

}  // namespace

void chacha20(const std::array<uint32_t, 11>& secret, uint32_t first, CipherBlocks& blocks) {
  constexpr std::array<uint32_t, 4> kConstants = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574};
  for (uint32_t lane = 0; lane < kCipherLanes; lane += 4) {
    std::array<Words, 16> start = {};
    for (size_t i = 0; i < 4; ++i) start[i] += kConstants[i];
    for (size_t i = 0; i < secret.size(); ++i) start[i < 8 ? 4 + i : 5 + i] += secret[i];
    start[12] = Words{0, 1, 2, 3} + (first + lane);
    std::array<Words, 16> x = start;
    for (int round = 0; round < 20; round += 2) {
      quarter_round(x[0], x[4], x[8], x[12]);
      quarter_round(x[1], x[5], x[9], x[13]);
      quarter_round(x[2], x[6], x[10], x[14]);
      quarter_round(x[3], x[7], x[11], x[15]);
      quarter_round(x[0], x[5], x[10], x[15]);
      quarter_round(x[1], x[6], x[11], x[12]);
      quarter_round(x[2], x[7], x[8], x[13]);
      quarter_round(x[3], x[4], x[9], x[14]);
    }
    for (size_t i = 0; i < 16; ++i) {
      const Words sum = x[i] + start[i];
      std::memcpy(&blocks[i * kCipherLanes + lane], &sum, sizeof sum);
    }
  }
}

void fill_secretly(std::span<CipherBlocks> blocks, ThreadPool& pool) {
  constexpr int64_t kPerTile = 64;
  require(blocks.size() < UINT32_MAX / kCipherLanes, kInvalid, "the model is too large for noise");
  const std::array<uint32_t, 11> secret = new_secret();
  pool.for_each(ceil_div(std::ssize(blocks), kPerTile), [&](int64_t tile, int /*worker*/) {
    const auto end =
        static_cast<size_t>(std::min<int64_t>((tile + 1) * kPerTile, std::ssize(blocks)));
    for (auto i = static_cast<size_t>(tile * kPerTile); i < end; ++i) {
      chacha20(secret, static_cast<uint32_t>(i * kCipherLanes), blocks[i]);
    }
  });
}

/// By Box and Muller. The least of the 2^31 uniform numbers gives 6.66 deviations.
Value normal_from(Value bits) {
  const int64_t half = bits.size() / 2;
  const Value uniform = (abs(cast(slice(bits, 0, 0, half), DType::float32)) + 0.5) * 0x1p-31;
  const Value radius = sqrt(maximum(log(uniform) * -2, 0));
  const Value angle =
      cast(slice(bits, 0, half, half), DType::float32) * (std::numbers::pi * 0x1p-31);
  return concatenate({radius * cos(angle), radius * sin(angle)}, 0);
}

std::vector<int64_t> poisson_sample(int64_t count, double rate) {
  const std::array<uint32_t, 11> secret = new_secret();
  CipherBlocks words = {};
  std::vector<int64_t> sample;
  // The gaps between the numbers that are taken are geometric, so the cost is that of the sample.
  for (int64_t next = 0;; ++next) {
    const size_t word = 2 * sample.size() % words.size();
    if (word == 0) chacha20(secret, static_cast<uint32_t>(sample.size() / 8), words);
    const double uniform = (words[word] + (words[word + 1] + 0.5) * 0x1p-32) * 0x1p-32;
    const double gap = std::floor(std::log(uniform) / std::log1p(-rate));
    if (gap >= static_cast<double>(count - next)) return sample;
    sample.push_back(next += static_cast<int64_t>(gap));
  }
}

}  // namespace penlight::train
