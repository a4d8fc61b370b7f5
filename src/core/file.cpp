#include "core/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <system_error>

#include "core/error.h"

namespace penlight {
namespace {

/// Throws, with the system's reason, unless a system call succeeded.
void check(bool succeeded, const char* action) {
  if (succeeded) return;
  const int reason = errno;
  fail(reason == ENOMEM ? ErrorCode::out_of_memory : ErrorCode::io, "cannot ", action, ": ",
       std::generic_category().message(reason));
}

class Descriptor {
 public:
  Descriptor(const std::string& path, int flags)
      : number_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  ~Descriptor() {
    if (is_open()) close(number_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  bool is_open() const { return number_ >= 0; }
  int number() const { return number_; }

 private:
  int number_;
};

void write_parts(const Descriptor& file, std::span<const Buffer> parts) {
  constexpr size_t kLargestWrite = size_t{1} << 30;  // macOS refuses more than INT_MAX
  for (const Buffer& part : parts) {
    for (std::span<const std::byte> rest = part.bytes(); !rest.empty();) {
      const ssize_t count = write(file.number(), rest.data(), std::min(rest.size(), kLargestWrite));
      if (count < 0 && errno == EINTR) continue;
      check(count > 0, "write the file");
      rest = rest.subspan(static_cast<size_t>(count));
    }
  }
}

/// Where a symbolic link leads, so that the link survives the rename.
std::string resolved(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> real(realpath(path.c_str(), nullptr), std::free);
  return real ? real.get() : path;
}

/// Makes a rename durable. Some file systems cannot, and the file is in place by then.
void sync_folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  const Descriptor folder(slash == std::string::npos ? "." : path.substr(0, slash + 1), O_RDONLY);
  if (folder.is_open()) fsync(folder.number());
}

/// Waits for the file's lock, and returns whether the file still has the name `path` by then.
bool lock_at(const Descriptor& file, const std::string& path) {
  while (flock(file.number(), LOCK_EX) != 0 && errno == EINTR) continue;
  struct stat held = {};
  struct stat named = {};
  return fstat(file.number(), &held) == 0 && lstat(path.c_str(), &named) == 0 &&
         held.st_ino == named.st_ino;
}

/// A new, locked file. Writers of one path take turns on this name, so that killed ones cannot fill
/// the disk: a file that is here and not locked was left by one of them.
std::unique_ptr<Descriptor> create_alone(const std::string& path) {
  constexpr int kMostAttempts = 10000;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    auto file = std::make_unique<Descriptor>(path, O_WRONLY | O_CREAT | O_EXCL);
    if (file->is_open()) {
      if (lock_at(*file, path)) return file;
      continue;
    }
    check(errno == EEXIST, "create the file");
    const Descriptor other(path, O_RDONLY | O_NONBLOCK);
    if (other.is_open() && lock_at(other, path)) unlink(path.c_str());
  }
  fail(ErrorCode::io, "cannot create the file: ", path, " is in the way");
}

void replace(const std::string& path, std::span<const Buffer> parts, std::optional<mode_t> mode) {
  const std::string temporary = path + ".partial";
  const std::unique_ptr<Descriptor> created = create_alone(temporary);
  const Descriptor& file = *created;
  try {
    if (mode) fchmod(file.number(), *mode);
    write_parts(file, parts);
    check(fsync(file.number()) == 0, "write the file");
    check(rename(temporary.c_str(), path.c_str()) == 0, "replace the file");
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
  sync_folder_of(path);
}

}  // namespace

Buffer map_file(const std::string& path) try {
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  const Descriptor file(path, O_RDONLY | O_NONBLOCK);
  check(file.is_open(), "open the file");
  return map_file(file.number(), 0, std::nullopt);
} catch (const Failure& failure) {
  throw failure.within(path);
}

Buffer map_file(int descriptor, uint64_t offset, std::optional<uint64_t> length) {
  struct stat status = {};
  check(fstat(descriptor, &status) == 0, "read the file");
  require(S_ISREG(status.st_mode), ErrorCode::io, "expected a file, but found ",
          S_ISDIR(status.st_mode) ? "a folder" : "a pipe, socket or device");
  const auto file_size = static_cast<uint64_t>(status.st_size);
  const uint64_t size = length.value_or(file_size - std::min(offset, file_size));
  require(offset <= file_size && size <= file_size - offset, ErrorCode::io, "expected ", size,
          " bytes at offset ", offset, ", but the file has ", file_size);
  if (size == 0) return Buffer::allocate(0);

  const uint64_t lead = offset % static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  require(lead + size <= std::numeric_limits<ptrdiff_t>::max(), ErrorCode::out_of_memory, size,
          " bytes do not fit this machine's address space");
  const auto extent = static_cast<size_t>(lead + size);
  void* pages =
      mmap(nullptr, extent, PROT_READ, MAP_PRIVATE, descriptor, static_cast<off_t>(offset - lead));
  check(pages != MAP_FAILED, "map the file");
  return Buffer::mapped(
      static_cast<std::byte*>(pages) + lead, static_cast<size_t>(size),
      std::shared_ptr<void>(pages, [extent](void* start) { munmap(start, extent); }));
}

void write_file(const std::string& path, std::span<const Buffer> parts) try {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return replace(path, parts, std::nullopt);
  if (S_ISREG(status.st_mode)) return replace(resolved(path), parts, status.st_mode & 0777);
  // A rename would put a file in the place of a device such as /dev/null.
  const Descriptor device(path, O_WRONLY);
  check(device.is_open(), "write the file");
  write_parts(device, parts);
} catch (const Failure& failure) {
  throw failure.within(path);
}

}  // namespace penlight
