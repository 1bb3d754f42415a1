#include "formats/load.h"

#include "formats/ferry/ferry_file.h"
#include "formats/ferry/model_json.h"
#include "formats/foreign.h"
#include "formats/huggingface/reader.h"
#include "formats/keras/reader.h"
#include "formats/mxnet/checkpoint.h"
#include "formats/onnx/onnx_reader.h"
#include "formats/safetensors.h"
#include "formats/torch7/reader.h"
#include "os/files.h"

namespace ferry::formats {
namespace {

struct Importer {
  const char* name;  // null for files that are only recognised, to be refused
  bool (*recognizes)(std::string_view start);  // null for a format that is always a folder
  Model (*read)(const Source& source);

  // For a format that may be named by a path at which there is no file.
  bool (*recognizes_path)(const std::string& path) = nullptr;

  // For a format that R may hold in memory: the member of the description, and its reader.
  const char* member = nullptr;
  Model (*read_member)(const Json& member, const NamedTensors& arrays, const Source&) = nullptr;

  // For a format whose files may begin with any bytes. It is asked once no start is recognised.
  bool (*recognizes_rest)(const std::string& path) = nullptr;
};

// The first that recognises a file reads it. Some foreign files begin as an ONNX model or an MXNet
// symbol does, so they come before those.
constexpr Importer kImporters[] = {
    {"ferry", looks_like_safetensors,
     [](const Source& source) { return read_ferry(source.map_file()); }, nullptr, "model",
     [](const Json& model, const NamedTensors& arrays, const Source&) {
       return model_from_json(model, arrays);
     }},
    {"Keras", keras::looks_like_model, keras::read_model, keras::is_model_folder, nullptr, nullptr,
     keras::begins_late},
    {nullptr, looks_foreign, refuse_foreign_file},
    {"ONNX", onnx::looks_like_model, onnx::read_file},
    {"MXNet", mxnet::looks_like_checkpoint, mxnet::read_checkpoint, mxnet::is_prefix, "symbol",
     mxnet::read_held_symbol},
    {"Torch7", torch7::looks_like_stream, torch7::read_file},
    {"Hugging Face", nullptr, huggingface::read_folder, huggingface::is_model_folder},
};

// Of those that read files: "ferry, ONNX or MXNet".
std::string importer_names() {
  std::vector<std::string> names;
  for (const Importer& importer : kImporters) {
    if (importer.name != nullptr && importer.recognizes != nullptr)
      names.emplace_back(importer.name);
  }
  return cat({join({names.begin(), names.end() - 1}, ", "), " or ", names.back()});
}

const Importer& importer_for_path(const std::string& path, bool is_folder) {
  for (const Importer& importer : kImporters) {
    if (importer.recognizes_path != nullptr && importer.recognizes_path(path)) return importer;
  }
  if (is_folder) refuse_foreign_folder(path);
  fail(ErrorKind::format,
       {is_folder ? "It is a folder, and has no config.json." : "The file does not exist."},
       "Give the path of a model's file or folder, or the prefix of an MXNet checkpoint. For a "
       "name on Hugging Face, use `ferry_load(ferry_download(name))`.");
}

const Importer& importer_for_file(const std::string& path) {
  const std::string start = first_bytes(path);
  if (start.empty()) fail(ErrorKind::format, {"The file is empty."});
  for (const Importer& importer : kImporters) {
    if (importer.recognizes != nullptr && importer.recognizes(start)) return importer;
  }
  for (const Importer& importer : kImporters) {
    if (importer.recognizes_rest != nullptr && importer.recognizes_rest(path)) return importer;
  }
  if (ends_with(path, ".pb")) refuse_foreign_folder(os::folder_of(path));
  fail(ErrorKind::format, {"It is not a ", importer_names(), " file, or its start is damaged."});
}

}  // namespace

Model read_model(const Source& source) {
  const os::PathKind kind = os::kind_of(source.path);
  const bool is_folder = kind == os::PathKind::folder;
  if (is_folder || kind == os::PathKind::missing)
    return importer_for_path(source.path, is_folder).read(source);
  return importer_for_file(source.path).read(source);
}

Model read_described(const Json& description, const NamedTensors& arrays, const Source& source) {
  for (const Importer& importer : kImporters) {
    if (importer.member != nullptr && !description[importer.member].is_null())
      return importer.read_member(description[importer.member], arrays, source);
  }
  fail(ErrorKind::format, {"It describes no model."});
}

}  // namespace ferry::formats
