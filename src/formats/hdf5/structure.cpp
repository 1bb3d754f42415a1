// Finding every object: the superblock, object headers, and the links that groups hold.
#include <set>

#include "core/progress.h"
#include "formats/hdf5/fields.h"
#include "formats/hdf5/file.h"

namespace ferry::formats::hdf5 {
namespace {

constexpr std::string_view kSignature = "\x89HDF\r\n\x1a\n";

enum MessageType : uint8_t {
  kDataspace = 0x01,
  kLinkInfo = 0x02,
  kDatatype = 0x03,
  kLink = 0x06,
  kExternalData = 0x07,
  kLayout = 0x08,
  kFilters = 0x0B,
  kAttribute = 0x0C,
  kContinuation = 0x10,
  kSymbolTable = 0x11,
  kAttributeInfo = 0x15,
};

bool has_bit(uint64_t flags, int bit) { return ((flags >> bit) & 1) != 0; }

}  // namespace

uint64_t take_number(ByteReader& reader, size_t bytes) {
  uint64_t number = 0;
  std::memcpy(&number, reader.take(bytes).data(), bytes);
  return number;
}

std::string_view before_zero(std::string_view text) { return text.substr(0, text.find('\0')); }

void fail_damaged(std::string_view part) {
  fail(ErrorKind::format, {"The HDF5 file is damaged: ", part, " makes no sense."});
}

void fail_lacking(std::string_view feature) {
  fail(ErrorKind::unsupported, {"It uses a part of HDF5 that ferry lacks: ", feature, "."},
       "Load the model in Keras and save it again. Keras itself does not use that part.");
}

std::optional<size_t> find_start(std::string_view bytes) {
  for (size_t start = 0; start < bytes.size(); start = std::max<size_t>(2 * start, 512)) {
    if (starts_with(bytes.substr(start), kSignature)) return start;
  }
  return std::nullopt;
}

struct File::Header {
  Object object;
  Links links;
  std::vector<std::string_view> blocks;  // of messages
};

File::File(Bytes bytes) : bytes_(std::move(bytes)), allowance_(kMostPasses * bytes_.view.size()) {
  walk(read_superblock());
}

ByteReader File::at(uint64_t address, std::string_view signature) const {
  ByteReader reader(bytes_.view);
  reader.take(address);
  if (reader.take(signature.size()) != signature)
    fail_damaged(cat({"the structure at byte ", address}));
  return reader;
}

uint64_t File::take_address(ByteReader& reader) const {
  const uint64_t address = take_number(reader, address_size_);
  return address == kNoAddress >> (64 - 8 * address_size_) ? kNoAddress : address;
}

uint64_t File::take_length(ByteReader& reader) const { return take_number(reader, length_size_); }

void File::spend(uint64_t bytes) {
  if (bytes > allowance_)
    fail(ErrorKind::format, {"The HDF5 file is damaged: its parts repeat, or form a cycle."});
  allowance_ -= bytes;
}

// Gives the address of the root group.
uint64_t File::read_superblock() {
  const size_t whole = bytes_.view.size();
  const std::optional<size_t> start = find_start(bytes_.view);
  if (!start) fail_damaged("its signature");
  bytes_.view.remove_prefix(*start);
  ByteReader block = at(0, kSignature);
  const auto version = block.read<uint8_t>();
  if (version > 3) fail_damaged("its version");
  if (version < 2) block.take(4);  // the versions of other structures
  address_size_ = block.read<uint8_t>();
  length_size_ = block.read<uint8_t>();
  for (const size_t size : {address_size_, length_size_}) {
    if (size != 2 && size != 4 && size != 8) fail_damaged("the size of its addresses");
  }
  // Flags and the trees' widths, and then two addresses that reading does not need.
  block.take((version == 0 ? 9 : version == 1 ? 13 : 1) + 2 * address_size_);
  if (take_address(block) > whole) fail(ErrorKind::format, {"The HDF5 file is truncated."});
  if (version < 2) block.take(address_size_ + length_size_);
  return take_address(block);
}

void File::walk(uint64_t root) {
  struct Visit {
    std::string path;
    uint64_t address;
    int depth;
  };
  std::set<uint64_t> groups;
  for (std::vector<Visit> pending{{"", root, 0}}; !pending.empty(); progress::beat()) {
    const Visit visit = std::move(pending.back());
    pending.pop_back();
    Header header = read_header(visit.address);
    objects_[visit.path] = std::move(header.object);
    // A group may be linked from within itself.
    if (header.links.empty() || !groups.insert(visit.address).second) continue;
    if (visit.depth == kDeepestNesting)
      fail(ErrorKind::format, {"Its groups nest past the limit of ", kDeepestNesting, " levels."});
    if (objects_.size() + pending.size() + header.links.size() > kMostObjects)
      fail(ErrorKind::format, {"It is past the limit of ", kMostObjects, " groups and arrays."});
    for (const auto& [name, address] : header.links) {
      spend(visit.path.size() + name.size());
      pending.push_back(
          {cat({visit.path, visit.depth > 0 ? "/" : "", name}), address, visit.depth + 1});
    }
  }
}

File::Header File::read_header(uint64_t address) {
  ByteReader prefix = at(address);
  const std::string_view start = prefix.take(4);
  const bool is_new = start == "OHDR";
  if (!is_new && start[0] != 1) fail_damaged("an object's header");
  Header header;
  // After a message's flags come spare bytes in version 1, and perhaps its order in version 2.
  size_t spare = 3;
  if (is_new) {
    const auto flags = static_cast<uint8_t>(prefix.take(2)[1]);
    spare = has_bit(flags, 2) ? 2 : 0;
    prefix.take((has_bit(flags, 5) ? 16 : 0) + (has_bit(flags, 4) ? 4 : 0));  // times, thresholds
    header.blocks.push_back(prefix.take(take_number(prefix, size_t{1} << (flags & 3))));
  } else {
    prefix.take(4);  // the count of links to it
    const auto size = prefix.read<uint32_t>();
    prefix.take(4);
    header.blocks.push_back(prefix.take(size));
  }
  const size_t type_size = is_new ? 1 : 2;
  for (size_t i = 0; i < header.blocks.size(); ++i) {
    ByteReader block(header.blocks[i]);
    spend(block.left() + 1);
    if (is_new && i > 0) {
      if (block.take(4) != "OCHK") fail_damaged("an object's header");
      block = ByteReader(block.take(block.left() - 4));  // without its checksum
    }
    while (block.left() >= type_size + 3 + spare) {
      const auto type = static_cast<int>(take_number(block, type_size));
      const auto size = block.read<uint16_t>();
      const bool is_shared = has_bit(block.read<uint8_t>(), 1);
      block.take(spare);
      read_message(type, is_shared, block.take(size), header);
    }
  }
  return header;
}

void File::read_message(int type, bool is_shared, std::string_view data, Header& header) {
  Object& object = header.object;
  ByteReader message(data);
  if (is_shared) {
    (type == kAttribute ? object.attribute_gap : object.array_gap) = "shared messages";
    return;
  }
  // Whether the links or attributes have moved out of the header, to a heap of their own.
  const auto are_dense = [&](size_t counter_size) {
    if (has_bit(message.take(2)[1], 0)) message.take(counter_size);
    return take_address(message) != kNoAddress;
  };
  switch (type) {
    case kDataspace: object.dataspace = data; break;
    case kDatatype: object.datatype = data; break;
    case kLayout: object.layout = data; break;
    case kExternalData: object.array_gap = "data in other files"; break;
    case kFilters: object.array_gap = "filters, such as compression"; break;
    case kAttribute: object.attributes[AttributeParts(message).name] = data; break;
    case kAttributeInfo:
      if (are_dense(2)) object.attribute_gap = "attributes in a fractal heap";
      break;
    case kLinkInfo:
      if (are_dense(8)) fail_lacking("groups in a fractal heap");
      break;
    case kLink: read_link(message, header.links); break;
    case kContinuation: {
      ByteReader block = at(take_address(message));
      header.blocks.push_back(block.take(take_length(message)));
      break;
    }
    case kSymbolTable: {
      const uint64_t index = take_address(message);
      ByteReader heap = at(take_address(message), "HEAP");
      heap.take(4);
      const uint64_t size = take_length(heap);
      take_length(heap);  // its free list
      read_index(index, at(take_address(heap)).take(size), 0, header.links);
      break;
    }
    default: break;  // times, comments, fill values and padding
  }
}

void File::read_link(ByteReader message, Links& links) const {
  const auto flags = static_cast<uint8_t>(message.take(2)[1]);
  const int kind = has_bit(flags, 3) ? message.read<uint8_t>() : 0;
  if (kind != 0) fail_lacking(kind == 1 ? "soft links" : "external links");
  message.take((has_bit(flags, 2) ? 8 : 0) + (has_bit(flags, 4) ? 1 : 0));  // order, encoding
  const std::string_view name = message.take(take_number(message, size_t{1} << (flags & 3)));
  links.emplace_back(name, take_address(message));
}

// A node of a group's B-tree. The leaves list links, whose names are in a local heap.
void File::read_index(uint64_t address, std::string_view names, int depth, Links& links) {
  ByteReader node = at(address);
  const std::string_view signature = node.take(4);
  const bool is_leaf = signature == "SNOD";
  if ((!is_leaf && signature != "TREE") || depth > kDeepestNesting) fail_damaged("a group's index");
  node.take(2);
  const auto count = node.read<uint16_t>();
  if (!is_leaf) node.take(2 * address_size_);  // its siblings
  for (int i = 0; i < count; ++i) {
    spend(length_size_ + address_size_);
    const uint64_t name_start = take_length(node);
    const uint64_t child = take_address(node);
    if (!is_leaf) {
      read_index(child, names, depth + 1, links);
      continue;
    }
    if (node.read<uint32_t>() == 2) fail_lacking("soft links");
    node.take(20);  // a cache
    if (name_start > names.size()) fail_damaged("a group's index");
    spend(links.emplace_back(before_zero(names.substr(name_start)), child).first.size());
  }
}

}  // namespace ferry::formats::hdf5
