#include "formats/onnx/onnx_tensor.h"

#include "core/narrow_types.h"
#include "core/protobuf.h"
#include "core/strings.h"
#include "formats/onnx/fields.h"
#include "os/files.h"
#include "os/memory.h"

namespace ferry::formats::onnx {
namespace {

// A small float is listed as the integer with the same bits, and types of 4 or 2 bits by the byte.
int bits_listed(DType dtype) { return bits_of(dtype) < 6 ? 8 : bits_of(dtype); }

Tensor from_integers(DType dtype, const Shape& shape, const Ints& values) {
  Tensor tensor(dtype, shape);
  if (is_narrow(dtype)) {
    const int bits = bits_listed(dtype);
    for (int64_t i = 0; i < static_cast<int64_t>(values.size()); ++i)
      append_code(tensor.data(), bits, i, static_cast<uint8_t>(values[i] & ((1 << bits) - 1)));
    return tensor;
  }
  convert_elements(DType::i64, values.data(), is_float(dtype) ? DType::u16 : dtype, tensor.data(),
                   tensor.count());
  return tensor;
}

}  // namespace

DType element_type(int64_t code) {
  if (const auto dtype = dtype_of_onnx_code(code)) return *dtype;
  constexpr int64_t kBeyondAnyType = 64;
  if (code <= 0 || code >= kBeyondAnyType)
    fail(ErrorKind::format, {"A tensor has no valid element type."});
  fail(ErrorKind::unsupported, {"ONNX element type ", code});
}

TensorReader::TensorReader(std::shared_ptr<const void> owner, std::string folder,
                           std::string target_folder)
    : owner_(std::move(owner)),
      folder_(std::move(folder)),
      target_folder_(std::move(target_folder)) {}

std::pair<std::string, Tensor> TensorReader::read(std::string_view message) {
  std::string name;
  Shape shape;
  int64_t code = 0;
  bool is_external = false;
  std::optional<Bytes> raw;
  Ints integers;
  std::vector<double> reals;
  std::vector<std::string> texts;
  std::map<std::string, std::string> external;
  for (protobuf::Message fields(message); fields.next();) {
    const protobuf::Field& field = fields.field();
    switch (field.number()) {
      case kDims: field.append_integers(shape); break;
      case kDataType: code = field.integer(); break;
      case kFloatData: field.append_floats(reals); break;
      case kDoubleData: field.append_doubles(reals); break;
      case kInt32Data:
      case kInt64Data:
      case kUint64Data: field.append_integers(integers); break;
      case kStringData: texts.push_back(valid_utf8(field.bytes())); break;
      case kTensorName: name = field.text(); break;
      case kRawData: raw = Bytes{field.bytes(), owner_}; break;
      case kDataLocation: is_external = field.integer() == 1; break;
      case kExternalData:
        external[std::string(protobuf::bytes_of(field.bytes(), kEntryKey))] =
            protobuf::bytes_of(field.bytes(), kEntryValue);
        break;
      default: break;
    }
  }
  const DType dtype = element_type(code);
  const int64_t count = element_count(shape);
  if (dtype == DType::string && static_cast<int64_t>(texts.size()) == count)
    return {name, string_tensor(shape, texts)};
  if (is_external) raw = external_data(external, bytes_for(dtype, count));
  const bool lists_reals = dtype == DType::f32 || dtype == DType::f64;
  const size_t listed = lists_reals ? reals.size() : integers.size();
  const size_t held = raw ? raw->view.size() : (listed * bits_listed(dtype) + 7) / 8;
  if (dtype == DType::string || static_cast<int64_t>(held) != bytes_for(dtype, count)) {
    fail(ErrorKind::format,
         {"Tensor ", quote(name), " is damaged: its data do not match its shape, ",
          format_shape(shape), "."});
  }
  if (raw) return {name, Tensor::view(dtype, shape, raw->view.data(), raw->owner)};
  return {name, lists_reals ? Tensor::of_reals(dtype, shape, reals)
                            : from_integers(dtype, shape, integers)};
}

Bytes TensorReader::external_data(const std::map<std::string, std::string>& entries, int64_t size) {
  const auto entry = [&](const char* key, const std::string& fallback) {
    const auto found = entries.find(key);
    return found == entries.end() ? fallback : found->second;
  };
  const std::string location = entry("location", "");
  if (files_.count(location) == 0) {
    const auto refuse_outside = [&] {
      fail(ErrorKind::format,
           {"Its weights file ", quote(location), " lies outside the model's folder."},
           "Keep the weights, and not just a link to them, beside the model or the file that it "
           "links to.");
    };
    // Checked before and after links are followed, so that no outside path is even probed by name.
    if (os::may_leave_folder(location) || location.find('\0') != std::string::npos)
      refuse_outside();
    const std::optional<std::string> path = os::real_path(cat({folder_, "/", location}));
    if (!path) {
      fail(ErrorKind::format, {"Its weights file ", quote(location), " does not exist."},
           "Copy that file into the model's folder too.");
    }
    if (!os::lies_in(*path, folder_) && !os::lies_in(*path, target_folder_)) refuse_outside();
    files_[location] = os::map_whole(os::open_regular_file(*path));
  }
  const Bytes& file = files_[location];
  const int64_t offset = parse_integer(entry("offset", "0")).value_or(-1);
  const int64_t length = parse_integer(entry("length", std::to_string(size))).value_or(-1);
  if (offset < 0 || length < 0 || length > static_cast<int64_t>(file.view.size()) - offset) {
    fail(ErrorKind::format,
         {"Its weights file ", quote(location), " is truncated, or belongs to another model."});
  }
  return {file.view.substr(offset, length), file.owner};
}

}  // namespace ferry::formats::onnx
