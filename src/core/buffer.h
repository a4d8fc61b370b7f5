// Memory that tensors live in: allocated, mapped from a file, or lent by the caller.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace penlight {

/// A cache line, and the widest vector.
inline constexpr size_t kAlignment = 64;

/// A range of bytes and a share in whatever keeps them alive. Copies share the bytes.
/// Only allocated buffers and lazy copies may be written to.
class Buffer {
 public:
  Buffer() = default;
  /// With no owner, the caller keeps the bytes alive.
  Buffer(const void* data, size_t size, std::shared_ptr<const void> owner = nullptr)
      : data_(static_cast<std::byte*>(const_cast<void*>(data))),
        size_(size),
        owner_(std::move(owner)) {}

  /// Uninitialised and aligned to kAlignment. Throws `out_of_memory`.
  static Buffer allocate(size_t size);

  /// The read-only pages of a file.
  static Buffer mapped(const void* data, size_t size, std::shared_ptr<const void> owner);

  /// For bytes that will not be read again soon. If they are a file's, they stop counting as this
  /// process's memory until they are.
  void release_pages() const noexcept;

  bool is_mapped() const { return is_mapped_; }
  /// Of a mapped buffer of `platform::kLeastRemappedBytes` or more. Its pages stay the file's until
  /// they are written to.
  Buffer lazy_copy() const;

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  std::span<const std::byte> bytes() const { return {data_, size_}; }

  /// Throws `invalid_file` if the range passes the end: offsets come from files.
  Buffer slice(uint64_t offset, uint64_t size) const;

 private:
  std::byte* data_ = nullptr;
  size_t size_ = 0;
  std::shared_ptr<const void> owner_;
  bool is_mapped_ = false;
};

}  // namespace penlight
