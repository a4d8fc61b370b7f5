// The choice of an instruction set, and the tables through which drivers reach its micro-kernels.
//
// The files in simd/ are compiled once for each set. Each defines one table of function pointers.
// Everything else is compiled once, for any CPU, and fetches a table when a kernel is made.
#pragma once

namespace penlight::kernels {

/// The best set that the CPU has, or the one that the environment variable PENLIGHT_KERNELS names:
/// "sse4", "avx2", "avx512" or "neon". Throws if that is unknown or the CPU lacks it.
const char* instruction_set_name();

/// The position of that set in PENLIGHT_FOR_EACH_SET.
int instruction_set_index();

/// How many of the sets this CPU and its operating system can run.
int available_instruction_sets();

/// The position of the set named `request`, or of the best if it is null or empty, on a CPU that
/// has the first `available` sets.
int choose_instruction_set(const char* request, int available);

}  // namespace penlight::kernels

// Oldest first: a CPU that has one set has all those before it.
#if defined(__x86_64__)
#define PENLIGHT_FOR_EACH_SET(apply, ...) \
  apply(sse4, __VA_ARGS__) apply(avx2, __VA_ARGS__) apply(avx512, __VA_ARGS__)
#else
#define PENLIGHT_FOR_EACH_SET(apply, ...) apply(neon, __VA_ARGS__)
#endif

#define PENLIGHT_DECLARE_IN_SET(set, Table, name) \
  namespace set {                                 \
  extern const Table name;                        \
  }
#define PENLIGHT_ADDRESS_IN_SET(set, name) &set::name,

/// Declares `name` in each set's namespace, and a function `name()` that gives the chosen one.
/// Use it within `penlight::kernels`.
#define PENLIGHT_KERNEL_TABLE(Table, name)                                                       \
  PENLIGHT_FOR_EACH_SET(PENLIGHT_DECLARE_IN_SET, Table, name)                                    \
  inline const Table& name() {                                                                   \
    static const Table* const tables[] = {PENLIGHT_FOR_EACH_SET(PENLIGHT_ADDRESS_IN_SET, name)}; \
    return *tables[instruction_set_index()];                                                     \
  }
