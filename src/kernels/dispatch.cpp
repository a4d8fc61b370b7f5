#include "kernels/dispatch.h"

#include <cstdlib>
#include <iterator>
#include <string>
#include <string_view>

#if defined(__arm__)
#include <sys/auxv.h>
#endif

#include "core/error.h"

namespace penlight::kernels {
namespace {

#define PENLIGHT_NAME_OF_SET(set, unused) #set,
constexpr const char* kNames[] = {PENLIGHT_FOR_EACH_SET(PENLIGHT_NAME_OF_SET, 0)};
constexpr int kSetCount = static_cast<int>(std::size(kNames));

std::string first_names(int count) {
  std::string names = kNames[0];
  for (int set = 1; set < count; ++set) names += text(", ", kNames[set]);
  return names;
}

}  // namespace

int available_instruction_sets() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("sse4.2")) return 0;
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2")) {
    return 1;
  }
  const bool avx512 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512cd");
  return avx512 ? 3 : 2;
#elif defined(__arm__)
  constexpr unsigned long kNeonAndVfp4 = (1UL << 12) | (1UL << 16);
  return (getauxval(AT_HWCAP) & kNeonAndVfp4) == kNeonAndVfp4 ? 1 : 0;
#else
  return 1;
#endif
}

int choose_instruction_set(const char* request, int available) {
  require(available > 0, ErrorCode::unsupported, "this CPU lacks ", kNames[0],
          ", the oldest instruction set that Penlight has kernels for");
  if (request == nullptr || *request == '\0') return available - 1;
  for (int set = 0; set < kSetCount; ++set) {
    if (std::string_view(request) != kNames[set]) continue;
    require(set < available, ErrorCode::unsupported, "PENLIGHT_KERNELS is '", request,
            "', but this CPU has only ", first_names(available));
    return set;
  }
  fail(ErrorCode::invalid_argument, "PENLIGHT_KERNELS is '", request, "'; expected one of ",
       first_names(kSetCount));
}

int instruction_set_index() {
  static const int chosen =
      choose_instruction_set(std::getenv("PENLIGHT_KERNELS"), available_instruction_sets());
  return chosen;
}

const char* instruction_set_name() { return kNames[instruction_set_index()]; }

}  // namespace penlight::kernels
