#include "formats/load.h"

#include <algorithm>

#include "formats/ferry/ferry_file.h"
#include "formats/mxnet/checkpoint.h"
#include "formats/mxnet/params.h"
#include "formats/onnx/onnx_reader.h"
#include "os/files.h"
#include "os/memory.h"

namespace ferry::formats {
namespace {

struct ForeignFormat {
  std::string_view magic;
  const char* description;
  const char* remedy;
};

constexpr const char* kExportRemedy = "Export the model to ONNX from the framework that made it.";

// Files that people mistake for models that ferry reads.
constexpr ForeignFormat kForeignFormats[] = {
    {"PK\x03\x04", "a ZIP archive, such as a PyTorch or Keras model", kExportRemedy},
    {"\x89HDF", "an HDF5 file, such as a Keras model", kExportRemedy},
    {"\x1f\x8b", "a gzip file, such as an RDS file",
     "Read an RDS file with `readRDS()`; unpack any other first."},
    {"version https://git-lfs", "a Git LFS pointer", "Fetch the real file with `git lfs pull`."},
    {"<!DOCTYPE", "a web page", "Download the model again, from its direct link."},
    {"<html", "a web page", "Download the model again, from its direct link."},
};

std::string first_bytes(const std::string& path) {
  const os::Descriptor file = os::open_regular_file(path);
  std::string bytes(std::min<int64_t>(file.size(), 256), '\0');
  file.read_at(0, bytes.data(), static_cast<int64_t>(bytes.size()));
  return bytes;
}

[[noreturn]] void refuse_foreign(std::string_view start) {
  if (start.empty()) fail(ErrorKind::format, {"The file is empty."});
  for (const ForeignFormat& foreign : kForeignFormats) {
    if (!starts_with(start, foreign.magic)) continue;
    fail(ErrorKind::format, {"It is ", foreign.description, ", which ferry does not read."},
         foreign.remedy);
  }
  fail(ErrorKind::format, {"It is not a ferry, ONNX or MXNet file, or its start is damaged."});
}

}  // namespace

Source locate(const std::string& path, std::optional<int64_t> iteration) {
  const os::PathKind kind = os::kind_of(path);
  // A folder may share its name with the checkpoint beside it.
  if (kind == os::PathKind::missing || kind == os::PathKind::folder) {
    if (mxnet::is_prefix(path)) return mxnet::locate_by_prefix(path, iteration);
    fail(ErrorKind::format,
         {kind == os::PathKind::folder ? "It is a folder." : "The file does not exist."},
         "Give the path of a .ferry or ONNX file, or the prefix of an MXNet checkpoint.");
  }
  const std::string start = first_bytes(path);
  if (mxnet::looks_like_params(start)) return mxnet::locate_by_params(path, iteration);
  Source source{Format::ferry, path, ""};
  if (!looks_like_safetensors(start)) {
    if (mxnet::looks_like_symbol(start)) return mxnet::locate_by_symbol(path, iteration);
    if (!onnx::looks_like_model(start)) refuse_foreign(start);
    source.format = Format::onnx;
  }
  if (iteration)
    fail(ErrorKind::input, {"`iteration` applies only to MXNet checkpoints."}, "Leave it out.");
  return source;
}

std::vector<Model> readings_of(const Source& source) {
  if (source.format == Format::mxnet) return mxnet::read_checkpoint(source);
  const Bytes bytes = os::map_whole(os::open_regular_file(source.path));
  if (source.format == Format::onnx) return {onnx::read_model(bytes, os::folder_of(source.path))};
  return {read_ferry(bytes)};
}

}  // namespace ferry::formats
