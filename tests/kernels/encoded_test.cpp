// Products through 16-bit and low-bit weights, against sums in double.
#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <tuple>

#include "core/error.h"
#include "kernels/convolution/convolution.h"
#include "kernels/products/matmul.h"
#include "kernels/selection.h"
#include "operands.h"

namespace penlight::kernels {
namespace {

/// Random weights of any encoding, as a product's operands and as numbers.
struct StoredWeights {
  StoredWeights(Encoding encoding, int64_t count, std::optional<int> only_field = std::nullopt) {
    const int bits = low_bits(encoding);
    if (bits == 0) {
      numbers = whole_numbers(count, -4, 4, 2);
      operands = {Operand(encoding == Encoding::float16    ? DType::float16
                          : encoding == Encoding::bfloat16 ? DType::bfloat16
                                                           : DType::float32,
                          numbers)};
      return;
    }
    const int half = 1 << (bits - 1);
    numbers = whole_numbers(count, only_field.value_or(-half), only_field.value_or(half - 1), 2);
    Numbers scales = whole_numbers(count / kLowBitGroup, only_field ? 8 : 4, 8, 3);
    for (size_t i = 0; i < scales.size(); ++i)
      scales[i] /= (i % 3 == 1 && !only_field ? -4 : 4) * half;
    std::vector<uint32_t> codes(static_cast<size_t>(count * bits / 32));
    for (int64_t i = 0; i < count; ++i) {
      const auto field = static_cast<uint32_t>(static_cast<int>(numbers[i]) & (2 * half - 1));
      codes[i * bits / 32] |= field << (i * bits % 32);
      numbers[i] *= scales[i / kLowBitGroup];
    }
    operands = {Operand::stale(DType::int32, std::ssize(codes)), Operand(DType::bfloat16, scales)};
    std::memcpy(operands[0].bytes.data(), codes.data(), operands[0].bytes.size());
  }

  /// Multiplies each row of `length` low-bit weights by its own number.
  void resize_rows(int64_t length, const Numbers& sizes) {
    Numbers scales = operands[1].numbers();
    for (int64_t i = 0; i < std::ssize(scales); ++i) scales[i] *= sizes[i * kLowBitGroup / length];
    for (int64_t i = 0; i < std::ssize(numbers); ++i) numbers[i] *= sizes[i / length];
    operands[1] = Operand(DType::bfloat16, scales);
  }

  Operands operands;
  Numbers numbers;
};

/// As batch norm leaves a layer's filters: over four decades, and a few dead.
Numbers uneven_sizes(int64_t count) {
  Numbers sizes = whole_numbers(count, -13, 0, 5);
  for (int64_t i = 0; i < count; ++i) sizes[i] = i % 17 == 3 ? 0 : std::exp2(sizes[i]);
  return sizes;
}

/// The gradients that batch norm then gives them, in rows of a number for each.
Numbers inverse_gradients(int64_t count, const Numbers& sizes) {
  Numbers gradients = whole_numbers(count, -63, 63, 1);
  for (size_t i = 0; i < gradients.size(); ++i) {
    gradients[i] /= std::max(sizes[i % sizes.size()], 0x1p-20);
  }
  return gradients;
}

Numbers run_product(const Kernel& kernel, int threads, const Numbers& a, Operands right,
                    int64_t count) {
  right.insert(right.begin(), Operand(DType::float32, a));
  right.push_back(Operand::stale(DType::float32, count));
  return run_guarded(kernel, threads, right).back().numbers();
}

/// Each block of 32 has 127 times a power of two for its extreme, and pairs whose sums are no
/// larger. So every set rounds them exactly.
Numbers exact_levels(int64_t count) {
  Numbers levels = whole_numbers(count, -63, 63, 1);
  for (int64_t i = 0; i + 1 < count; i += kLowBitGroup) {
    levels[i] = i % 3 == 0 ? 127 : -127;
    levels[i + 1] = 0;
  }
  for (int64_t i = 0; i < count; ++i) levels[i] /= 32 << (i / kLowBitGroup % 3);
  return levels;
}

Numbers product_of(const MatmulProblem& p, const Numbers& a, const Numbers& b) {
  Numbers c(static_cast<size_t>(p.m * p.n));
  for (int64_t i = 0; i < p.m; ++i) {
    for (int64_t j = 0; j < p.n; ++j) {
      const double* left = a.data() + i * p.a_strides[0];
      const double* right = b.data() + p.b_first + j * p.b_strides[1];
      double sum = 0;
      for (int64_t k = 0; k < p.k; ++k) sum += left[k * p.a_strides[1]] * right[k * p.b_strides[0]];
      c[i * p.n + j] = sum;
    }
  }
  return c;
}

/// The largest difference, as a share of the expected numbers' root mean square.
double worst_error(const Numbers& found, const Numbers& expected) {
  double worst = 0;
  double squares = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    if (std::isnan(found[i])) return kInfinity;
    worst = std::max(worst, std::abs(found[i] - expected[i]));
    squares += expected[i] * expected[i];
  }
  return worst / std::sqrt(squares / static_cast<double>(found.size()));
}

// With exact levels, stored codes leave only float32's rounding, and on Arm that of int8_arm.h.
// Rounding weights anew adds up to half a step in 127 to each: about 0.005 in the root mean square.
constexpr double kWithStoredCodes = 1e-3;
constexpr double kWithRoundedWeights = 0.04;
// Neither side is exact, and rows are evened out only to within a factor of four.
constexpr double kWithBothRounded = 0.1;

void expect_int8_product(Encoding encoding, int64_t m, int64_t n, int64_t k, bool along_terms) {
  // The matrix is a part of the weights, with rows before it and a group to its side.
  const int64_t pitch = (along_terms ? k : n) + kLowBitGroup;
  const MatmulProblem problem = {.m = m,
                                 .n = n,
                                 .k = k,
                                 .a_strides = {round_up(k, kLowBitGroup) + 64, 1},
                                 .b_strides = along_terms ? Strides{1, pitch} : Strides{pitch, 1},
                                 .b_encoding = encoding,
                                 .b_first = 2 * pitch + kLowBitGroup,
                                 .precision = Precision::mixed};
  const StoredWeights b(encoding, (2 + (along_terms ? n : k)) * pitch);
  const Numbers a = exact_levels((m - 1) * problem.a_strides[0] + k);
  const Numbers expected = product_of(problem, a, b.numbers);
  for (const int threads : {1, 3}) {
    const KernelPointer kernel = make_matmul(problem, threads);
    EXPECT_STREQ(kernel->arithmetic(), "int8");
    EXPECT_LT(worst_error(run_product(*kernel, threads, a, b.operands, m * n), expected),
              along_terms ? kWithStoredCodes : kWithRoundedWeights)
        << text(encoding_name(encoding), " ", m, " by ", n, " by ", k, ", threads ", threads);
  }
}

constexpr Encoding kLowBitEncodings[] = {Encoding::int4, Encoding::int8};

#if PENLIGHT_QUANTIZED

TEST(Int8Products, TakeStoredCodesForAnyRowsAndColumns) {
  for (const Encoding encoding : kLowBitEncodings) {
    for (int64_t m = 1; m <= 13; ++m) expect_int8_product(encoding, m, 2 + 5 * m, 32 * m, true);
    expect_int8_product(encoding, 101, 45, 704, true);
    expect_int8_product(encoding, 2, 700, 160, true);
    expect_int8_product(encoding, 7, 33, 4096, true);
  }
}

TEST(Int8Products, RoundWeightsWhoseGroupsRunAlongTheColumns) {
  for (const Encoding encoding : kLowBitEncodings) {
    for (int64_t m = 1; m <= 7; ++m) expect_int8_product(encoding, m, 32 * m, 11 * m + 10, false);
    expect_int8_product(encoding, 101, 160, 673, false);
    expect_int8_product(encoding, 5, 32, 5001, false);
  }
}

TEST(Int8Products, KeepSmallRowsOfWeightsAndTheirLargeGradients) {
  for (const Encoding encoding : kLowBitEncodings) {
    for (const auto& [m, n, k] : {std::tuple(3, 32, 50), {40, 160, 1500}}) {
      const MatmulProblem problem = {{},     m,        n, k,  {k, 1},
                                     {n, 1}, encoding, 0, {}, Precision::mixed};
      const Numbers sizes = uneven_sizes(k);
      StoredWeights b(encoding, int64_t{k} * n);
      b.resize_rows(n, sizes);
      const Numbers a = inverse_gradients(int64_t{m} * k, sizes);
      const KernelPointer kernel = make_matmul(problem, 2);
      EXPECT_STREQ(kernel->arithmetic(), "int8");
      EXPECT_LT(worst_error(run_product(*kernel, 2, a, b.operands, int64_t{m} * n),
                            product_of(problem, a, b.numbers)),
                kWithBothRounded);
    }
  }
}

TEST(Int8Products, OutliersLeaveTheirBlocksExact) {
  for (const Encoding encoding : kLowBitEncodings) {
    for (const auto& [m, n, k] : {std::tuple(7, 21, 128), {101, 203, 1504}}) {
      MatmulProblem problem = {{},  m, n, k, {k, 1}, {1, k}, encoding, 64, {}, Precision::mixed,
                               true};
      const StoredWeights b(encoding, 64 + int64_t{k} * n);
      Numbers a = exact_levels(int64_t{m} * k);
      // Neither these nor their partners are a block's extreme.
      for (int64_t row = 0; row < m; ++row) {
        for (const int channel : {5, 46, k - 1}) a[row * k + channel] = 300 + channel % 7 + row % 3;
      }
      const Numbers expected = product_of(problem, a, b.numbers);
      const auto error = [&](int threads) {
        const KernelPointer kernel = make_matmul(problem, threads);
        return worst_error(run_product(*kernel, threads, a, b.operands, std::ssize(expected)),
                           expected);
      };
      EXPECT_LT(std::max(error(1), error(3)), kWithStoredCodes);
      problem.keeps_outliers = false;
      EXPECT_GT(error(1), 5 * kWithStoredCodes);
    }
  }
}

TEST(Int8Products, TheLargestSumsDoNotSaturate) {
  constexpr int64_t kTerms = 1280;
  for (const Encoding encoding : kLowBitEncodings) {
    const int half = 1 << (low_bits(encoding) - 1);
    for (const int field : {-half, half - 1}) {
      for (const double x : {-3.0, 3.0}) {
        for (const int64_t m : {1, 9}) {
          const StoredWeights b(encoding, 32 * kTerms, field);
          const KernelPointer kernel = make_matmul(
              {{}, m, 32, kTerms, {kTerms, 1}, {1, kTerms}, encoding, 0, {}, Precision::mixed}, 1);
          // Where pairs are bounded, each of these is 63.5 steps, and so is off by one part in 127.
          EXPECT_LT(worst_error(run_product(*kernel, 1, Numbers(m * kTerms, x), b.operands, m * 32),
                                Numbers(m * 32, kTerms * x * b.numbers[0])),
                    0.01);
        }
      }
    }
  }
}

TEST(Int8Products, AMeanThatAllTermsShareCancelsAsInFloat32) {
  // The gradient of a softmax: most of it is too small for a level, and it sums to zero.
  constexpr int64_t kTerms = 512;
  Numbers gradient(kTerms, 0.001);
  for (int64_t i = 0; i < kTerms; i += kLowBitGroup) gradient[i] = i % 64 == 0 ? 1 : -1.062;
  const StoredWeights b(Encoding::int8, kTerms * 32, 100);
  const KernelPointer kernel = make_matmul(
      {{}, 1, 32, kTerms, {kTerms, 1}, {32, 1}, Encoding::int8, 0, {}, Precision::mixed}, 1);
  for (const double x : run_product(*kernel, 1, gradient, b.operands, 32)) EXPECT_NEAR(x, 0, 1e-4);
}

TEST(Int8Products, NanAndInfinityReachOnlyTheirOwnRowsAndZerosStayZero) {
  for (const int64_t m : {4, 9}) {
    for (const Strides& strides : {Strides{1, 64}, Strides{64, 1}}) {
      Numbers a = exact_levels(m * 64);
      a[37] = kNan;
      a[64 + 5] = -kInfinity;
      std::fill_n(a.begin() + 128, 64, 0);
      const KernelPointer kernel = make_matmul(
          {{}, m, 64, 64, {64, 1}, strides, Encoding::int4, 0, {}, Precision::mixed}, 1);
      const Numbers c =
          run_product(*kernel, 1, a, StoredWeights(Encoding::int4, 4096).operands, m * 64);
      for (int64_t i = 0; i < m * 64; ++i) {
        EXPECT_EQ(std::isfinite(c[i]), i >= 128) << i;
        EXPECT_TRUE(i / 64 != 2 || c[i] == 0) << i;
      }
    }
  }
}

#endif

/// Of a filter that is stored as [output channels, height, width, input channels / groups].
ConvolutionProblem low_bit_layer(const Shape& input, int64_t channels, int64_t size, int64_t stride,
                                 int64_t groups) {
  const auto outputs = [&](int64_t inputs) { return (inputs + size / 2 * 2 - size) / stride + 1; };
  const int64_t own = input[3] / groups;
  return {.input = input,
          .output = {input[0], outputs(input[1]), outputs(input[2]), channels},
          .window = {{size, size}, {stride, stride}, {size / 2, size / 2}},
          .groups = groups,
          .filter_strides = {size * own, own, 1, size * size * own}};
}

/// Against the float32 kernels, on the decoded filter.
void expect_low_bit_convolution(ConvolutionProblem problem, Encoding encoding) {
  const Shape filter = {problem.window.size[0], problem.window.size[1],
                        problem.input[3] / problem.groups, problem.output[3]};
  const StoredWeights stored(encoding, element_count(filter));
  Numbers decoded;
  for (const int64_t at : offsets_of(filter, problem.filter_strides))
    decoded.push_back(stored.numbers[at]);
  ConvolutionProblem plain = problem;
  plain.filter_strides = {};
  problem.filter_encoding = encoding;
  problem.precision = Precision::mixed;
  for (const bool forward : {true, false}) {
    const Pass pass = forward ? Pass::forward : Pass::input_gradient;
    const Numbers a = exact_levels(element_count(forward ? problem.input : problem.output));
    const int64_t count = element_count(forward ? problem.output : problem.input);
    const Numbers expected = run_product(*make_convolution(plain, pass, 1), 1, a,
                                         {Operand(DType::float32, decoded)}, count);
    const KernelPointer kernel = make_convolution(problem, pass, 2);
    const bool has_whole_blocks = forward || problem.output[3] / problem.groups % kLowBitGroup == 0;
    EXPECT_EQ(kernel->arithmetic() == std::string("int8"), kHasInt8Products && has_whole_blocks);
    EXPECT_LT(worst_error(run_product(*kernel, 2, a, stored.operands, count), expected),
              forward && kHasInt8Products ? kWithStoredCodes : 2 * kWithRoundedWeights)
        << text(problem.input, " to ", problem.output, forward ? ", forward" : ", backward");
  }
}

TEST(Int8Products, ConvolveThroughBordersStridesAndGroups) {
  for (const Encoding encoding : kLowBitEncodings) {
    expect_low_bit_convolution(low_bit_layer({2, 6, 7, 32}, 64, 3, 1, 1), encoding);
    expect_low_bit_convolution(low_bit_layer({2, 7, 6, 96}, 32, 3, 2, 1), encoding);
    expect_low_bit_convolution(low_bit_layer({3, 5, 4, 64}, 32, 1, 2, 1), encoding);
    expect_low_bit_convolution(low_bit_layer({1, 2, 2, 64}, 64, 1, 1, 1), encoding);
    expect_low_bit_convolution(low_bit_layer({1, 4, 5, 64}, 64, 3, 1, 2), encoding);
    expect_low_bit_convolution(low_bit_layer({1, 3, 3, 32}, 21, 5, 1, 1), encoding);
  }
}

TEST(Int8Products, KeepSmallFiltersAndTheirLargeGradients) {
  for (ConvolutionProblem problem :
       {low_bit_layer({2, 6, 7, 32}, 96, 3, 2, 1), low_bit_layer({1, 4, 5, 96}, 192, 3, 1, 3)}) {
    const Shape filter = {3, 3, problem.input[3] / problem.groups, problem.output[3]};
    const Numbers sizes = uneven_sizes(filter[3]);
    StoredWeights stored(Encoding::int8, element_count(filter));
    stored.resize_rows(element_count(filter) / filter[3], sizes);
    Numbers decoded;
    for (const int64_t at : offsets_of(filter, problem.filter_strides)) {
      decoded.push_back(stored.numbers[at]);
    }
    const Numbers a = inverse_gradients(element_count(problem.output), sizes);
    const auto gradient = [&](const ConvolutionProblem& p, const Operands& weights) {
      return run_product(*make_convolution(p, Pass::input_gradient, 2), 2, a, weights,
                         element_count(p.input));
    };
    ConvolutionProblem plain = problem;
    plain.filter_strides = {};
    problem.filter_encoding = Encoding::int8;
    problem.precision = Precision::mixed;
    EXPECT_LT(worst_error(gradient(problem, stored.operands),
                          gradient(plain, {Operand(DType::float32, decoded)})),
              kWithBothRounded);
  }
}

TEST(Matmul, WidensHalvesInBothOrientations) {
  for (const Encoding encoding : {Encoding::bfloat16, Encoding::float16}) {
    for (const auto& [n, k] : {std::pair(1, 5), {7, 1}, {37, 131}, {150, 403}}) {
      for (const Strides& strides : {Strides{n + 3, 1}, Strides{1, k + 3}}) {
        const MatmulProblem problem = {{}, 5, n, k, {k, 1}, strides, encoding, 7};
        const StoredWeights b(encoding, 7 + (k - 1) * strides[0] + (n - 1) * strides[1] + 1);
        const Numbers a = whole_numbers(5 * k, -4, 4, 1);
        EXPECT_TRUE(same(run_product(*make_matmul(problem, 2), 2, a, b.operands, 5 * n),
                         product_of(problem, a, b.numbers)));
      }
    }
  }
}

TEST(Matmul, WidensEveryKindOfFloat16) {
  const Numbers b = {0x1p-24, -0x3p-20, 65504, -kInfinity, kInfinity, kNan, 0};
  const KernelPointer kernel = make_matmul({{}, 1, 7, 1, {1, 1}, {7, 1}, Encoding::float16}, 1);
  EXPECT_TRUE(same(run_product(*kernel, 1, {1}, {Operand(DType::float16, b)}, 7), b));
}

}  // namespace
}  // namespace penlight::kernels
