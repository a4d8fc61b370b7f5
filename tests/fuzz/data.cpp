#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "data/conversion.h"
#include "data/dataset.h"
#include "fuzz/targets.h"

namespace penlight::fuzz {
namespace {

/// A temporary folder that holds one file.
class Folder {
 public:
  Folder(const std::string& name, const std::string& bytes) {
    if (mkdtemp(path_.data()) == nullptr) throw std::logic_error("cannot make " + path_);
    file_ = path_ + "/" + name;
    cli::write_text(cli::open_file(file_, "wb"), bytes, file_);
  }
  Folder(const Folder&) = delete;
  ~Folder() {
    unlink(file_.c_str());
    rmdir(path_.c_str());
  }

  const std::string& path() const { return path_; }
  const std::string& file() const { return file_; }

 private:
  std::string path_ = "/tmp/penlight-fuzz-XXXXXX";
  std::string file_;
};

void read_samples(const cli::Column& column) {
  if (column.shape.empty() || column.shape[0] == 0) return;
  std::vector<int64_t> values(cli::element_count(std::span(column.shape).subspan(1)));
  for (int64_t i = 0; i < column.shape[0] && !values.empty(); ++i) {
    for (const DType dtype :
         {DType::float32, column.encoding.is_floating() ? DType::float64 : DType::int64}) {
      cli::convert(column.sample(i), column.encoding, values.size(), dtype, values.data());
    }
  }
}

bool reads(const std::string& path, bool needs_labels) {
  try {
    const cli::DataOptions options{.needs_labels = needs_labels, .image_shape = {1, 3, 4, 5}};
    for (const cli::Column& column : cli::read_table(path, cli::Split::train, options).columns) {
      read_samples(column);
    }
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }
}

}  // namespace

bool use_data(const std::string& bytes) {
  return reads(Folder("data", bytes).file(), true) ||
         reads(Folder("train-images-idx3-ubyte", bytes).path(), true) ||
         reads(Folder("image.png", bytes).path(), false);
}

}  // namespace penlight::fuzz
