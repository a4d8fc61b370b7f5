#include "kernels/dispatch.h"

#include <gmock/gmock.h>

#include <cstdlib>

#include "core/error.h"

namespace penlight::kernels {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Dispatch, TakesTheBestSetUnlessAskedForAnother) {
  EXPECT_EQ(choose_instruction_set(nullptr, 1), 0);
  EXPECT_EQ(choose_instruction_set("", 1), 0);
#if defined(__x86_64__)
  EXPECT_EQ(choose_instruction_set(nullptr, 3), 2);
  EXPECT_EQ(choose_instruction_set("avx2", 3), 1);
#endif
}

TEST(Dispatch, FollowsTheEnvironment) {
  const char* request = std::getenv("PENLIGHT_KERNELS");
  if (request != nullptr && *request != '\0') {
    EXPECT_STREQ(instruction_set_name(), request);
  } else {
    EXPECT_THAT(std::string(instruction_set_name()),
                testing::AnyOf("sse4", "avx2", "avx512", "neon"));
  }
}

TEST(Dispatch, RefusesAnUnknownName) {
  EXPECT_THAT([] { choose_instruction_set("mmx", 1); },
              ThrowsMessage<Failure>(HasSubstr("PENLIGHT_KERNELS is 'mmx'; expected one of ")));
}

TEST(Dispatch, RefusesASetThatTheCpuLacks) {
  EXPECT_THAT([] { choose_instruction_set(nullptr, 0); },
              ThrowsMessage<Failure>(HasSubstr("this CPU lacks")));
#if defined(__x86_64__)
  EXPECT_THAT([] { choose_instruction_set("avx512", 2); },
              ThrowsMessage<Failure>(HasSubstr("this CPU has only sse4, avx2")));
#endif
}

}  // namespace
}  // namespace penlight::kernels
