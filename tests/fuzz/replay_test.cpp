// A seeded share of what the fuzzer tries. PENLIGHT_DAMAGED_FILES sets how many for each reader.

#include <gtest/gtest.h>

#include <cstdlib>

#include "fuzz/readers.h"

namespace penlight::fuzz {
namespace {

class DamagedFiles : public testing::TestWithParam<size_t> {};

TEST_P(DamagedFiles, AreUsedOrRefused) {
  const Reader& reader = readers()[GetParam()];
  std::vector<std::string> files;
  for (const std::string& path : reader.seeds()) {
    if (std::string file = read_whole(path); reader.use(file)) files.push_back(std::move(file));
  }
  ASSERT_GE(files.size(), 4);

  const char* asked = std::getenv("PENLIGHT_DAMAGED_FILES");
  const size_t count = asked != nullptr ? std::strtoul(asked, nullptr, 10) : 100;
  size_t accepted = 0;
  for (uint32_t seed = 0; seed < count; ++seed) {
    std::string bytes = files[seed % files.size()];
    Damage damage(seed);
    do reader.damage(bytes, damage);
    while (damage.one_in(2));
    EXPECT_NO_THROW(accepted += reader.use(bytes) ? 1 : 0) << "seed " << seed;
  }
  // Otherwise the damage is too light to matter, or too heavy to reach anything.
  EXPECT_GT(accepted, count / 10);
  EXPECT_LT(accepted, count - count / 10);
}

INSTANTIATE_TEST_SUITE_P(, DamagedFiles, testing::Range<size_t>(0, readers().size()),
                         [](const auto& test) { return readers()[test.param].name; });

}  // namespace
}  // namespace penlight::fuzz
