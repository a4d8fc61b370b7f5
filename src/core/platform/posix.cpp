// What Linux, Android and macOS do alike.
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <system_error>
#include <utility>

#include "core/error.h"
#include "core/forks.h"
#include "core/platform.h"

namespace penlight {

uint32_t fork_count() noexcept {
  // It changes only in a new child, which has one thread.
  static uint32_t count = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count;
}

namespace platform {
namespace {

static_assert(sizeof(off_t) == 8, "a 32-bit build needs _FILE_OFFSET_BITS=64");

size_t page_size() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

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

struct Mapping {
  Mapping(int descriptor, uint64_t first, size_t size, int protection)
      : offset(first),
        lead(static_cast<size_t>(first % page_size())),
        extent(lead + size),
        pages(mmap(nullptr, extent, protection, MAP_PRIVATE, descriptor,
                   static_cast<off_t>(first - lead))) {
    check(pages != MAP_FAILED, "map the file");
  }
  ~Mapping() {
    munmap(pages, extent);
    if (file >= 0) close(file);
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  std::byte* data() const { return static_cast<std::byte*>(pages) + lead; }

  uint64_t offset;
  /// The bytes of the first page that come before `offset`.
  size_t lead;
  size_t extent;
  void* pages;
  /// A descriptor of its own, to map the file again.
  int file = -1;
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

bool write_to_storage(const Descriptor& file) {
#ifdef F_FULLFSYNC
  // macOS's fsync leaves the data in the drive's cache. Not every file system can do better.
  if (fcntl(file.number(), F_FULLFSYNC) == 0) return true;
#endif
  return fsync(file.number()) == 0;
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
    check(write_to_storage(file), "write the file");
    check(rename(temporary.c_str(), path.c_str()) == 0, "replace the file");
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
  sync_folder_of(path);
}

/// Unlike `thread_local`, a key never aborts for want of memory.
pthread_key_t message_key() {
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    pthread_key_create(&created, std::free);
    return created;
  }();
  return key;
}

}  // namespace

// ---- Memory ----

uint64_t physical_memory() { return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * page_size(); }

std::shared_ptr<void> allocate(size_t size) {
  // Huge pages spare most of the page faults and TLB misses, where the system grants them.
  constexpr size_t kHugePage = size_t{2} << 20;
  const bool is_huge = size >= kHugePage;
  void* data = nullptr;
  if (posix_memalign(&data, is_huge ? kHugePage : kAlignment, size) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
  if (is_huge) madvise(data, size - size % kHugePage, MADV_HUGEPAGE);
#endif
  return {data, std::free};
}

void release_pages(const std::byte* data, size_t size) noexcept {
  const size_t lead = reinterpret_cast<uintptr_t>(data) % page_size();
  madvise(const_cast<std::byte*>(data) - lead, lead + size, MADV_DONTNEED);
}

// ---- Files ----

int open_to_read(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  check(descriptor >= 0, "open the file");
  return descriptor;
}

void close_file(int descriptor) noexcept { close(descriptor); }

std::optional<uint64_t> file_size(int descriptor) {
  struct stat status = {};
  check(fstat(descriptor, &status) == 0, "read the file");
  require(!S_ISDIR(status.st_mode), ErrorCode::io, "expected a file, but found a folder");
  return S_ISREG(status.st_mode) ? std::optional<uint64_t>(status.st_size) : std::nullopt;
}

Buffer map_range(int descriptor, uint64_t offset, size_t size) {
  const auto mapping = std::make_shared<Mapping>(descriptor, offset, size, PROT_READ);
  if (size >= kLeastRemappedBytes) {
    mapping->file = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    check(mapping->file >= 0, "map the file");
  }
  return Buffer::mapped(mapping->data(), size, mapping);
}

Buffer map_to_write(const void* mapping, std::span<const std::byte> part) {
  const auto& whole = *static_cast<const Mapping*>(mapping);
  const auto copy = std::make_shared<Mapping>(
      whole.file, whole.offset + static_cast<uint64_t>(part.data() - whole.data()), part.size(),
      PROT_READ | PROT_WRITE);
  return {copy->data(), part.size(), copy};
}

bool can_replace(const std::string&) { return true; }

void replace_file(const std::string& path, std::span<const Buffer> parts) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return replace(path, parts, std::nullopt);
  if (S_ISREG(status.st_mode)) return replace(resolved(path), parts, status.st_mode & 0777);
  // A rename would put a file in the place of a device such as /dev/null.
  const Descriptor device(path, O_WRONLY);
  check(device.is_open(), "write the file");
  write_parts(device, parts);
}

void create_folder(const std::string& path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string folder = path.substr(0, end);
    // Where a folder may not be written to, mkdir can fail otherwise than with EEXIST.
    if (access(folder.c_str(), F_OK) == 0) continue;
    check(mkdir(folder.c_str(), 0777) == 0 || errno == EEXIST, "create the folder");
    sync_folder_of(folder);
  }
}

// ---- Threads ----

std::optional<Thread> start_thread(void* (*entry)(void*), void* argument) {
  pthread_t thread{};
  if (pthread_create(&thread, nullptr, entry, argument) != 0) return std::nullopt;
  return std::bit_cast<Thread>(thread);
}

void join_thread(Thread thread) noexcept {
  pthread_join(std::bit_cast<pthread_t>(thread), nullptr);
}

void set_thread_message(const char* message) noexcept {
  std::free(pthread_getspecific(message_key()));
  char* copy = strdup(message);
  if (pthread_setspecific(message_key(), copy) != 0) std::free(copy);
}

const char* thread_message() noexcept {
  const void* message = pthread_getspecific(message_key());
  return message != nullptr ? static_cast<const char*>(message) : "";
}

// ---- The process ----

void fill_randomly(std::span<uint32_t> words) {
  // Android has no getentropy before API 28.
  const Descriptor source("/dev/urandom", O_RDONLY);
  check(source.is_open() && std::cmp_equal(read(source.number(), words.data(), words.size_bytes()),
                                           words.size_bytes()),
        "read /dev/urandom");
}

void prepare_process() { std::signal(SIGXFSZ, SIG_IGN); }

void handle_interrupts(void (*handler)(int signal)) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
}

std::optional<size_t> terminal_columns() {
  if (isatty(STDERR_FILENO) == 0) return std::nullopt;
  winsize size = {};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::FILE* temporary_file(const std::string& folder) {
  std::string path = folder + "/.penlight-XXXXXX";
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) return nullptr;
  unlink(path.c_str());
  return fdopen(descriptor, "w+b");
}

}  // namespace platform
}  // namespace penlight
