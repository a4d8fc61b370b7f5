// The integer sets have an order of their own: a CPU's dot products do not follow from its vectors.
#include <cstdlib>
#include <string_view>
#include <vector>

#if defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#elif defined(__x86_64__)
#include <cpuid.h>
#endif

#include "kernels/dispatch.h"
#include "kernels/integer.h"

namespace penlight::kernels {

#if defined(__x86_64__)
PENLIGHT_DECLARE_IN_SET(sse4, IntegerSet, integer_set)
PENLIGHT_DECLARE_IN_SET(avx2, IntegerSet, integer_set)
PENLIGHT_DECLARE_IN_SET(avxvnni, IntegerSet, integer_set)
PENLIGHT_DECLARE_IN_SET(avx512vnni, IntegerSet, integer_set)
#else
PENLIGHT_DECLARE_IN_SET(neon, IntegerSet, integer_set)
PENLIGHT_DECLARE_IN_SET(dotprod, IntegerSet, integer_set)
PENLIGHT_DECLARE_IN_SET(i8mm, IntegerSet, integer_set)
#endif

namespace {

using IntegerSets = std::vector<const IntegerSet*>;

#if defined(__x86_64__)

bool has_avx_vnni() {
  unsigned features = 0;
  unsigned unused = 0;
  return __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) != 0 &&
         (features & (1U << 4)) != 0;
}

IntegerSets find_integer_sets() {
  const int vector_sets = available_instruction_sets();
  IntegerSets sets = {&sse4::integer_set};
  if (vector_sets >= 2) sets.push_back(&avx2::integer_set);
  if (vector_sets >= 2 && has_avx_vnni()) sets.push_back(&avxvnni::integer_set);
  if (vector_sets >= 3 && __builtin_cpu_supports("avx512vnni")) {
    sets.push_back(&avx512vnni::integer_set);
  }
  return sets;
}

#elif defined(__aarch64__)

#if defined(__APPLE__)
bool has_arm_feature(const char* name) {
  int value = 0;
  size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 && value != 0;
}
bool has_dotprod() { return has_arm_feature("hw.optional.arm.FEAT_DotProd"); }
bool has_i8mm() { return has_arm_feature("hw.optional.arm.FEAT_I8MM"); }
#else
bool has_dotprod() { return (getauxval(AT_HWCAP) & (1UL << 20)) != 0; }
bool has_i8mm() { return (getauxval(AT_HWCAP2) & (1UL << 13)) != 0; }
#endif

IntegerSets find_integer_sets() {
  IntegerSets sets = {&neon::integer_set};
  if (has_dotprod()) sets.push_back(&dotprod::integer_set);
  if (has_dotprod() && has_i8mm()) sets.push_back(&i8mm::integer_set);
  return sets;
}

#else

IntegerSets find_integer_sets() { return {&neon::integer_set}; }

#endif

const IntegerSet* choose_integer_set() {
  instruction_set_index();  // throws if the CPU or the request is of no use
  const char* const request = std::getenv("PENLIGHT_KERNELS");
  for (const IntegerSet* set : available_integer_sets()) {
    if (request != nullptr && std::string_view(request) == set->name) return set;
  }
  return available_integer_sets().back();
}

}  // namespace

std::span<const IntegerSet* const> available_integer_sets() {
  static const IntegerSets sets = find_integer_sets();
  return sets;
}

const IntegerSet& chosen_integer_set() {
  static const IntegerSet* const chosen = choose_integer_set();
  return *chosen;
}

}  // namespace penlight::kernels
