#include "data/column.h"

namespace penlight::cli {

int64_t element_count(std::span<const int64_t> shape) {
  // Far above any file, and low enough that the size in bytes cannot overflow. Empty dimensions
  // count as 1 here, so that any part of a shape that passes is safe to multiply too.
  constexpr int64_t kMostElements = int64_t{1} << 56;
  int64_t bound = 1;
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0 || size > kMostElements / bound) fail("the shape ", shape, " is impossible");
    if (size > 0) bound *= size;
    count *= size;
  }
  return count;
}

Column dense_column(std::string name, Encoding encoding, Shape shape, Bytes bytes) {
  const uint64_t needed = static_cast<uint64_t>(element_count(shape)) * encoding.size;
  if (needed != bytes.view.size()) {
    fail("'", name, "' has shape ", shape, ", which takes ", needed, " bytes, but there are ",
         bytes.view.size(), needed > bytes.view.size() ? "; the file is cut short" : "");
  }
  const size_t stride = needed == 0 || shape.empty() ? 0 : needed / shape[0];
  return {.name = std::move(name),
          .encoding = encoding,
          .shape = std::move(shape),
          .sample = [bytes = std::move(bytes), stride](int64_t index) {
            return bytes.view.data() + index * stride;
          }};
}

Column label_column(Encoding encoding, Bytes bytes) {
  const auto count = static_cast<int64_t>(bytes.view.size() / encoding.size);
  return dense_column("labels", encoding, {count}, std::move(bytes));
}

}  // namespace penlight::cli
