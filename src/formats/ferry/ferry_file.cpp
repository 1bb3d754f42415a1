#include "formats/ferry/ferry_file.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "core/byte_reader.h"
#include "core/crc32c.h"
#include "core/graph_check.h"
#include "core/limits.h"
#include "formats/ferry/features.h"
#include "formats/ferry/model_json.h"

namespace ferry::formats {
namespace {

constexpr int64_t kFormatVersion = 1;
constexpr size_t kLengthBytes = 8;

// Every version opens its header with this, so the checksum has a fixed place.
constexpr std::string_view kOpening = R"({"__metadata__":{"ferry.header_crc32c":")";
constexpr std::string_view kBlankChecksum = "00000000";
constexpr size_t kChecksumAt = kLengthBytes + kOpening.size();

bool header_is_intact(std::string_view length_and_header) {
  if (length_and_header.size() < kChecksumAt + kBlankChecksum.size()) return false;
  std::string blanked(length_and_header);
  blanked.replace(kChecksumAt, kBlankChecksum.size(), kBlankChecksum);
  return crc32c_text(blanked) == length_and_header.substr(kChecksumAt, kBlankChecksum.size());
}

void check_header(const Json& metadata, bool intact) {
  constexpr std::string_view kUpgrade = "Upgrade ferry to read it.";
  const Json& stated = metadata["ferry.version"];
  if (stated.is_null() && metadata["ferry.header_crc32c"].is_null() &&
      metadata["ferry.model"].is_null()) {
    fail(ErrorKind::format,
         {"It is a safetensors file without ferry's graph, or its header is damaged."},
         "Weights alone cannot run. If a config.json lies beside them, load their folder. "
         "Otherwise export the model to ONNX from the framework that made it.");
  }
  const int64_t version = stated.is_null() ? 0 : parse_integer(stated.string()).value_or(0);
  if (version > kFormatVersion) {
    fail(ErrorKind::format,
         {"It has format version ", version, ", which is newer than the version ", kFormatVersion,
          " that this ferry reads.",
          intact ? "" : " Its header's checksum fails too, so it may be damaged instead."},
         kUpgrade);
  }
  if (!intact) fail(ErrorKind::format, {"Its header is damaged: the checksum does not match."});
  if (version < 1) fail(ErrorKind::format, {"It states no valid format version."});
  std::vector<std::string> features = Json::parse(metadata.at("ferry.requires").string()).strings();
  features.erase(std::remove_if(features.begin(), features.end(), is_known_feature),
                 features.end());
  if (!features.empty()) {
    fail(ErrorKind::format,
         {"It requires ", quote(join(features, ", ")), ", which only a newer ferry has."},
         kUpgrade);
  }
}

// Tensors are listed in the order of their data, which has no gaps.
NamedTensors read_tensors(const Json& header, std::string_view data, const Bytes& file) {
  check_count(header.members().size(), "tensors");
  NamedTensors tensors;
  int64_t end = 0;
  for (const auto& [key, entry] : header.members()) {
    if (key == "__metadata__") continue;
    const std::optional<DType> type = safetensors_type_named(entry.at("dtype").string());
    if (!type) fail(ErrorKind::format, {"Tensor ", quote(key), " has an unknown type."});
    const DType dtype = *type;
    const Shape shape = entry.at("shape").integers();
    const int64_t start = end;
    end += element_count(shape) * size_of(dtype);
    if (entry.at("data_offsets").integers() != Ints{start, end} || start % size_of(dtype) != 0) {
      fail(ErrorKind::format, {"Tensor ", quote(key), " does not lie where its shape puts it."});
    }
    if (static_cast<uint64_t>(end) > data.size()) {
      fail(ErrorKind::format, {"The file is truncated: it ends within tensor ", quote(key), "."});
    }
    if (!tensors.emplace(key, Tensor::view(dtype, shape, data.data() + start, file.owner)).second) {
      fail(ErrorKind::format, {"Tensor ", quote(key), " is listed twice."});
    }
  }
  if (static_cast<uint64_t>(end) != data.size()) {
    fail(ErrorKind::format,
         {"The file is damaged: ", format_bytes(static_cast<int64_t>(data.size()) - end),
          " of stray data follow its last tensor."});
  }
  return tensors;
}

void verify_tensors(const NamedTensors& tensors, const Json& checksums) {
  std::map<std::string_view, std::string_view> stated;
  for (const auto& [key, checksum] : checksums.members()) stated.emplace(key, checksum.string());
  std::vector<std::string_view> contents;
  contents.reserve(tensors.size());
  for (const auto& [key, tensor] : tensors) contents.push_back(contents_of(tensor));
  // One core cannot read as fast as the memory allows.
  std::vector<std::string> found(contents.size());
  std::atomic<size_t> next{0};
  const auto take_turns = [&] {
    for (size_t i = next++; i < contents.size(); i = next++) found[i] = crc32c_text(contents[i]);
  };
  std::future<void> helper = std::async(take_turns);
  take_turns();
  helper.get();

  auto checksum = found.begin();
  for (const auto& [key, tensor] : tensors) {
    if (*checksum++ == stated[key]) continue;
    fail(ErrorKind::format, {"Tensor ", quote(key), " is damaged: its checksum does not match."});
  }
}

// safetensors lacks most narrow types, so it holds their bytes, and the metadata say what they are.
Json hide_narrow_types(NamedTensors& tensors) {
  Json types = Json::object();
  for (auto& [key, tensor] : tensors) {
    if (!is_narrow(tensor.dtype())) continue;
    types.add(key, Json::object({{"type", name_of(tensor.dtype())}, {"shape", tensor.shape()}}));
    tensor = tensor.reinterpreted(DType::u8, {tensor.bytes()});
  }
  return types;
}

void restore_narrow_types(NamedTensors& tensors, const Json& types) {
  for (const auto& [key, entry] : types.members()) {
    const auto found = tensors.find(key);
    const std::optional<DType> type = dtype_named(entry.at("type").string());
    if (found == tensors.end() || !type || !is_narrow(*type))
      fail(ErrorKind::format, {"Tensor ", quote(key), " is missing, or has an unknown type."});
    found->second = found->second.reinterpreted(*type, entry.at("shape").integers());
  }
}

}  // namespace

Model read_ferry(const Bytes& bytes, Verify verify) {
  ByteReader reader(bytes.view);
  const std::string_view text = take_safetensors_header(reader);
  const Json header = Json::parse(text);
  const bool intact = header_is_intact(bytes.view.substr(0, kLengthBytes + text.size()));
  const Json& metadata = header["__metadata__"];
  check_header(metadata, intact);

  NamedTensors tensors = read_tensors(header, reader.take(reader.left()), bytes);
  if (verify == Verify::everything)
    verify_tensors(tensors, Json::parse(metadata.at("ferry.tensor_crc32c").string()));
  if (const Json& narrow = metadata["ferry.narrow_types"]; !narrow.is_null())
    restore_narrow_types(tensors, Json::parse(narrow.string()));
  return model_from_json(Json::parse(metadata.at("ferry.model").string()), tensors);
}

FerryLayout::FerryLayout(const Model& model) {
  NamedTensors named;
  description_ = model_to_json(model, named).dump();
  required_ = Json(features_of(model)).dump();
  narrow_types_ = hide_narrow_types(named);
  // Widest first keeps every tensor aligned without the gaps that safetensors forbids.
  for (const int64_t size : {8, 4, 2, 1}) {
    for (const auto& [key, tensor] : named) {
      if (size_of(tensor.dtype()) != size) continue;
      tensors_.emplace_back(key, tensor);
      data_bytes_ += tensor.bytes();
    }
  }
  const auto blank = [](std::string_view /*bytes*/) { return std::string(kBlankChecksum); };
  header_bytes_ = static_cast<int64_t>(header(blank).size());
  if (header_bytes_ - static_cast<int64_t>(kLengthBytes) > limits::kHeaderBytes) {
    fail(ErrorKind::format, {"Its graph and annotations are past the limit of ",
                             format_bytes(limits::kHeaderBytes), "."});
  }
}

std::string FerryLayout::header(std::string (*checksum)(std::string_view)) const {
  Json checksums = Json::object();
  for (const auto& [key, tensor] : tensors_) checksums.add(key, checksum(contents_of(tensor)));
  Json metadata = Json::object({{"ferry.header_crc32c", kBlankChecksum},
                                {"ferry.version", std::to_string(kFormatVersion)},
                                {"ferry.requires", required_},
                                {"ferry.model", description_},
                                {"ferry.tensor_crc32c", checksums.dump()}});
  if (!narrow_types_.members().empty()) metadata.add("ferry.narrow_types", narrow_types_.dump());
  std::string text = safetensors_start(metadata, tensors_);
  return text.replace(kChecksumAt, kBlankChecksum.size(), checksum(text));
}

void FerryLayout::write_to(const os::Descriptor& file) const {
  // The checksums are worked out while the system copies, if a thread can be had.
  std::future<std::string> whole_header = std::async([this] { return header(crc32c_text); });
  int64_t offset = header_bytes_;
  for (const auto& [key, tensor] : tensors_) {
    file.write_at(offset, contents_of(tensor));
    offset += tensor.bytes();
  }
  file.write_at(0, whole_header.get());
}

}  // namespace ferry::formats
