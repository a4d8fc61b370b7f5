#include "train/privacy/secrets.h"

#include <gmock/gmock.h>

#include <set>

namespace penlight::train {
namespace {

std::vector<uint32_t> block_of(const CipherBlocks& blocks, size_t lane) {
  std::vector<uint32_t> words;
  for (size_t i = lane; i < blocks.size(); i += kCipherLanes) words.push_back(blocks[i]);
  return words;
}

TEST(Secrets, EachLaneGivesTheBlockOfRfc8439) {
  // Section 2.3.2, whose block has the number 1.
  const std::array<uint32_t, 11> secret = {0x03020100, 0x07060504, 0x0b0a0908, 0x0f0e0d0c,
                                           0x13121110, 0x17161514, 0x1b1a1918, 0x1f1e1d1c,
                                           0x09000000, 0x4a000000, 0};
  for (uint32_t lane = 0; lane < kCipherLanes; ++lane) {
    CipherBlocks blocks = {};
    chacha20(secret, 1 - lane, blocks);
    EXPECT_THAT(
        block_of(blocks, lane),
        testing::ElementsAre(0xe4e7f110, 0x15593bd1, 0x1fdd0f50, 0xc47120a3, 0xc7f4d1c7, 0x0368c033,
                             0x9aaa2204, 0x4e6cd4c3, 0x466482d2, 0x09aa9f07, 0x05d7c214, 0xa2028bd9,
                             0xd19c12b5, 0xb94e16de, 0xe883d0cb, 0x4e3c50a2));
  }
}

TEST(Secrets, NoBlockComesTwice) {
  ThreadPool pool(3);
  std::vector<CipherBlocks> stream(200);
  std::set<std::vector<uint32_t>> seen;
  for (int fill = 0; fill < 2; ++fill) {
    fill_secretly(stream, pool);
    for (const CipherBlocks& blocks : stream) {
      for (size_t lane = 0; lane < kCipherLanes; ++lane) seen.insert(block_of(blocks, lane));
    }
  }
  EXPECT_EQ(seen.size(), 2 * stream.size() * kCipherLanes);
}

}  // namespace
}  // namespace penlight::train
