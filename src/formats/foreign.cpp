#include "formats/foreign.h"

#include "core/error.h"
#include "os/files.h"

namespace ferry::formats {
namespace {

struct Foreign {
  const char* description;
  const char* remedy;
};

constexpr const char* kExportRemedy = "Export the model to ONNX from the framework that made it.";

constexpr Foreign kWebPage{"a web page", "Download the model again, from its direct link."};
constexpr Foreign kSavedModel{
    "a TensorFlow SavedModel",
    "If it came from Keras, load it there and save it as a .keras or .h5 file. Otherwise convert "
    "its whole folder: `python -m tf2onnx.convert --saved-model "
    "FOLDER --output model.onnx`."};
constexpr Foreign kFrozenGraph{"a frozen TensorFlow graph",
                               "Convert it: `python -m tf2onnx.convert --graphdef FILE --inputs "
                               "X:0 --outputs Y:0 --output model.onnx`."};
constexpr Foreign kPickle{"a Python pickle, such as a scikit-learn model",
                          "Export the model to ONNX in Python, as `vignette(\"models\")` shows."};
constexpr Foreign kXgboost{"an xgboost model", "Convert it: `as_ferry(xgboost::xgb.load(FILE))`."};
constexpr Foreign kLightgbm{"a lightgbm model",
                            "Convert it: `as_ferry(lightgbm::lgb.load(FILE))`."};

// In a signature, # stands for the length of a protobuf field, and one * after those for any bytes.
constexpr std::pair<std::string_view, Foreign> kSignatures[] = {
    {"PK\x03\x04", {"a ZIP archive, such as a PyTorch model", kExportRemedy}},
    {"\x80\x02\x8a\x0a", {"a pickle, such as an old PyTorch model", kExportRemedy}},
    // Protocols 2 and 3 go on with a class's name, and 4 and 5 with a frame.
    {"\x80\x02\x63", kPickle},
    {"\x80\x03\x63", kPickle},
    {"\x80\x04\x95", kPickle},
    {"\x80\x05\x95", kPickle},
    {"\x1f\x8b",
     {"a gzip file, such as an RDS file",
      "Read an RDS file with `readRDS()`; unpack any other first."}},
    {"version https://git-lfs", {"a Git LFS pointer", "Fetch the real file with `git lfs pull`."}},
    {"<!DOCTYPE", kWebPage},
    {"<html", kWebPage},
    // Schema version 1, then a message. ONNX's IR version 1 has its producer's name there.
    {"\x08\x01\x12#\x0a", kSavedModel},
    {"saved_model_schema_version", kSavedModel},
    // A node, with its name and then its operator.
    {"\x0a#\x0a#*\x12", kFrozenGraph},
    {"node {", kFrozenGraph},
    // The key "learner", in JSON and then in UBJSON, which puts a length before it.
    {"{*\"learner\":", kXgboost},
    {"{*\x07learner{", kXgboost},
    {"binf", kXgboost},
    {"tree\nversion=", kLightgbm},
    {"tree\r\nversion=", kLightgbm},
    {"{*\"architectures\":",
     {"a Hugging Face config on its own", "Load the folder that it is in."}},
    {"{*\"class_name\":",
     {"the layers of a Keras model without their weights",
      "Load both in Keras, and save all of it: `model.save(\"model.keras\")`."}},
    {"[*\"nodeid\":",
     {"a dump of xgboost's trees",
      "A dump lacks parts of the model. Give the booster itself to `as_ferry()`."}},
};

bool has_signature(std::string_view bytes, std::string_view signature) {
  for (; !signature.empty(); signature.remove_prefix(1), bytes.remove_prefix(1)) {
    if (signature[0] == '*') return bytes.find(signature.substr(1)) != std::string_view::npos;
    // Each byte of a length but the last has its high bit set.
    while (signature[0] == '#' && !bytes.empty() && (bytes[0] & 0x80) != 0) bytes.remove_prefix(1);
    if (bytes.empty() || (signature[0] != '#' && signature[0] != bytes[0])) return false;
  }
  return true;
}

[[noreturn]] void refuse_as(const Foreign& foreign) {
  fail(ErrorKind::format, {"It is ", foreign.description, ", which ferry does not read."},
       foreign.remedy);
}

std::optional<Foreign> identify_foreign(std::string_view start) {
  // JSON may begin with a byte-order mark or spaces.
  const std::string_view text = trim(without_byte_order_mark(start));
  for (const std::string_view bytes : {start, starts_with(text, "{") ? text : start}) {
    for (const auto& [signature, foreign] : kSignatures) {
      if (has_signature(bytes, signature)) return foreign;
    }
  }
  return std::nullopt;
}

}  // namespace

bool looks_foreign(std::string_view start) { return identify_foreign(start).has_value(); }

Model refuse_foreign_file(const Source& source) {
  refuse_as(identify_foreign(first_bytes(source.path)).value());
}

void refuse_foreign_folder(const std::string& path) {
  for (const char* name : {"/saved_model.pb", "/saved_model.pbtxt"}) {
    if (os::kind_of(path + name) == os::PathKind::file) refuse_as(kSavedModel);
  }
}

}  // namespace ferry::formats
