#include "data/images.h"

#include <algorithm>

#include "data/image_decoding.h"

namespace penlight::cli {
namespace {

bool is_among(const std::string& word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

void find_images(const std::string& folder, std::vector<std::string>& paths, int depth = 0) {
  constexpr int kDeepest = 8;
  if (depth > kDeepest)
    fail(folder, ": folders are nested too deeply; is one a link to its parent?");
  for (const std::string& name : list_folder(folder)) {
    const std::string path = text(folder, "/", name);
    const std::string kind = extension(name);
    if (is_among(kind, {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".ppm", ".pgm",
                        ".pnm"})) {
      check_image(path);
      paths.push_back(path);
    } else if (is_among(kind, {".webp", ".heic", ".heif", ".avif", ".tif", ".tiff"})) {
      fail(path, ": cannot read ", kind, " images; convert them to JPEG or PNG");
    } else if (is_folder(path)) {
      find_images(path, paths, depth + 1);
    }
  }
}

Column image_column(std::vector<std::string> paths, const Shape& input) {
  if (input.size() != 4 || (input[1] != 1 && input[1] != 3)) {
    fail("images need a model that takes [batch, 1 or 3, height, width]; this one takes ", input);
  }
  const ImageSize size{.channels = input[1], .height = input[2], .width = input[3]};
  const int64_t count = std::ssize(paths);
  return {.name = "images",
          .encoding = kByte,
          .shape = {count, size.channels, size.height, size.width},
          .pixels = true,
          // Columns are copied, and their paths need not be.
          .sample = [paths = std::make_shared<std::vector<std::string>>(std::move(paths)), size,
                     pixels = std::vector<uint8_t>()](int64_t index) mutable {
            pixels = decode_image((*paths)[index], size);
            return reinterpret_cast<const char*>(pixels.data());
          }};
}

std::vector<std::string> sub_folders(const std::string& folder) {
  std::vector<std::string> names = list_folder(folder);
  std::erase_if(names, [&](const std::string& name) {
    return name == "__MACOSX" || !is_folder(text(folder, "/", name));
  });
  return names;
}

/// Lists each class's images in `paths`, and returns their labels.
Column find_labelled_images(const std::string& folder, const std::vector<std::string>& classes,
                            std::vector<std::string>& paths) {
  Spool labels;
  for (const std::string& name : sub_folders(folder)) {
    const std::string path = text(folder, "/", name);
    const int64_t label = std::find(classes.begin(), classes.end(), name) - classes.begin();
    if (label == std::ssize(classes)) fail(path, ": this is none of the classes ", classes);
    const size_t before = paths.size();
    find_images(path, paths);
    for (size_t i = before; i < paths.size(); ++i) labels.write(&label, sizeof label);
  }
  return label_column(kInt64, labels.finish());
}

}  // namespace

Table read_image_folder(const std::string& folder, const DataOptions& options) {
  Table table{.positional = true};
  std::vector<std::string> paths;
  if (options.needs_labels) {
    table.classes = options.classes.empty() ? sub_folders(folder) : options.classes;
    table.columns.push_back(find_labelled_images(folder, table.classes, paths));
  } else {
    find_images(folder, paths);
  }
  if (paths.empty()) {
    fail(folder, ": found no IDX files (train-*, t10k-*), no .npy files, and no images in a ",
         "sub-folder for each class");
  }
  table.columns.insert(table.columns.begin(), image_column(std::move(paths), options.image_shape));
  return table;
}

}  // namespace penlight::cli
