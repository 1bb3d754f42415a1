#include "formats/load.h"

#include <algorithm>

#include "formats/ferry/ferry_file.h"
#include "formats/foreign.h"
#include "formats/mxnet/checkpoint.h"
#include "formats/mxnet/params.h"
#include "formats/onnx/onnx_reader.h"
#include "os/files.h"
#include "os/memory.h"

namespace ferry::formats {
namespace {

std::string first_bytes(const std::string& path) {
  const os::Descriptor file = os::open_regular_file(path);
  std::string bytes(std::min<int64_t>(file.size(), 256), '\0');
  file.read_at(0, bytes.data(), static_cast<int64_t>(bytes.size()));
  return bytes;
}

}  // namespace

Source locate(const std::string& path, std::optional<int64_t> iteration) {
  const os::PathKind kind = os::kind_of(path);
  // A folder may share its name with the checkpoint beside it.
  if (kind == os::PathKind::missing || kind == os::PathKind::folder) {
    if (mxnet::is_prefix(path)) return mxnet::locate_by_prefix(path, iteration);
    if (kind == os::PathKind::folder) refuse_foreign_folder(path);
    fail(ErrorKind::format,
         {kind == os::PathKind::folder ? "It is a folder." : "The file does not exist."},
         "Give the path of a .ferry or ONNX file, or the prefix of an MXNet checkpoint.");
  }
  const std::string start = first_bytes(path);
  if (start.empty()) fail(ErrorKind::format, {"The file is empty."});
  if (mxnet::looks_like_params(start)) return mxnet::locate_by_params(path, iteration);
  Source source{Format::ferry, path, ""};
  if (!looks_like_safetensors(start)) {
    // First, since some begin as an ONNX model or an MXNet symbol does.
    refuse_foreign_file(start);
    if (mxnet::looks_like_symbol(start)) {
      refuse_foreign_file(start.substr(start.find('{')));  // past a byte-order mark or spaces
      return mxnet::locate_by_symbol(path, iteration);
    }
    if (!onnx::looks_like_model(start)) {
      if (ends_with(path, ".pb")) refuse_foreign_folder(os::folder_of(path));
      fail(ErrorKind::format, {"It is not a ferry, ONNX or MXNet file, or its start is damaged."});
    }
    source.format = Format::onnx;
  }
  if (iteration)
    fail(ErrorKind::input, {"`iteration` applies only to MXNet checkpoints."}, "Leave it out.");
  return source;
}

std::vector<Model> readings_of(const Source& source) {
  if (source.format == Format::mxnet) return mxnet::read_checkpoint(source);
  const Bytes bytes = os::map_whole(os::open_regular_file(source.path));
  if (source.format == Format::ferry) return {read_ferry(bytes)};
  const std::string target = os::real_path(source.path).value_or(source.path);
  return {onnx::read_model(bytes, os::folder_of(source.path), os::folder_of(target))};
}

}  // namespace ferry::formats
