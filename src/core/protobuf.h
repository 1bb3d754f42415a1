// The protobuf wire format, as much as the files that ferry reads use.
#pragma once

#include <vector>

#include "core/byte_reader.h"

namespace ferry::protobuf {

// One field of a message. Each accessor gives a format error for the wrong wire type.
class Field {
 public:
  uint64_t number() const { return number_; }
  int64_t integer() const;
  std::string_view bytes() const;
  std::string text() const { return printable(bytes()); }

  // A repeated number field holds one value, or many if it is packed.
  void append_integers(std::vector<int64_t>& values) const;
  void append_floats(std::vector<double>& values) const;
  void append_doubles(std::vector<double>& values) const;

 private:
  friend class Message;
  enum Wire { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
  void expect(Wire wire) const;

  uint64_t number_ = 0;
  uint64_t wire_ = 0;
  uint64_t varint_ = 0;
  std::string_view payload_;
};

// Iterates over fields:  for (Message m(bytes); m.next();) use(m.field());
class Message {
 public:
  explicit Message(std::string_view bytes) : reader_(bytes) {}

  bool next();
  const Field& field() const { return field_; }

 private:
  ByteReader reader_;
  Field field_;
};

// The last occurrence of a nested message or string; empty if there is none.
std::string_view bytes_of(std::string_view message, uint64_t number);

}  // namespace ferry::protobuf
