// All that the library and the command ask of the operating system. platform/windows.cpp answers
// for Windows; platform/posix.cpp for the rest, with linux.cpp or macos.cpp for the processor.
//
// Paths are UTF-8. A descriptor is the C library's. What fails throws `io` or `out_of_memory`, with
// the system's reason.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "core/buffer.h"
#include "core/processor.h"

namespace penlight::platform {

// ---- Memory ----

uint64_t physical_memory();
/// Aligned to kAlignment, or null.
std::shared_ptr<void> allocate(size_t size);
/// Takes a mapped file's pages off the process's account, until they are next read.
void release_pages(const std::byte* data, size_t size) noexcept;
/// Asks the heap to give its free pages back to the system, which it may otherwise never do.
void release_free_memory() noexcept;

// ---- Files ----

/// Others may still rename or replace the file.
int open_to_read(const std::string& path);
void close_file(int descriptor) noexcept;
/// Nothing for a pipe, a socket or a device. Throws for a folder.
std::optional<uint64_t> file_size(int descriptor);
/// Read-only, from any offset. The range lies within the file, and is not empty.
Buffer map_range(int descriptor, uint64_t offset, size_t size);
/// A smaller mapping keeps no descriptor, of which a process has few.
inline constexpr size_t kLeastRemappedBytes = size_t{8} << 20;
/// Maps such a large part of what `map_range` gave once more, to be written to: a page is copied
/// when it first is, and the file never changes. `mapping` is the owner that `map_range` gave its
/// buffer.
Buffer map_to_write(const void* mapping, std::span<const std::byte> part);
/// False for a read-only file on Windows, which guards its name as well as its contents.
bool can_replace(const std::string& path);
/// Writes `path`.partial and renames it. A device is written in place.
void replace_file(const std::string& path, std::span<const Buffer> parts);
/// With any folders above it that are missing. Does nothing if the path is taken.
void create_folder(const std::string& path);

// ---- Threads ----

enum class Thread : uintptr_t {};

/// Nothing if the system refuses.
std::optional<Thread> start_thread(void* (*entry)(void*), void* argument);
void join_thread(Thread thread) noexcept;

/// Keeps a copy for this thread. It is empty at first, and if there is no memory for the copy.
void set_thread_message(const char* message) noexcept;
const char* thread_message() noexcept;

// ---- The processor ----

/// The physical cores that this process may use, without the little ones; 0 if that is unknown.
int fast_core_count();

/// Only the operating system knows them. `cpu_features` is the one to ask.
CpuFeatures arm_features();

/// Asks for the use of x86's tile registers, in all threads. Linux may refuse: they make the frames
/// of signal handlers larger.
bool allow_tile_registers();

// ---- The process, for the command alone: a library leaves these to its host ----

/// A terminal then shows UTF-8 and obeys escape sequences, and a file that outgrows the user's
/// limit is an error, as on a full disk.
void prepare_process();
/// From the system's cryptographic generator.
void fill_randomly(std::span<uint32_t> words);
/// From now on a request to stop calls `handler` with SIGINT or SIGTERM, on any thread, and a
/// reader that has gone is only a failed write.
void handle_interrupts(void (*handler)(int signal));
/// Of the terminal that stderr goes to, if it does.
std::optional<size_t> terminal_columns();
/// The most bytes that have been resident at once.
std::optional<uint64_t> peak_memory();
/// A new file to write and read, which vanishes when it is closed; or null, with errno set.
std::FILE* temporary_file(const std::string& folder);

}  // namespace penlight::platform
