#include "formats/zip.h"

#include <gmock/gmock.h>

#include "formats/listing.h"

namespace penlight::formats {
namespace {

TEST(Zip, EachKindOfBlockIsInflated) {
  Zip zip(fixture("zip64.zip").bytes);
  EXPECT_EQ(characters(zip.read("stored")), "as it is");
  EXPECT_EQ(characters(zip.read("raw_block")), "not worth packing");
  EXPECT_EQ(characters(zip.read("fixed_codes")), "abcabcabcabc");
  std::string squares = "[0";
  for (int i = 1; i < 1000; ++i) squares += text(", ", i * i);
  EXPECT_EQ(characters(zip.read("own_codes")), squares + "]" + std::string(1000, 'x'));
}

TEST(Zip, AnotherCompressionIsRefused) {
  refusal(ErrorCode::unsupported, [] { Zip(fixture("zip64.zip").bytes).read("bzip2"); });
}

TEST(Zip, AnEntryThatFailsItsChecksumIsRefused) {
  const File damaged = patched(fixture("zip64.zip"), "worth", "worse");
  refusal(ErrorCode::invalid_file, [&] { Zip(damaged.bytes).read("raw_block"); });
}

}  // namespace
}  // namespace penlight::formats
