// A seeded share of what the fuzzers try. PENLIGHT_DAMAGED_FILES sets how many for each test.

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <vector>

#include "fuzz/damage.h"
#include "fuzz/targets.h"

namespace penlight::fuzz {
namespace {

void replay(bool (*use)(const std::string&), const std::vector<const char*>& paths) {
  std::vector<std::string> files;
  for (const char* path : paths) {
    std::ifstream file(PENLIGHT_TEST_DATA "/" + std::string(path), std::ios::binary);
    files.emplace_back(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
    ASSERT_TRUE(use(files.back())) << path;
  }
  const char* asked = std::getenv("PENLIGHT_DAMAGED_FILES");
  const size_t count = asked != nullptr ? std::strtoul(asked, nullptr, 10) : 400;
  size_t accepted = 0;
  for (uint32_t seed = 0; seed < count; ++seed) {
    EXPECT_NO_THROW(accepted += use(damaged(files[seed % files.size()], seed)) ? 1 : 0)
        << paths[seed % files.size()] << ", seed " << seed;
  }
  // Otherwise the damage is too light to matter, or too heavy to reach anything.
  EXPECT_GT(accepted, count / 20);
  EXPECT_LT(accepted, count - count / 20);
}

TEST(DamagedFiles, ModelsRunOrAreRefused) {
  replay(use_model, {"api/xor.pt2", "api/power.pt2", "api/convolutional.pt2",
                     "formats/features.pt2", "formats/executorch/xor.pte"});
}

TEST(DamagedFiles, TensorsLoadOrAreRefused) {
  replay(use_tensors, {"api/xor.safetensors", "api/checkpoint_v1.safetensors",
                       "formats/tensors.safetensors", "formats/executorch/xor_ext.ptd"});
}

#ifdef PENLIGHT_FUZZ_DATA
TEST(DamagedFiles, DataIsReadOrRefused) {
  replay(use_data, {"datasets/plain.csv", "datasets/spreadsheet.csv", "datasets/fortran.npy",
                    "datasets/compressed.npz", "datasets/images.idx", "datasets/image.png",
                    "datasets/image.jpg", "api/xor.safetensors"});
}
#endif

}  // namespace
}  // namespace penlight::fuzz
