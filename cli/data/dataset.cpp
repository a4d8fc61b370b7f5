#include "data/dataset.h"

#include "data/compression.h"
#include "data/conversion.h"
#include "data/csv.h"
#include "data/idx.h"
#include "data/images.h"
#include "data/numpy.h"

namespace penlight::cli {
namespace {

Table read_safetensors(const std::string& path, const Bytes& bytes) {
  const auto tensors = std::make_shared<Tensors>(
      load_tensors(Source::buffer(bytes.view.data(), bytes.view.size(), bytes.owner, path)));
  Table table;
  for (const Tensor& tensor : *tensors) {
    const Bytes elements{{static_cast<const char*>(tensor.data()), tensor.byte_size()}, tensors};
    table.columns.push_back(dense_column(tensor.name(), encoding_of(tensor.dtype()),
                                         {tensor.shape().begin(), tensor.shape().end()}, elements));
  }
  return table;
}

bool is_text(std::string_view start) {
  const bool utf16 = start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff");
  return utf16 || start.find('\0') == start.npos;
}

/// A file goes by its contents, not by its name.
Table read_data_file(const std::string& path, const DataOptions& options) {
  const Bytes bytes = read_file(path);
  const std::string_view start = bytes.view.substr(0, 64);
  if (!is_text(start) && start.size() > 8 && start[7] == '\0' && start[8] == '{') {
    return read_safetensors(path, bytes);
  }
  return reading(path, [&]() -> Table {
    if (start.empty()) fail("the file is empty");
    if (start.starts_with(kNpyMagic)) return {.columns = {read_npy("array", bytes)}};
    if (start.starts_with("PK\3\4")) return read_npz(bytes);
    if (is_text(start)) return read_csv(bytes, options);
    if (start.starts_with(std::string_view("\0\0", 2))) fail("for IDX files, give their folder");
    fail("expected a .npy, .npz or safetensors file, a folder, or CSV, which has no zero bytes");
  });
}

/// The .npy files in a folder, if there are any; or else its images.
Table read_folder(const std::string& folder, const DataOptions& options) {
  Table table;
  for (const std::string& name : list_folder(folder)) {
    if (extension(name) != ".npy") continue;
    const std::string path = text(folder, "/", name);
    const Bytes bytes = read_file(path);
    table.columns.push_back(reading(path, [&] { return read_npy(stem(name), bytes); }));
  }
  return table.columns.empty() ? read_image_folder(folder, options) : table;
}

/// The sub-folder with the first of `names` that there is, in any letter case.
std::optional<std::string> find_folder(const std::string& folder,
                                       std::initializer_list<std::string_view> names) {
  const std::vector<std::string> present = list_folder(folder);
  for (const std::string_view wanted : names) {
    for (const std::string& name : present) {
      const std::string path = text(folder, "/", name);
      if (lower_case(name) == wanted && is_folder(path)) return path;
    }
  }
  return std::nullopt;
}

/// "train" is a class, as in a set of vehicles, unless only other splits lie beside it.
std::optional<std::string> find_train_folder(const std::string& folder) {
  for (const std::string& name : list_folder(folder)) {
    const std::string lower = lower_case(name);
    const bool is_split = lower.starts_with("train") || lower.starts_with("test") ||
                          lower.starts_with("val") || name == "__MACOSX";
    if (!is_split && is_folder(text(folder, "/", name))) return std::nullopt;
  }
  return find_folder(folder, {"train", "training"});
}

}  // namespace

Table read_table(const std::string& path, Split split, const DataOptions& options) {
  if (!is_folder(path)) return read_data_file(path, options);
  if (split == Split::test) {
    if (std::optional<Table> table = read_test_split(path, options)) return *table;
  }
  std::optional<Table> idx = read_idx_folder(path, "train");
  const std::optional<std::string> train_folder = find_train_folder(path);
  if (split == Split::test && (idx || train_folder)) {
    fail(path, ": there is training data, but no t10k-* files and no 'val' or 'test' folder");
  }
  return idx ? *idx : read_folder(train_folder.value_or(path), options);
}

std::optional<Table> read_test_split(const std::string& path, const DataOptions& options) {
  if (!is_folder(path)) return std::nullopt;
  if (std::optional<Table> idx = read_idx_folder(path, "t10k")) return idx;
  if (!find_train_folder(path)) return std::nullopt;
  const auto folder = find_folder(path, {"val", "valid", "validation", "test", "testing"});
  if (!folder) return std::nullopt;
  return read_folder(*folder, options);
}

}  // namespace penlight::cli
