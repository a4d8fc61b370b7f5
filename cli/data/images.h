// Folders of images, with one sub-folder for each class.
#pragma once

#include "data/column.h"
#include "data/options.h"

namespace penlight::cli {

/// Lists the images; each is decoded and resized when its sample is asked for. Classes and files
/// are in the order of their names, as in torchvision's ImageFolder.
Table read_image_folder(const std::string& folder, const DataOptions& options);

}  // namespace penlight::cli
