// Builds Arrow arrays, so that what ferry parses takes the same path as what arrow reads.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "data/arrow_abi.h"

namespace ferry::data {

class Builder {
 public:
  // Arrow's names for the types.
  static constexpr const char* kFloat32 = "f";
  static constexpr const char* kFloat64 = "g";
  static constexpr const char* kInt64 = "l";
  static constexpr const char* kBytes = "z";
  static constexpr const char* kText = "u";

  Builder(std::string name, std::string format);
  static Builder list_of(std::string name, std::string item_format);

  // Takes over the `numbers` of `rows` lists, which have `width` items each.
  static Builder lists_of(std::string name, std::string item_format, std::vector<char> numbers,
                          int64_t rows, int64_t width);

  int64_t length() const { return length_; }

  void reserve(size_t bytes) { values_.reserve(bytes); }

  template <class Number>
  void add(Number value) {
    add_numbers({reinterpret_cast<const char*>(&value), sizeof value});
  }
  template <class Number>
  void add_all(const std::vector<Number>& values) {
    add_numbers({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Number)});
  }
  void add_numbers(std::string_view packed);
  void add_bytes(std::string_view bytes);
  void add_null();

  // For a list: add to items(), then end the row.
  Builder& items() { return children_.at(0); }
  void end_list();

  // The columns must be equally long.
  static std::shared_ptr<Batch> finish(std::vector<Builder> columns, int64_t rows);

 private:
  size_t number_size() const { return format_ == kFloat32 ? 4 : 8; }
  void end_element(bool is_valid);
  void push_offset(int64_t end);
  void export_schema(ArrowSchema& schema) const;
  void export_array(ArrowArray& array) &&;

  std::string name_;
  std::string format_;
  std::vector<Builder> children_;
  std::vector<uint8_t> validity_;  // empty until there is a null
  std::vector<int32_t> offsets_;   // of bytes and lists
  std::vector<char> values_;
  int64_t length_ = 0;
  int64_t nulls_ = 0;
};

}  // namespace ferry::data
