#include <gmock/gmock.h>

#include "running.h"

namespace penlight::plan {
namespace {

using namespace graph;
using core::Tensor;

/// Random low-bit weights, and the floats that they stand for.
struct LowBitWeights {
  LowBitWeights(Bench& bench, int64_t rows, int64_t columns, int bits) {
    const Tensor codes = Tensor::zeros(DType::int32, {rows, columns * bits / 32});
    const Tensor scales = Tensor::zeros(DType::float32, {rows, columns / kLowBitGroup});
    const Tensor floats = Tensor::zeros(DType::float32, {rows, columns});
    for (float& scale : scales.elements<float>())
      scale = static_cast<float>(bench.random() % 64) / 64;
    for (int64_t i = 0; i < rows * columns; ++i) {
      const uint32_t field = bench.random() % (1U << bits);
      codes.elements<uint32_t>()[i * bits / 32] |= field << (i * bits % 32);
      const int number = static_cast<int>(field) - (field >> (bits - 1) == 1 ? 1 << bits : 0);
      floats.elements<float>()[i] = static_cast<float>(number) * scales.elements<float>()[i / 32];
    }
    packed = decode(constant(bench.graph, codes),
                    constant(bench.graph, scales.converted(DType::bfloat16)));
    plain = constant(bench.graph, floats);
  }

  Value packed;
  Value plain;
};

/// Small whole numbers, so that every sum is exact in any order.
Value whole_numbers(Bench& bench, const Shape& shape) {
  return apply(Function::round, bench.input(shape));
}

TEST(LowBit, ProductsDecodeInBothOrientationsWithNoCopy) {
  for (const int bits : {4, 8}) {
    for (const auto& [rows, columns] : {std::pair(3, 32), {37, 96}, {450, 160}, {70, 864}}) {
      Bench bench;
      const LowBitWeights w(bench, rows, columns, bits);
      const Value x = whole_numbers(bench, {7, columns});
      const Value dy = whole_numbers(bench, {7, rows});
      const Plan plan = bench.compile({{matmul(x, transposed(w.packed)), matmul(dy, w.packed)}});
      EXPECT_EQ(bench.run(plan),
                bench.run(bench.compile({{matmul(x, transposed(w.plain)), matmul(dy, w.plain)}})));
      EXPECT_THAT(kernels_of(plan), testing::Not(testing::Contains("decode")));
      EXPECT_EQ(plan.folded_bytes, 0U);
    }
  }
}

TEST(LowBit, AMatrixThatEndsWithinAGroupIsNotDecodedWholeEither) {
  Bench bench;
  const LowBitWeights w(bench, 1000, 96, 4);
  const Value x = whole_numbers(bench, {2, 70});
  const Value dy = whole_numbers(bench, {2, 1000});
  const int64_t tokens[] = {999, 0, 17};
  const Value rows = bench.input(Tensor::copy_of(DType::int64, {3, 1}, tokens));
  const auto uses = [&](Value padded) {
    const Value matrix = slice(padded, 1, 0, 70);
    return bench.compile(
        {{matmul(x, transposed(matrix)), matmul(dy, matrix), gather(matrix, 0, rows)}});
  };
  const Plan plan = uses(w.packed);
  EXPECT_EQ(bench.run(plan), bench.run(uses(w.plain)));
  EXPECT_LT(plan.total_bytes(), 1000U * 70 * sizeof(float));
}

TEST(LowBit, AnyOtherUseDecodesTheWholeMatrix) {
  for (const int bits : {4, 8}) {
    Bench bench;
    const LowBitWeights w(bench, 5, 64, bits);
    EXPECT_EQ(bench.run(bench.compile({{slice(w.packed, 1, 3, 50)}})),
              bench.run(bench.compile({{slice(w.plain, 1, 3, 50)}})));
  }
}

TEST(LowBit, AnEmbeddingDecodesOnlyItsRows) {
  Bench bench;
  const LowBitWeights w(bench, 1000, 64, 4);
  const int64_t tokens[] = {999, 0, 17};
  const Value rows = bench.input(Tensor::copy_of(DType::int64, {3, 1}, tokens));
  const Plan plan = bench.compile({{gather(w.packed, 0, rows)}});
  EXPECT_EQ(bench.run(plan), bench.run(bench.compile({{gather(w.plain, 0, rows)}})));
  EXPECT_LT(plan.arena_bytes, 1000U * 64);
}

}  // namespace
}  // namespace penlight::plan
