#include "formats/pt2/weight_reader.h"

#include "formats/pt2/metadata.h"

namespace penlight::formats::pt2 {
namespace {

std::string_view read_table(Archive& archive, const std::string& folder, std::string_view model,
                            std::string_view kind) {
  require(!archive.zip.contains(text(folder, model, ".pt")), ErrorCode::unsupported,
          "the weights are pickled, as PyTorch 2.8 saved them; save the program again with "
          "PyTorch 2.9 or later");
  const std::string path = text(folder, model, "_", kind, "_config.json");
  return archive.zip.contains(path) ? characters(archive.zip.read(path)) : R"({"config": {}})";
}

std::vector<int64_t> read_sizes(const Json& list) {
  std::vector<int64_t> sizes;
  for (const Json& size : list.items()) sizes.push_back(size["as_int"].integer());
  return sizes;
}

}  // namespace

WeightReader::Store::Store(Archive& archive, std::string_view model, std::string_view kind)
    : folder(text(archive.root, "data/", kind, "/")),
      document(read_table(archive, folder, model, kind)),
      entries(document.root()["config"].index()) {}

WeightReader::WeightReader(Archive& archive, std::string_view model, std::vector<Weight>& weights)
    : archive_(archive),
      weights_(weights),
      state_(archive, model, "weights"),
      constants_(archive, model, "constants") {}

Weight& WeightReader::add(std::string_view name, Weight::Role role) try {
  if (by_name_.contains(name)) return named(name);
  const Store& store = state_.entries.contains(name) ? state_ : constants_;
  const auto entry = store.entries.find(name);
  expect_valid(entry != store.entries.end(), "the archive does not hold it");
  const size_t index = read(store, *entry->second, role);
  by_name_[entry->first] = index;
  weights_[index].names.emplace_back(name);
  return weights_[index];
} catch (const Failure& failure) {
  throw failure.within(text("weight '", name, "'"));
}

void WeightReader::add_rest() {
  for (const Json& entry : state_.document.root()["config"].items()) {
    add(entry.key(), entry["is_param"].boolean() ? Weight::Role::parameter : Weight::Role::buffer);
  }
}

Weight& WeightReader::named(std::string_view name) {
  const auto found = by_name_.find(name);
  expect_valid(found != by_name_.end(), "the graph has no weight '", name, "'");
  return weights_[found->second];
}

size_t WeightReader::read(const Store& store, const Json& entry, Weight::Role role) {
  require(!entry["use_pickle"].boolean(), ErrorCode::unsupported,
          "it is pickled, as tensor subclasses are, and pickles are never run; make it a plain "
          "tensor before exporting");
  const Json& meta = entry["tensor_meta"];
  constexpr int64_t kStridedLayout = 7;
  require(meta["layout"].integer() == kStridedLayout, ErrorCode::unsupported,
          "it is sparse; call to_dense() on it before exporting");
  const DType dtype = read_dtype(meta["dtype"]);
  Shape shape = read_sizes(meta["sizes"]);
  Strides strides = read_sizes(meta["strides"]);
  int64_t offset = meta["storage_offset"]["as_int"].integer();
  const bool has_pairs = is_complex(meta["dtype"]);
  if (has_pairs) {
    // Beyond these, a view passes the end of any storage, and is refused for that.
    const auto twice = [](int64_t x) { return 2 * std::clamp(x, -kMaxElements, kMaxElements); };
    for (int64_t& stride : strides) stride = twice(stride);
    offset = twice(offset);
    shape.push_back(2);
    strides.push_back(1);
  }
  const std::string path = text(store.folder, entry["path_name"].string());

  const bool requires_grad = role == Weight::Role::parameter && meta["requires_grad"].boolean();
  Weight::Placement placement = {.offset = offset, .strides = strides};

  // Empty tensors share a storage without being tied.
  if (element_count(shape) > 0) {
    const std::string view = text(static_cast<int>(role), requires_grad, has_pairs,
                                  dtype_name(dtype), shape, strides, offset, " ", path);
    const auto [found, is_new] = by_view_.emplace(view, weights_.size());
    if (!is_new) return found->second;
    const auto [first, is_first] = by_storage_.emplace(path, weights_.size());
    if (!is_first) placement.first = first->second;
  }
  const Buffer storage = archive_.zip.read(path);
  expect_valid(storage.size() > 0 || element_count(shape) == 0,
               "it has no elements in the file; export a model that is not on the meta device, "
               "and that uses detach() in place of .data");
  // A later view of a storage is walked through, to see whether it overlaps another.
  if (placement.first || shape.size() != strides.size() || !is_dense(shape, strides) ||
      reinterpret_cast<uintptr_t>(storage.data()) % element_size(dtype) != 0) {
    archive_.tensor_bytes.spend(byte_count(dtype, shape));
  }
  weights_.push_back({.role = role,
                      .requires_grad = requires_grad,
                      .value = core::Tensor::from_strided(dtype, shape, strides, offset, storage),
                      .is_complex = has_pairs,
                      .placement = std::move(placement)});
  return weights_.size() - 1;
}

}  // namespace penlight::formats::pt2
