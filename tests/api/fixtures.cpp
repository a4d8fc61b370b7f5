#include "api/fixtures.h"

#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <iterator>

namespace penlight::test {

std::string data_path(const std::string& name) { return PENLIGHT_TEST_DATA "/api/" + name; }

ScratchFile::ScratchFile() {
  static int serial = 0;
  path =
      testing::TempDir() + "penlight-" + std::to_string(getpid()) + "-" + std::to_string(++serial);
}

ScratchFile::~ScratchFile() { std::remove(path.c_str()); }

std::string read_bytes(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void write_bytes(const std::string& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

TrainingModule load_xor(int threads) {
  return TrainingModule::load(data_path("xor.pt2"),
                              {.loss = Loss::cross_entropy, .threads = threads});
}

std::vector<Tensor> xor_batch(int64_t size) {
  static constexpr float kCases[] = {0, 0, 0, 1, 1, 0, 1, 1};
  static constexpr int64_t kLabels[] = {0, 1, 1, 0};
  return {Tensor(kCases, {size, 2}), Tensor(kLabels, {size})};
}

TrainingModule load_convolutional(int threads) {
  return TrainingModule::load(data_path("convolutional.pt2"), {.threads = threads});
}

ConvolutionalBatch::ConvolutionalBatch(int64_t size) {
  const Tensors file = load_tensors(data_path("convolutional.safetensors"));
  for (int64_t i = 0; i < size; ++i) {
    const std::span<const float> sample = file.at("x").elements().subspan(i % 4 * 300, 300);
    pixels_.insert(pixels_.end(), sample.begin(), sample.end());
    labels_.push_back(file.at("labels").elements<int64_t>()[i % 4]);
  }
}

std::vector<Tensor> ConvolutionalBatch::tensors() const {
  const int64_t size = std::ssize(labels_);
  return {Tensor(pixels_, {size, 3, 10, 10}), Tensor(labels_, {size})};
}

std::vector<float> values(const Tensor& tensor) {
  return {tensor.elements().begin(), tensor.elements().end()};
}

std::string bits(const Module& module) {
  std::string bytes;
  for (const Tensor& tensor : module.state_dict()) {
    bytes.append(static_cast<const char*>(tensor.data()), tensor.byte_size());
  }
  return bytes;
}

void expect_error(Status status, const std::string& words, const std::function<void()>& call) {
  try {
    call();
    ADD_FAILURE() << "expected an error with '" << words << "'";
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), status) << error.what();
    EXPECT_THAT(error.what(), testing::HasSubstr(words));
  }
}

void expect_near(const Tensor& actual, const std::vector<float>& expected, float tolerance) {
  EXPECT_THAT(values(actual), testing::Pointwise(testing::FloatNear(tolerance), expected))
      << actual.name();
}

}  // namespace penlight::test
