#include "formats/foreign.h"

#include "formats/pt2/pt2.h"
#include "formats/safetensors.h"
#include "formats/untrusted.h"
#include "formats/zip.h"

namespace penlight::formats {
namespace {

constexpr const char* kExport =
    "export the PyTorch model with "
    "torch.export.save(torch.export.export(model, example_inputs), \"model.pt2\")";
constexpr const char* kSave =
    "save the weights with safetensors.torch.save_model(model, \"weights.safetensors\")";
constexpr const char* kPickle = "a pickled state dict or model from torch.save";
constexpr const char* kLite = "a TorchScript model for the lite interpreter (.ptl)";

/// ONNX has no magic number. Its protobuf starts with field 1, a small version number, and goes on
/// to another field of ModelProto.
bool is_onnx(std::string_view start) {
  constexpr std::string_view kNextFields = "\x12\x1a\x22\x28\x32\x3a\x42";
  return start.size() > 3 && start[0] == 0x08 && start[1] > 0 && start[1] < 32 &&
         kNextFields.find(start[2]) != std::string_view::npos;
}

/// A pickle starts with the number of its protocol.
bool is_pickle(std::string_view start) {
  return start.size() > 2 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5;
}

const char* identify_archive(const Zip& zip) {
  if (zip.folder_of("bytecode.pkl")) return kLite;
  if (zip.folder_of("constants.pkl")) return "a TorchScript model from torch.jit.save";
  if (zip.folder_of("data.pkl")) return kPickle;
  if (zip.folder_of("serialized_exported_program.json")) {
    return "a .pt2 from PyTorch 2.7 or older, whose weights are pickled (2.9 or later is needed)";
  }
  return "a zip archive of other files";
}

/// Null if nothing is known of the file.
const char* identify(const Buffer& bytes) {
  if (is_pt2(bytes)) return "a .pt2 model";
  if (is_zip(bytes)) return identify_archive(Zip(bytes));
  if (is_safetensors(bytes)) return "a safetensors file, which holds weights but no model";
  if (has_tag(bytes, 4, "FT01")) return "a .ptd file, which holds the weights of a .pte model";
  if (has_tag(bytes, 4, "ET")) return "an ExecuTorch program (.pte)";
  if (has_tag(bytes, 4, "BP0")) return "an ExecuTorch bundle (.bpte), not the .pte inside it";
  if (has_tag(bytes, 4, "PTMF")) return kLite;
  if (has_tag(bytes, 4, "TFL3")) return "a TensorFlow Lite model";
  if (has_tag(bytes, 4, "ORTM") || is_onnx(characters(bytes))) return "an ONNX model";
  if (has_tag(bytes, 0, "GGUF")) return "a GGUF model";
  return is_pickle(characters(bytes)) ? kPickle : nullptr;
}

[[noreturn]] void refuse(const Buffer& bytes, const char* expected, const char* remedy) {
  expect_valid(bytes.size() > 0, "the file is empty");
  expect_valid(!has_tag(bytes, 0, "version https://git-lfs"),
               "this is a Git LFS pointer; get the file itself with git lfs pull");
  expect_valid(!has_tag(bytes, 0, "<!DOCTYPE") && !has_tag(bytes, 0, "<!doctype") &&
                   !has_tag(bytes, 0, "<html"),
               "this is a web page, as a failed download leaves; download the file again");
  expect_valid(!has_tag(bytes, 0, "\x1f\x8b"), "this file is gzipped; unpack it first");
  const char* found = identify(bytes);
  fail(ErrorCode::invalid_file, "expected ", expected, ", but this is ",
       found != nullptr ? found : "a file of no known format", "; ", remedy);
}

}  // namespace

void refuse_as_model(const Buffer& bytes) { refuse(bytes, "a .pt2 or .pte model", kExport); }

void refuse_as_weights(const Buffer& bytes) {
  refuse(bytes, "weights as safetensors or .ptd", kSave);
}

}  // namespace penlight::formats
