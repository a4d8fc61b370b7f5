#include "commands/log.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstring>

#include "text.h"

namespace penlight::cli {
namespace {

/// 0 for a line that has none.
int64_t step_of(std::string_view line) {
  constexpr std::string_view kKey = "\"step\": ";
  const size_t key = line.find(kKey);
  int64_t step = 0;
  if (key != line.npos) std::from_chars(&line[key] + kKey.size(), line.data() + line.size(), step);
  return step;
}

size_t length_up_to(std::string_view lines, int64_t step) {
  size_t start = 0;
  for (size_t end = 0; (end = lines.find('\n', start)) != lines.npos; start = end + 1) {
    if (step_of(lines.substr(start, end - start)) > step) break;
  }
  return start;
}

}  // namespace

File open_log(const std::string& path, int64_t step) {
  File file = open_file(path, step > 0 ? "a" : "w");
  struct stat status = {};
  if (step == 0 || fstat(fileno(file.get()), &status) != 0 || !S_ISREG(status.st_mode)) return file;
  const size_t length = length_up_to(map_file(path).view, step);
  if (ftruncate(fileno(file.get()), static_cast<off_t>(length)) != 0) {
    fail(path, ": cannot be written: ", std::strerror(errno));
  }
  return file;
}

}  // namespace penlight::cli
