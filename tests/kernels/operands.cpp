#include "operands.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <random>

#include "core/buffer.h"
#include "core/convert.h"
#include "guarded.h"

namespace penlight::kernels {

Operand::Operand(DType type, const Numbers& values)
    : dtype(type), bytes(values.size() * element_size(type)) {
  convert(values.data(), DType::float64, 1, bytes.data(), dtype, 1, std::ssize(values));
}

Operand::Operand(const Integers& values)
    : dtype(DType::int64), bytes(values.size() * sizeof(int64_t)) {
  convert(values.data(), dtype, 1, bytes.data(), dtype, 1, std::ssize(values));
}

Operand Operand::stale(DType type, int64_t count) { return {type, Numbers(count, -12345)}; }

Numbers Operand::numbers() const {
  Numbers values(bytes.size() / element_size(dtype));
  convert(bytes.data(), dtype, 1, values.data(), DType::float64, 1, std::ssize(values));
  return values;
}

Integers Operand::integers() const {
  Integers values(bytes.size() / element_size(dtype));
  convert(bytes.data(), dtype, 1, values.data(), DType::int64, 1, std::ssize(values));
  return values;
}

Operands run_guarded(const Kernel& kernel, int threads, Operands operands) {
  std::deque<GuardedBytes> memory;
  std::vector<std::byte*> starts;
  std::vector<void*> pointers;
  for (const Operand& operand : operands) {
    if (operand.shares) {
      starts.push_back(starts[*operand.shares]);
    } else {
      starts.push_back(memory.emplace_back(operand.bytes.size()).data());
      std::ranges::copy(operand.bytes, starts.back());
    }
    pointers.push_back(starts.back() + operand.first * element_size(operand.dtype));
  }
  const GuardedBytes scratch(round_up(static_cast<int64_t>(kernel.scratch_bytes()), kAlignment));
  ThreadPool pool(threads);
  kernel.run({pointers.data(), scratch.data(), pool});

  for (size_t i = 0; i < operands.size(); ++i) {
    std::copy_n(starts[i], operands[i].bytes.size(), operands[i].bytes.begin());
  }
  return operands;
}

Numbers whole_numbers(int64_t count, int lowest, int highest, unsigned seed) {
  std::minstd_rand random(seed + 1);
  Numbers values(count);
  for (double& value : values) value = lowest + static_cast<int>(random() % (highest - lowest + 1));
  return values;
}

Integers offsets_of(const Shape& shape, const Strides& strides, int64_t first) {
  Integers offsets = {first};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Integers finer;
    finer.reserve(offsets.size() * shape[axis]);
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < shape[axis]; ++i) finer.push_back(offset + i * strides[axis]);
    }
    offsets = std::move(finer);
  }
  return offsets;
}

testing::AssertionResult same(const Numbers& found, const Numbers& expected) {
  if (found.size() != expected.size()) {
    return testing::AssertionFailure() << found.size() << " elements, not " << expected.size();
  }
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i] == expected[i] || (std::isnan(found[i]) && std::isnan(expected[i]))) continue;
    return testing::AssertionFailure() << "element " << i << " of " << found.size() << " is "
                                       << found[i] << ", not " << expected[i];
  }
  return testing::AssertionSuccess();
}

}  // namespace penlight::kernels
