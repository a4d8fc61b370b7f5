#include <gmock/gmock.h>

#include "running.h"

namespace penlight::plan {
namespace {

using namespace graph;
using testing::ElementsAre;

Value holding(Bench& bench, const Shape& shape, const Floats& elements) {
  return bench.input(core::Tensor::copy_of(DType::float32, shape, elements.data()));
}

TEST(Assignments, EveryReadSeesTheOldContents) {
  for (const bool optimize : {false, true}) {
    Bench bench;
    const Value a = holding(bench, {2}, {1, 2});
    const Value b = holding(bench, {2}, {3, 4});
    const Value c = holding(bench, {2, 2}, {1, 2, 3, 4});
    const Computation swap{.outputs = {a}, .assignments = {{0, b}, {1, a * 2}, {2, transposed(c)}}};
    EXPECT_THAT(bench.run(bench.compile(swap, {optimize}))[0], ElementsAre(1, 2));
    EXPECT_THAT(bench.slot(0), ElementsAre(3, 4));
    EXPECT_THAT(bench.slot(1), ElementsAre(2, 4));
    EXPECT_THAT(bench.slot(2), ElementsAre(1, 3, 2, 4));
  }
}

TEST(Assignments, NothingChangesBeforeTheCommit) {
  Bench bench;
  const Value weight = holding(bench, {2, 2}, {1, 2, 3, 4});
  const Plan plan = bench.compile({.assignments = {{0, weight + matmul(weight, weight)}}});
  bench.run(plan, plan.first_commit_step);
  EXPECT_THAT(bench.slot(0), ElementsAre(1, 2, 3, 4));
  bench.run(plan);
  EXPECT_THAT(bench.slot(0), ElementsAre(8, 12, 18, 26));
}

TEST(Assignments, AFailedCheckNamesTheValueAndAssignsNothing) {
  Bench bench;
  const Value x = holding(bench, {2}, {1, 7});
  const Value guard = check(cast(x, DType::int64), {0, 5, ErrorCode::invalid_argument, "got {}"});
  const Plan plan = bench.compile({.assignments = {{0, x + 1}}, .guards = {guard}});
  EXPECT_THAT([&] { bench.run(plan); }, testing::ThrowsMessage<Failure>(testing::StrEq("got 7")));
  EXPECT_THAT(bench.slot(0), ElementsAre(1, 7));
}

TEST(Assignments, ManySmallUpdatesShareOneStep) {
  Bench bench;
  Computation computation;
  std::vector<Floats> expected;
  Values weights;
  for (int64_t i = 0; i < 40; ++i) weights.push_back(bench.input({2100 + i}));
  for (size_t i = 0; i < weights.size(); ++i) {
    // The second half reads slots that later loops write.
    const size_t other = i < 20 || i + 1 == weights.size() ? i : i + 1;
    computation.assignments.push_back(
        {i, weights[i] + slice(weights[other], 0, 0, weights[i].size())});
    expected.push_back(bench.slot(i));
    const Floats term = bench.slot(other);
    for (size_t k = 0; k < expected[i].size(); ++k) expected[i][k] += term[k];
  }
  const Plan plan = bench.compile(computation);
  EXPECT_THAT(plan.steps[0].detail, testing::EndsWith("in 21 loops"));
  bench.run(plan);
  for (size_t i = 0; i < weights.size(); ++i) EXPECT_EQ(bench.slot(i), expected[i]) << i;
}

}  // namespace
}  // namespace penlight::plan
