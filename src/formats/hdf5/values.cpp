// What objects hold: the texts of attributes, and the numbers of datasets.
#include "formats/hdf5/fields.h"
#include "formats/hdf5/file.h"

namespace ferry::formats::hdf5 {
namespace {

enum TypeClass : uint8_t { kInteger = 0, kFloat = 1, kFixedText = 3, kVariable = 9 };
enum LayoutClass : uint8_t { kCompact = 0, kContiguous = 1, kChunked = 2 };

struct Datatype {
  explicit Datatype(std::string_view message) : properties(message) {
    kind = properties.read<uint8_t>() & 0x0F;
    flags = take_number(properties, 3);
    size = properties.read<uint32_t>();
  }

  ByteReader properties;
  int kind;
  uint64_t flags;
  uint32_t size;
};

DType number_type(Datatype type) {
  if (type.kind != kInteger && type.kind != kFloat) fail_lacking("arrays that are not of numbers");
  if ((type.flags & 1) != 0) fail_lacking("big-endian numbers");
  const auto offset = type.properties.read<uint16_t>();
  const auto bits = type.properties.read<uint16_t>();
  if (offset != 0 || bits != uint64_t{8} * type.size) fail_lacking("numbers with padding");
  const bool is_signed = (type.flags & 8) != 0;
  std::string name = cat({is_signed ? "int" : "uint", bits});
  if (type.kind == kFloat) {
    const int exponent_bits = static_cast<uint8_t>(type.properties.take(2)[1]);
    name = cat({bits == 16 && exponent_bits == 8 ? "bfloat" : "float", bits});
  }
  const std::optional<DType> dtype = dtype_named(name);
  if (!dtype || bits < 8) fail_lacking("numbers of type " + name);
  return *dtype;
}

uint64_t padding_after(uint64_t size) { return (8 - size % 8) % 8; }

}  // namespace

AttributeParts::AttributeParts(ByteReader message) {
  const auto version = message.read<uint8_t>();
  has_shared_parts = message.read<uint8_t>() != 0 && version > 1;
  ByteReader sizes(message.take(version == 3 ? 7 : 6));
  for (std::string_view* part : {&name, &datatype, &dataspace}) {
    *part = message.take(sizes.read<uint16_t>());
    if (version == 1) message.take(padding_after(part->size()));
  }
  name = before_zero(name);
  data = message.take(message.left());
}

Shape File::read_dataspace(ByteReader message) const {
  const auto version = message.read<uint8_t>();
  const auto rank = message.read<uint8_t>();
  const std::string_view flags = message.take(version == 1 ? 6 : 2);
  const bool holds_nothing = version > 1 && flags[1] == 2;
  if (holds_nothing) return {0};
  Shape shape(rank);
  for (int64_t& size : shape) size = static_cast<int64_t>(take_length(message));
  return shape;
}

// A text of variable length is in a global heap, which is indexed when it is first needed.
std::string_view File::heap_text(ByteReader reference) {
  const auto length = reference.read<uint32_t>();
  const uint64_t address = take_address(reference);
  if (length == 0) return {};
  const auto [heap, is_new] = heaps_.try_emplace(address);
  if (is_new) {
    ByteReader header = at(address, "GCOL");
    header.take(4);
    ByteReader items(at(address).take(take_length(header)));
    spend(items.left());
    // The heap's header and each item's are this long, and item 0 is the free space at the end.
    constexpr size_t kHeaderSize = 16;
    for (items.take(kHeaderSize); items.left() >= kHeaderSize;) {
      ByteReader item(items.take(kHeaderSize));
      const auto index = item.read<uint16_t>();
      if (index == 0) break;
      item.take(6);
      const std::string_view text = heap->second[index] = items.take(take_length(item));
      items.take(std::min<uint64_t>(padding_after(text.size()), items.left()));
    }
  }
  const auto found = heap->second.find(reference.read<uint32_t>());
  if (found == heap->second.end() || found->second.size() < length) fail_damaged("a text's place");
  spend(length);
  return found->second.substr(0, length);
}

std::optional<std::vector<std::string_view>> File::texts(const Object& object,
                                                         std::string_view name) {
  const auto found = object.attributes.find(name);
  if (found == object.attributes.end()) {
    if (object.attribute_gap != nullptr) fail_lacking(object.attribute_gap);
    return std::nullopt;
  }
  spend(found->second.size());
  const AttributeParts parts{ByteReader(found->second)};
  if (parts.has_shared_parts) fail_lacking("shared messages");
  const Datatype type(parts.datatype);
  // An empty list has no type to speak of, and is written as floats.
  const int64_t count = element_count(read_dataspace(ByteReader(parts.dataspace)));
  if (count > 0 && (type.size == 0 || (type.kind != kFixedText && type.kind != kVariable)))
    fail(ErrorKind::format, {"Its attribute ", quote(name), " is not text."});
  std::vector<std::string_view> result;
  ByteReader data(parts.data);
  for (int64_t i = 0; i < count; ++i) {
    const std::string_view element = data.take(type.size);
    result.push_back(
        before_zero(type.kind == kVariable ? heap_text(ByteReader(element)) : element));
  }
  return result;
}

std::string_view File::stored_bytes(const Object& dataset, uint64_t count) const {
  ByteReader layout(dataset.layout);
  const bool is_old = layout.read<uint8_t>() < 3;
  const size_t rank = is_old ? layout.read<uint8_t>() : 0;
  const auto kind = layout.read<uint8_t>();
  if (is_old) layout.take(5);
  if (kind == kCompact) {
    layout.take(is_old ? 4 * rank + 4 : 2);  // sizes, which the dataspace gives too
    return layout.take(count);
  }
  if (kind != kContiguous) fail_lacking(kind == kChunked ? "chunked arrays" : "virtual arrays");
  const uint64_t address = take_address(layout);
  if (count == 0) return {};
  if (address == kNoAddress) fail(ErrorKind::format, {"One of its arrays was never written."});
  return at(address).take(count);
}

Tensor File::array(const Object& dataset) {
  if (dataset.array_gap != nullptr) fail_lacking(dataset.array_gap);
  const DType type = number_type(Datatype(dataset.datatype));
  const Shape shape = read_dataspace(ByteReader(dataset.dataspace));
  const std::string_view data = stored_bytes(dataset, element_count(shape) * size_of(type));
  spend(data.size());
  return Tensor::view(type, shape, data.data(), bytes_.owner);
}

}  // namespace ferry::formats::hdf5
