// The models of tests/data/api, their inputs, and matchers.
#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <string>
#include <vector>

#include "penlight.hpp"

namespace penlight::test {

std::string data_path(const std::string& name);

/// A path in a folder for temporary files, with no file at it before or after.
struct ScratchFile {
  ScratchFile();
  ScratchFile(const ScratchFile&) = delete;
  ~ScratchFile();

  std::string path;
};

std::string read_bytes(const std::string& path);
void write_bytes(const std::string& path, const std::string& bytes);

/// Two layers, with cross-entropy.
TrainingModule load_xor(int threads = 1);
/// The first `size` of the four cases, and their labels.
std::vector<Tensor> xor_batch(int64_t size = 4);

/// Convolutions, batch norm, pooling and dropout. It holds its loss.
TrainingModule load_convolutional(int threads = 1);
/// `size` samples, which repeat after the fourth; enough of them give threads something to share.
class ConvolutionalBatch {
 public:
  explicit ConvolutionalBatch(int64_t size = 4);
  std::vector<Tensor> tensors() const;

 private:
  std::vector<float> pixels_;
  std::vector<int64_t> labels_;
};

std::vector<float> values(const Tensor& tensor);
/// All the bytes of the module's weights.
std::string bits(const Module& module);

/// Expects `call` to throw `status`, with `words` in its message.
void expect_error(Status status, const std::string& words, const std::function<void()>& call);
void expect_near(const Tensor& actual, const std::vector<float>& expected, float tolerance = 1e-5F);

}  // namespace penlight::test
