// How many threads are worth running: one for each fast physical core that the process may use.
#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "core/error.h"
#include "core/shape.h"
#include "core/thread_pool.h"

namespace penlight {
namespace {

#ifdef __linux__

/// The first two numbers of a small system file; 0 stands for whatever is missing.
std::array<int64_t, 2> read_numbers(const std::string& path) {
  std::array<char, 64> line = {};
  if (std::FILE* file = std::fopen(path.c_str(), "re")) {
    if (std::fgets(line.data(), line.size(), file) == nullptr) line[0] = '\0';
    std::fclose(file);
  }
  char* rest = nullptr;
  const int64_t first = std::strtoll(line.data(), &rest, 10);
  return {first, std::strtoll(rest, nullptr, 10)};
}

int64_t cpu_property(int cpu, const char* name) {
  return read_numbers(text("/sys/devices/system/cpu/cpu", cpu, "/", name))[0];
}

/// The CPUs of the affinity mask, with one hardware thread standing for each core.
std::vector<int> allowed_cores() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof(mask), &mask) != 0) return {};
  std::vector<int> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &mask)) continue;
    // The list is "2,6" or "2-3" for a core with two hardware threads, and "2" otherwise.
    const auto [first, second] =
        read_numbers(text("/sys/devices/system/cpu/cpu", cpu, "/topology/thread_siblings_list"));
    const bool is_twin = second != 0 && first != cpu && std::ranges::count(cores, first) > 0;
    if (!is_twin) cores.push_back(cpu);
  }
  return cores;
}

/// Drops the cores whose `property` is under `percent` of the best; false if all are alike.
bool keep_fast(std::vector<int>& cores, const char* property, int percent) {
  int64_t best = 0;
  for (const int core : cores) best = std::max(best, cpu_property(core, property));
  bool differ = false;
  std::erase_if(cores, [&](int core) {
    const int64_t speed = cpu_property(core, property);
    differ |= speed != best;
    return speed * 100 < best * percent;
  });
  return differ;
}

int fast_core_count() {
  std::vector<int> cores = allowed_cores();
  // Little cores have under half the capacity of the biggest. Clock rates, which older kernels
  // offer alone, understate the gap.
  if (!keep_fast(cores, "cpu_capacity", 50)) keep_fast(cores, "cpufreq/cpuinfo_max_freq", 80);
  auto count = static_cast<int64_t>(cores.size());
  // A container's share of CPU time; "max" reads as 0.
  const auto [quota, period] = read_numbers("/sys/fs/cgroup/cpu.max");
  if (quota > 0 && period > 0) count = std::min(count, ceil_div(quota, period));
  return static_cast<int>(count);
}

#else

int fast_core_count() { return 0; }

#endif

}  // namespace

int default_thread_count() {
  const int count = fast_core_count();
  return count > 0 ? count : std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace penlight
