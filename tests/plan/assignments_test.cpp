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

}  // namespace
}  // namespace penlight::plan
