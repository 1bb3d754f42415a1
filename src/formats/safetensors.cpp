#include "formats/safetensors.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/graph_check.h"
#include "core/limits.h"

namespace ferry::formats {
namespace {

constexpr size_t kHeaderAt = sizeof(uint64_t);  // after its length

// In the order of DType.
constexpr std::string_view kSafetensorsTypes[] = {"F32", "F64", "F16", "BF16", "I8",  "I16", "I32",
                                                  "I64", "U8",  "U16", "U32",  "U64", "BOOL"};

// Tensors that overlapped would let a small file ask for any amount of memory.
void check_no_overlap(std::vector<std::pair<int64_t, int64_t>> spans) {
  std::sort(spans.begin(), spans.end());
  for (size_t i = 1; i < spans.size(); ++i) {
    if (spans[i].first < spans[i - 1].second)
      fail(ErrorKind::format, {"The file is damaged: two of its tensors overlap."});
  }
}

}  // namespace

bool looks_like_safetensors(std::string_view start) {
  // Text and protobuf have no run of zeros where a header length has its high bytes.
  return start.size() > kHeaderAt && start[kHeaderAt] == '{' && start[6] == 0 && start[7] == 0;
}

std::string_view safetensors_name_of(DType type) {
  return kSafetensorsTypes[static_cast<int>(type)];
}

std::optional<DType> safetensors_type_named(std::string_view name) {
  const auto* found = std::find(std::begin(kSafetensorsTypes), std::end(kSafetensorsTypes), name);
  if (found == std::end(kSafetensorsTypes)) return std::nullopt;
  return static_cast<DType>(found - kSafetensorsTypes);
}

std::string_view contents_of(const Tensor& tensor) {
  return {tensor.data(), static_cast<size_t>(tensor.bytes())};
}

std::string safetensors_start(const Json& metadata, const ListedTensors& tensors) {
  Json header = Json::object();
  header.add("__metadata__", metadata);
  int64_t end = 0;
  for (const auto& [key, tensor] : tensors) {
    const int64_t start = std::exchange(end, end + tensor.bytes());
    header.add(key, Json::object({{"dtype", safetensors_name_of(tensor.dtype())},
                                  {"shape", tensor.shape()},
                                  {"data_offsets", Ints{start, end}}}));
  }
  std::string text = std::string(kHeaderAt, '\0') + header.dump();
  text.resize(round_up(static_cast<int64_t>(text.size()), 64), ' ');
  const uint64_t length = text.size() - kHeaderAt;
  std::memcpy(text.data(), &length, sizeof length);
  return text;
}

std::string_view take_safetensors_header(ByteReader& reader) {
  const auto length = reader.read<uint64_t>();
  if (length > static_cast<uint64_t>(limits::kHeaderBytes)) {
    fail(ErrorKind::format,
         {"Its header is damaged, or past the limit of ", format_bytes(limits::kHeaderBytes), "."});
  }
  return reader.take(length);
}

NamedTensors read_safetensors(const Bytes& file) {
  ByteReader reader(file.view);
  const Json header = Json::parse(take_safetensors_header(reader));
  const std::string_view data = reader.take(reader.left());
  check_count(header.members().size(), "tensors");
  NamedTensors tensors;
  std::vector<std::pair<int64_t, int64_t>> spans;
  for (const auto& [key, entry] : header.members()) {
    if (key == "__metadata__") continue;
    const std::string& type_name = entry.at("dtype").string();
    const std::optional<DType> type = safetensors_type_named(type_name);
    if (!type) {
      fail(ErrorKind::unsupported,
           {"Tensor ", quote(key), " has the type ", quote(type_name), ", which ferry lacks."},
           "Use a copy of the model whose weights have 16 or 32 bits.");
    }
    const Shape shape = entry.at("shape").integers();
    const int64_t start = entry.at("data_offsets").at(size_t{0}).integer();
    const int64_t end = entry.at("data_offsets").at(size_t{1}).integer();
    if (start < 0 || end < start || end - start != element_count(shape) * size_of(*type))
      fail(ErrorKind::format, {"Tensor ", quote(key), " has data that do not match its shape."});
    if (static_cast<uint64_t>(end) > data.size()) {
      fail(ErrorKind::format, {"The file is truncated: it lacks part of tensor ", quote(key), "."},
           "Download it again.");
    }
    if (!tensors.emplace(key, Tensor::view(*type, shape, data.data() + start, file.owner)).second)
      fail(ErrorKind::format, {"The header names tensor ", quote(key), " twice."});
    spans.emplace_back(start, end);
  }
  check_no_overlap(std::move(spans));
  return tensors;
}

}  // namespace ferry::formats
