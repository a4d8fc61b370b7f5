#include <gmock/gmock.h>

#include "core/file.h"
#include "formats/listing.h"
#include "formats/ptd.h"
#include "formats/safetensors.h"

namespace penlight::formats {
namespace {

using core::NamedTensor;
using core::Tensor;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

std::string scratch_path() {
  return testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name();
}

File take_scratch_file() {
  File file{"scratch", map_file(scratch_path())};
  EXPECT_EQ(std::remove(scratch_path().c_str()), 0);
  return file;
}

/// As "name float32[2, 3]" and the elements.
std::map<std::string, std::vector<float>> summary(const std::vector<NamedTensor>& tensors) {
  std::map<std::string, std::vector<float>> lines;
  for (const auto& [name, tensor] : tensors) {
    lines[text(name, " ", dtype_name(tensor.dtype()), tensor.shape())] = floats(tensor);
  }
  return lines;
}

TensorFile sample_tensors() { return read_tensors(fixture("tensors.safetensors")); }

Program external_program(const std::string& name, const File& data) {
  return read_program(fixture("executorch/" + name + ".pte"), {&data, 1});
}

TEST(Safetensors, PyTorchsFileIsRead) {
  EXPECT_THAT(
      summary(sample_tensors().tensors),
      ElementsAre(Pair("count int64[]", ElementsAre(7)), Pair("empty float32[0, 2]", ElementsAre()),
                  Pair("half bfloat16[1]", ElementsAre(1.5)),
                  Pair("matrix float32[2, 3]", ElementsAre(0, 1, 2, 3, 4, 5))));
  EXPECT_THAT(sample_tensors().metadata, ElementsAre(Pair("note", "é\"\n")));
}

TEST(Safetensors, WhatIsWrittenReadsBack) {
  write_safetensors(scratch_path(), sample_tensors());
  const TensorFile found = read_tensors(take_scratch_file());
  EXPECT_EQ(summary(found.tensors), summary(sample_tensors().tensors));
  EXPECT_EQ(found.metadata, sample_tensors().metadata);
}

TEST(Safetensors, AShapeThatDisagreesWithItsBytesIsRefused) {
  const File file = patched(fixture("tensors.safetensors"), "[2,3]", "[2,4]");
  EXPECT_THAT(refusal(ErrorCode::invalid_file, [&] { read_tensors(file); }),
              HasSubstr("tensor 'matrix': shape [2, 4] takes 32 bytes"));
}

TEST(Ptd, WhatIsWrittenReadsBack) {
  write_ptd(scratch_path(), {}, sample_tensors().tensors);
  EXPECT_EQ(summary(read_tensors(take_scratch_file()).tensors), summary(sample_tensors().tensors));
}

TEST(Ptd, AFilterIsWrittenInTheOrderThatItsProgramStoresItIn) {
  const File original = fixture("executorch/channels_last_ext.ptd");
  const Program program = external_program("channels_last_ext", original);
  const Weight& filter = weight_named(program.methods.at(0), "0.weight");
  ASSERT_THAT(filter.stored_order, ElementsAre(0, 2, 3, 1));
  const Tensor stored = filter.value.permuted(filter.stored_order);
  const std::string elements = bytes_of({"", stored.buffer()});
  EXPECT_THAT(bytes_of(original), HasSubstr(elements));

  write_ptd(scratch_path(), program, {});
  const File written = take_scratch_file();
  EXPECT_THAT(bytes_of(written), HasSubstr(elements));
  EXPECT_EQ(summary(read_tensors(written).tensors), summary(read_tensors(original).tensors));
}

TEST(Ptd, WeightsUnderOneKeyMustStayEqual) {
  Program program;
  for (const char* name : {"a", "b"}) {
    const Weight weight{
        .names = {name}, .value = Tensor::zeros(DType::float32, {1}), .external_key = "key"};
    program.methods.push_back({.weights = {weight}});
  }
  const float one = 1;
  const NamedTensor changed{"a", Tensor::copy_of(DType::float32, {1}, &one)};
  EXPECT_THAT(
      refusal(ErrorCode::unsupported, [&] { write_ptd(scratch_path(), program, {&changed, 1}); }),
      HasSubstr("'a' and 'b' were equal at export"));
}

TEST(Ptd, AWeightThatNoFileHasIsNamed) {
  const File partial =
      patched(fixture("executorch/xor_ext.ptd"), "net.linear2.bias", "net.linear3.bias");
  EXPECT_THAT(refusal(ErrorCode::invalid_argument, [&] { external_program("xor_ext", partial); }),
              HasSubstr("'net.linear2.bias' outside itself, and no file"));
}

TEST(Ptd, EveryTruncationIsRefused) {
  const File whole = fixture("executorch/xor_ext.ptd");
  for (size_t size = 0; size < whole.bytes.size(); ++size) {
    refusal(ErrorCode::invalid_file, [&] { read_tensors({"part", whole.bytes.slice(0, size)}); });
  }
}

}  // namespace
}  // namespace penlight::formats
