// The part of HDF5 that Keras writes: groups, attributes that hold text, and arrays that lie in one
// piece. The format is in the HDF Group's "HDF5 File Format Specification, version 3.0".
#pragma once

#include <map>
#include <optional>

#include "core/byte_reader.h"
#include "core/tensor.h"

namespace ferry::formats::hdf5 {

constexpr size_t kMostObjects = 1'000'000;
constexpr int kDeepestNesting = 64;  // of groups, and of the tree that indexes one

// Structures may point at each other, or overlap. So reading stops once it has gone over this many
// times the size of the file.
constexpr uint64_t kMostPasses = 8;

// Where the file's own data begin: at 0, or after a user's block of 512, 1024, 2048... bytes.
std::optional<size_t> find_start(std::string_view bytes);

// A group or a dataset, as the messages of its header.
struct Object {
  std::map<std::string_view, std::string_view> attributes;  // each whole message, by name
  std::string_view datatype;
  std::string_view dataspace;
  std::string_view layout;

  // What ferry lacks to read its array, or its attributes. Neither matters until those are needed.
  const char* array_gap = nullptr;
  const char* attribute_gap = nullptr;

  bool is_dataset() const { return !layout.empty() || array_gap != nullptr; }
};

class File {
 public:
  explicit File(Bytes bytes);

  // By path, as in "layers/dense". The root is "".
  const std::map<std::string, Object>& objects() const { return objects_; }

  // Nothing if there is no such attribute. The texts lie in the file.
  std::optional<std::vector<std::string_view>> texts(const Object& object, std::string_view name);

  // The tensor views the file.
  Tensor array(const Object& dataset);

 private:
  using Links = std::vector<std::pair<std::string_view, uint64_t>>;
  struct Header;

  uint64_t read_superblock();
  void walk(uint64_t root);
  Header read_header(uint64_t address);
  void read_message(int type, bool is_shared, std::string_view data, Header& header);
  void read_link(ByteReader message, Links& links) const;
  void read_index(uint64_t address, std::string_view names, int depth, Links& links);

  Shape read_dataspace(ByteReader message) const;
  std::string_view stored_bytes(const Object& dataset, uint64_t count) const;
  std::string_view heap_text(ByteReader reference);

  ByteReader at(uint64_t address, std::string_view signature = {}) const;
  uint64_t take_address(ByteReader& reader) const;
  uint64_t take_length(ByteReader& reader) const;
  void spend(uint64_t bytes);

  Bytes bytes_;  // from the superblock on, which is what addresses count from
  uint64_t allowance_;
  size_t address_size_ = 8;
  size_t length_size_ = 8;
  std::map<std::string, Object> objects_;
  std::map<uint64_t, std::map<uint32_t, std::string_view>> heaps_;  // by address, then by index
};

}  // namespace ferry::formats::hdf5
