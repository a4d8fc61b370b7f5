// Windows 10 and later, with the Universal C Runtime.
// clang-format off
#define NOMINMAX
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
// clang-format on

#include <fcntl.h>
#include <io.h>
#include <malloc.h>
#include <psapi.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <random>
#include <vector>

#include "core/error.h"
#include "core/forks.h"
#include "core/platform.h"

// The C runtime has it, but MinGW-w64's headers do not declare it.
extern "C" _CRTIMP _invalid_parameter_handler
    _set_thread_local_invalid_parameter_handler(_invalid_parameter_handler);

namespace penlight {

uint32_t fork_count() noexcept { return 0; }

namespace platform {
namespace {

constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

std::string to_utf8(std::wstring_view wide) {
  std::string bytes(3 * wide.size(), '\0');
  bytes.resize(WideCharToMultiByte(CP_UTF8, 0, wide.data(), static_cast<int>(wide.size()),
                                   bytes.data(), static_cast<int>(bytes.size()), nullptr, nullptr));
  return bytes;
}

[[noreturn]] void fail_to(const char* action, DWORD reason) {
  // std::system_category would word it in the host program's code page.
  std::array<wchar_t, 512> words = {};
  FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr, reason, 0,
                 words.data(), words.size(), nullptr);
  std::string message = to_utf8(words.data());
  message.erase(message.find_last_not_of(".\r\n ") + 1);
  fail(reason == ERROR_NOT_ENOUGH_MEMORY ? ErrorCode::out_of_memory : ErrorCode::io, "cannot ",
       action, ": ", message, " (error ", reason, ")");
}

/// Throws, with the system's reason, unless a system call succeeded.
void check(bool succeeded, const char* action) {
  if (!succeeded) fail_to(action, GetLastError());
}

/// Absolute, and with the prefix that lifts the limit of 260 characters.
std::wstring native_path(const std::string& path) {
  std::wstring wide(path.size() + 1, L'\0');
  require(MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path.c_str(), -1, wide.data(),
                              static_cast<int>(wide.size())) != 0,
          ErrorCode::io, "the path is not UTF-8");
  std::wstring full(GetFullPathNameW(wide.c_str(), 0, nullptr, nullptr), L'\0');
  check(!full.empty(), "find the file");
  full.resize(GetFullPathNameW(wide.c_str(), full.size(), full.data(), nullptr));
  if (full.starts_with(LR"(\\?\)") || full.starts_with(LR"(\\.\)")) return full;
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

struct HandleCloser {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, HandleCloser>;

/// Null if it fails.
Handle open_handle(const std::wstring& path, DWORD access, DWORD sharing, DWORD creation,
                   DWORD flags = 0) {
  HANDLE handle = CreateFileW(path.c_str(), access, sharing, nullptr, creation, flags, nullptr);
  return Handle(handle == INVALID_HANDLE_VALUE ? nullptr : handle);
}

HANDLE handle_of(int descriptor) {
  // By default the C runtime ends the process for a descriptor that is not open.
  const _invalid_parameter_handler before = _set_thread_local_invalid_parameter_handler(
      [](const wchar_t*, const wchar_t*, const wchar_t*, unsigned, uintptr_t) {});
  const intptr_t handle = _get_osfhandle(descriptor);
  _set_thread_local_invalid_parameter_handler(before);
  if (handle < 0) fail_to("read the file", ERROR_INVALID_HANDLE);
  return reinterpret_cast<HANDLE>(handle);
}

/// Tries again, for up to `seconds`, while another program has the file open and does not share it.
template <class Attempt>
bool patiently(int seconds, const Attempt& attempt) {
  constexpr int kPauseMs = 10;
  for (int waited = 0; !attempt(); waited += kPauseMs) {
    if (GetLastError() != ERROR_SHARING_VIOLATION || waited >= 1000 * seconds) return false;
    Sleep(kPauseMs);
  }
  return true;
}

void write_parts(const Handle& file, std::span<const Buffer> parts) {
  constexpr size_t kLargestWrite = size_t{1} << 30;
  for (const Buffer& part : parts) {
    for (std::span<const std::byte> rest = part.bytes(); !rest.empty();) {
      DWORD count = 0;
      check(WriteFile(file.get(), rest.data(), std::min(rest.size(), kLargestWrite), &count,
                      nullptr) &&
                count > 0,
            "write the file");
      rest = rest.subspan(count);
    }
  }
}

/// Where symbolic links lead, so that they survive the rename.
std::wstring resolved(const Handle& file, const std::wstring& path) {
  std::wstring real(GetFinalPathNameByHandleW(file.get(), nullptr, 0, 0), L'\0');
  real.resize(GetFinalPathNameByHandleW(file.get(), real.data(), real.size(), 0));
  return real.empty() ? path : real;
}

/// In one step. Only on NTFS can the file that has the name be open or mapped.
bool rename_over(const Handle& file, const std::wstring& path) {
  const size_t name_size = path.size() * sizeof(wchar_t);
  std::vector<std::byte> bytes(sizeof(FILE_RENAME_INFO) + name_size);
  auto* request = reinterpret_cast<FILE_RENAME_INFO*>(bytes.data());
  request->FileNameLength = name_size;
  std::memcpy(&bytes[offsetof(FILE_RENAME_INFO, FileName)], path.data(), name_size);
  request->Flags = FILE_RENAME_FLAG_REPLACE_IF_EXISTS | FILE_RENAME_FLAG_POSIX_SEMANTICS;
  if (SetFileInformationByHandle(file.get(), FileRenameInfoEx, request, bytes.size())) return true;
  request->Flags = FILE_RENAME_FLAG_REPLACE_IF_EXISTS;
  return SetFileInformationByHandle(file.get(), FileRenameInfo, request, bytes.size());
}

/// A file in use that cannot be replaced can still be renamed. It then goes with its last reader.
void rename_over_busy(const Handle& file, const std::wstring& path) {
  std::wstring aside;
  for (int number = 0;
       aside.empty() || GetFileAttributesW(aside.c_str()) != INVALID_FILE_ATTRIBUTES; ++number) {
    aside = path + L".old" + std::to_wstring(number);
  }
  // A virus scanner holds a new file for a moment.
  check(patiently(2, [&] { return MoveFileExW(path.c_str(), aside.c_str(), 0); }),
        "replace the file");
  if (!rename_over(file, path)) {
    const DWORD reason = GetLastError();
    MoveFileExW(aside.c_str(), path.c_str(), 0);
    fail_to("replace the file", reason);
  }
  open_handle(aside, DELETE, kShareAll, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE);
}

void replace(const std::wstring& path, std::span<const Buffer> parts) {
  // Writers of one path take turns on this name, and write over what a killed one has left.
  const std::wstring temporary = path + L".partial";
  Handle file;
  check(patiently(600,
                  [&] {
                    file = open_handle(temporary, GENERIC_WRITE | DELETE, FILE_SHARE_READ,
                                       CREATE_ALWAYS);
                    return file != nullptr;
                  }),
        "create the file");
  try {
    write_parts(file, parts);
    check(FlushFileBuffers(file.get()), "write the file");
    if (!rename_over(file, path)) rename_over_busy(file, path);
  } catch (...) {
    FILE_DISPOSITION_INFO deletion = {TRUE};
    SetFileInformationByHandle(file.get(), FileDispositionInfo, &deletion, sizeof deletion);
    throw;
  }
  FlushFileBuffers(file.get());  // makes the rename durable
}

struct MessageFreer {
  void operator()(char* message) const { std::free(message); }
};
thread_local std::unique_ptr<char, MessageFreer> message_of_thread;

}  // namespace

// ---- Memory ----

uint64_t physical_memory() {
  MEMORYSTATUSEX status = {.dwLength = sizeof status};
  return GlobalMemoryStatusEx(&status) ? status.ullTotalPhys : UINT64_MAX;
}

std::shared_ptr<void> allocate(size_t size) {
  return {_aligned_malloc(size, kAlignment), _aligned_free};
}

// Unlocking pages that are not locked takes them out of the working set.
void release_pages(const std::byte* data, size_t size) noexcept {
  VirtualUnlock(const_cast<std::byte*>(data), size);
}

void release_free_memory() noexcept { HeapCompact(GetProcessHeap(), 0); }

// ---- Files ----

int open_to_read(const std::string& path) {
  // With backup semantics a folder opens too, and file_size can say that it is one.
  Handle file = open_handle(native_path(path), GENERIC_READ, kShareAll, OPEN_EXISTING,
                            FILE_FLAG_BACKUP_SEMANTICS);
  check(file != nullptr, "open the file");
  const int descriptor =
      _open_osfhandle(reinterpret_cast<intptr_t>(file.get()), _O_RDONLY | _O_NOINHERIT);
  if (descriptor < 0) fail_to("open the file", ERROR_TOO_MANY_OPEN_FILES);
  static_cast<void>(file.release());
  return descriptor;
}

void close_file(int descriptor) noexcept { _close(descriptor); }

std::optional<uint64_t> file_size(int descriptor) {
  HANDLE file = handle_of(descriptor);
  if (GetFileType(file) != FILE_TYPE_DISK) return std::nullopt;
  FILE_STANDARD_INFO status = {};
  check(GetFileInformationByHandleEx(file, FileStandardInfo, &status, sizeof status),
        "read the file");
  require(!status.Directory, ErrorCode::io, "expected a file, but found a folder");
  return status.EndOfFile.QuadPart;
}

namespace {

struct Mapping {
  Mapping(std::shared_ptr<void> opened, uint64_t first, size_t size, DWORD access)
      : file(std::move(opened)), offset(first) {
    const Handle section(CreateFileMappingW(file.get(), nullptr, PAGE_READONLY, 0, 0, nullptr));
    check(section != nullptr, "map the file");
    SYSTEM_INFO system = {};
    GetSystemInfo(&system);
    const size_t lead = offset % system.dwAllocationGranularity;
    const ULARGE_INTEGER start = {.QuadPart = offset - lead};
    view = MapViewOfFile(section.get(), access, start.HighPart, start.LowPart, lead + size);
    check(view != nullptr, "map the file");
    data = static_cast<std::byte*>(view) + lead;
  }
  ~Mapping() { UnmapViewOfFile(view); }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  /// A view does not keep a deleted file's contents alive, but a handle does.
  std::shared_ptr<void> file;
  uint64_t offset;
  void* view = nullptr;
  std::byte* data = nullptr;
};

}  // namespace

Buffer map_range(int descriptor, uint64_t offset, size_t size) {
  HANDLE copy = nullptr;
  check(DuplicateHandle(GetCurrentProcess(), handle_of(descriptor), GetCurrentProcess(), &copy, 0,
                        FALSE, DUPLICATE_SAME_ACCESS),
        "map the file");
  const auto mapping = std::make_shared<Mapping>(std::shared_ptr<void>(copy, HandleCloser()),
                                                 offset, size, FILE_MAP_READ);
  return Buffer::mapped(mapping->data, size, mapping);
}

Buffer map_to_write(const void* mapping, std::span<const std::byte> part) {
  const auto& whole = *static_cast<const Mapping*>(mapping);
  const auto copy = std::make_shared<Mapping>(whole.file, whole.offset + (part.data() - whole.data),
                                              part.size(), FILE_MAP_COPY);
  return {copy->data, part.size(), copy};
}

bool can_replace(const std::string& path) {
  const DWORD attributes = GetFileAttributesW(native_path(path).c_str());
  return attributes == INVALID_FILE_ATTRIBUTES || (attributes & FILE_ATTRIBUTE_READONLY) == 0;
}

void replace_file(const std::string& path, std::span<const Buffer> parts) {
  std::wstring target = native_path(path);
  if (target.starts_with(LR"(\\.\)")) {  // NUL, or a pipe
    const Handle device = open_handle(target, GENERIC_WRITE, kShareAll, OPEN_EXISTING);
    check(device != nullptr, "write the file");
    return write_parts(device, parts);
  }
  const DWORD attributes = GetFileAttributesW(target.c_str());
  if (attributes != INVALID_FILE_ATTRIBUTES) {
    require((attributes & FILE_ATTRIBUTE_DIRECTORY) == 0, ErrorCode::io,
            "cannot write the file: it is a folder");
    require(can_replace(path), ErrorCode::io, "cannot write the file: it is read-only");
    if ((attributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0) {
      if (const Handle old = open_handle(target, 0, kShareAll, OPEN_EXISTING)) {
        target = resolved(old, target);
      }
    }
  }
  replace(target, parts);
}

void create_folder(const std::string& path) {
  const std::wstring whole = native_path(path);
  // The first parts, which name the drive or the server, cannot be created, and need not be.
  for (size_t end = 0; (end = whole.find(L'\\', end + 1)) != std::wstring::npos;) {
    CreateDirectoryW(whole.substr(0, end).c_str(), nullptr);
  }
  if (GetFileAttributesW(whole.c_str()) != INVALID_FILE_ATTRIBUTES) return;
  check(CreateDirectoryW(whole.c_str(), nullptr) != 0, "create the folder");
}

// ---- Threads ----

std::optional<Thread> start_thread(void* (*entry)(void*), void* argument) {
  // 64-bit Windows has one calling convention, and nobody reads the result.
  const auto routine = reinterpret_cast<LPTHREAD_START_ROUTINE>(reinterpret_cast<void*>(entry));
  HANDLE thread = CreateThread(nullptr, 0, routine, argument, 0, nullptr);
  if (thread == nullptr) return std::nullopt;
  return Thread{reinterpret_cast<uintptr_t>(thread)};
}

void join_thread(Thread thread) noexcept {
  const Handle handle(reinterpret_cast<HANDLE>(thread));
  WaitForSingleObject(handle.get(), INFINITE);
}

void set_thread_message(const char* message) noexcept { message_of_thread.reset(_strdup(message)); }

const char* thread_message() noexcept { return message_of_thread ? message_of_thread.get() : ""; }

// ---- The processor ----

int fast_core_count() {
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
  DWORD size = 0;
  GetLogicalProcessorInformationEx(RelationProcessorCore, nullptr, &size);
  std::vector<std::byte> bytes(size);
  const auto record_at = [&](size_t offset) {
    return reinterpret_cast<SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX*>(bytes.data() + offset);
  };
  if (!GetLogicalProcessorInformationEx(RelationProcessorCore, record_at(0), &size)) return 0;
  // Class 0 is the slowest kind of core, or the only one.
  int cores = 0;
  int fast = 0;
  for (size_t offset = 0; offset < size; offset += record_at(offset)->Size) {
    const PROCESSOR_RELATIONSHIP& core = record_at(offset)->Processor;
    if (allowed != all && (core.GroupMask[0].Mask & allowed) == 0) continue;
    ++cores;
    if (core.EfficiencyClass > 0) ++fast;
  }
  return fast > 0 ? fast : cores;
}

bool allow_tile_registers() { return true; }

CpuFeatures arm_features() {
#if defined(__aarch64__)
  return {.neon = true,
          .dotprod = IsProcessorFeaturePresent(PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE) != 0};
#else
  return {};
#endif
}

// ---- The process ----

void fill_randomly(std::span<uint32_t> words) {
  std::random_device source;
  for (uint32_t& word : words) word = source();
}

void prepare_process() {
  // The console outlives the process, so it gets its code page back.
  static const UINT code_page = GetConsoleOutputCP();
  if (SetConsoleOutputCP(CP_UTF8)) std::atexit([] { SetConsoleOutputCP(code_page); });
  HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
  if (DWORD mode = 0; GetConsoleMode(console, &mode)) {
    SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
  }
}

void handle_interrupts(void (*handler)(int signal)) {
  static void (*chosen)(int) = nullptr;
  chosen = handler;
  SetConsoleCtrlHandler(
      [](DWORD event) -> BOOL {
        const bool is_key = event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT;
        chosen(is_key ? SIGINT : SIGTERM);
        // When its window closes, the process has a few seconds, or until this returns.
        if (!is_key) Sleep(INFINITE);
        return TRUE;
      },
      TRUE);
}

std::optional<size_t> terminal_columns() {
  CONSOLE_SCREEN_BUFFER_INFO screen = {};
  if (!GetConsoleScreenBufferInfo(GetStdHandle(STD_ERROR_HANDLE), &screen)) return std::nullopt;
  return screen.dwSize.X;
}

std::optional<uint64_t> peak_memory() {
  PROCESS_MEMORY_COUNTERS counters = {};
  if (!K32GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters)) {
    return std::nullopt;
  }
  return counters.PeakWorkingSetSize;
}

std::FILE* temporary_file(const std::string& folder) {
  static int count = 0;
  const std::string path = text(folder, "/.penlight-", GetCurrentProcessId(), "-", count++);
  // T: keep it in memory if there is room. D: delete it on closing.
  return _wfopen(native_path(path).c_str(), L"w+bTD");
}

}  // namespace platform
}  // namespace penlight
