#include "files.h"

#include <dirent.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "text.h"

namespace penlight::cli {
namespace {

/// A new file in `folder` that has no name, or null.
File nameless_file(const std::string& folder) {
  std::string path = folder + "/.penlight-XXXXXX";
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) return nullptr;
  unlink(path.c_str());
  return File(fdopen(descriptor, "w+b"));
}

Bytes map_descriptor(int descriptor, const std::string& path) {
  struct stat status = {};
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
    fail(path, ": expected a regular file");
  }
  const auto size = static_cast<size_t>(status.st_size);
  if (static_cast<uint64_t>(status.st_size) != size) fail(path, ": too large for a 32-bit program");
  if (size == 0) return {};
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) fail(path, ": cannot be mapped: ", std::strerror(errno));
  return {.view = {static_cast<const char*>(start), size},
          .owner = std::shared_ptr<void>(start, [size](void* mapped) { munmap(mapped, size); })};
}

}  // namespace

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool is_folder(const std::string& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_same_file(const std::string& a, const std::string& b) {
  struct stat first = {};
  struct stat second = {};
  if (stat(a.c_str(), &first) != 0 || stat(b.c_str(), &second) != 0) return a == b;
  return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

std::vector<std::string> list_folder(const std::string& path) {
  DIR* opened = opendir(path.c_str());
  if (opened == nullptr) fail(path, ": ", std::strerror(errno));
  const std::shared_ptr<DIR> folder(opened, closedir);
  std::vector<std::string> names;
  while (const dirent* entry = readdir(folder.get())) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

std::string extension(std::string_view path) {
  const size_t dot = path.find_last_of("./");
  return dot != path.npos && path[dot] == '.' ? lower_case(path.substr(dot)) : "";
}

std::string stem(std::string_view path) {
  path.remove_prefix(path.find_last_of("/\\") + 1);
  return std::string(path.substr(0, path.rfind('.')));
}

void require_writable(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) == 0) {
    if (!S_ISREG(status.st_mode)) fail(path, ": cannot be written: it is not a regular file");
  } else if (errno != ENOENT) {
    fail(path, ": cannot be written: ", std::strerror(errno));
  }
  const size_t slash = path.rfind('/');
  if (!nameless_file(slash == path.npos ? "." : path.substr(0, slash))) {
    fail(path, ": cannot be written: ", std::strerror(errno));
  }
}

File open_file(const std::string& path, const char* mode) {
  File file(std::fopen(path.c_str(), mode));
  if (!file) fail(path, ": ", std::strerror(errno));
  return file;
}

void write_text(const File& file, std::string_view words, const std::string& path) {
  if (std::fwrite(words.data(), 1, words.size(), file.get()) != words.size() ||
      std::fflush(file.get()) != 0) {
    fail(path, ": cannot be written: ", std::strerror(errno));
  }
}

Bytes map_file(const std::string& path) {
  return map_descriptor(fileno(open_file(path, "rb").get()), path);
}

Spool::Spool() {
  const char* chosen = std::getenv("TMPDIR");
  for (const char* folder : {chosen, "/tmp", "/data/local/tmp", "."}) {
    if (folder == nullptr || *folder == '\0') continue;
    folder_ = folder;
    file_ = nameless_file(folder_);
    if (file_) return;
  }
  fail_to_write();
}

void Spool::write(const void* data, size_t size) {
  if (size > 0 && std::fwrite(data, 1, size, file_.get()) != size) fail_to_write();
}

Bytes Spool::finish() {
  if (std::fflush(file_.get()) != 0) fail_to_write();
  return map_descriptor(fileno(file_.get()), "the decoded data");
}

void Spool::fail_to_write() const {
  fail("cannot keep the decoded data in ", folder_, ": ", std::strerror(errno),
       "; set TMPDIR to a folder with room");
}

}  // namespace penlight::cli
