// Files and folders.
#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace penlight::cli {

bool exists(const std::string& path);
bool is_folder(const std::string& path);
bool is_same_file(const std::string& a, const std::string& b);

/// The names in a folder, sorted, without those that start with a dot.
std::vector<std::string> list_folder(const std::string& path);

/// In lower case and with its dot; empty if there is none.
std::string extension(std::string_view path);
/// Without folders and extension.
std::string stem(std::string_view path);

/// Fails unless a file could now be put at `path`. Leaves nothing behind.
void require_writable(const std::string& path);

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

/// `mode` is fopen's.
File open_file(const std::string& path, const char* mode);

/// Writes and flushes; `path` is for the message.
void write_text(const File& file, std::string_view words, const std::string& path);

/// Read-only bytes, and what keeps them mapped.
struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

Bytes map_file(const std::string& path);

/// Collects decoded data in a nameless temporary file, so that the system can page it out.
class Spool {
 public:
  Spool();

  void write(const void* data, size_t size);
  Bytes finish();

 private:
  [[noreturn]] void fail_to_write() const;

  std::string folder_;
  File file_;
};

}  // namespace penlight::cli
