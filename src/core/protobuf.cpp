#include "core/protobuf.h"

namespace ferry::protobuf {
namespace {

[[noreturn]] void refuse_encoding() {
  fail(ErrorKind::format, {"The file is damaged: it is not valid ONNX."});
}

uint64_t read_varint(ByteReader& reader) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = reader.read<uint8_t>();
    value |= static_cast<uint64_t>(byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  refuse_encoding();
}

template <class T>
void append_fixed(std::string_view payload, std::vector<double>& values) {
  for (ByteReader reader(payload); reader.left() > 0;) values.push_back(reader.read<T>());
}

}  // namespace

void Field::expect(Wire wire) const {
  if (wire_ != wire) refuse_encoding();
}

int64_t Field::integer() const {
  expect(kVarint);
  return static_cast<int64_t>(varint_);
}

std::string_view Field::bytes() const {
  expect(kDelimited);
  return payload_;
}

void Field::append_integers(std::vector<int64_t>& values) const {
  if (wire_ != kDelimited) return values.push_back(integer());
  for (ByteReader reader(payload_); reader.left() > 0;)
    values.push_back(static_cast<int64_t>(read_varint(reader)));
}

void Field::append_floats(std::vector<double>& values) const {
  if (wire_ != kDelimited) expect(kFixed32);
  append_fixed<float>(payload_, values);
}

void Field::append_doubles(std::vector<double>& values) const {
  if (wire_ != kDelimited) expect(kFixed64);
  append_fixed<double>(payload_, values);
}

bool Message::next() {
  if (reader_.left() == 0) return false;
  const uint64_t key = read_varint(reader_);
  field_.number_ = key >> 3;
  field_.wire_ = key & 7;
  if (field_.number_ == 0) refuse_encoding();
  switch (field_.wire_) {
    case Field::kVarint: field_.varint_ = read_varint(reader_); break;
    case Field::kFixed64: field_.payload_ = reader_.take(8); break;
    case Field::kDelimited: field_.payload_ = reader_.take(read_varint(reader_)); break;
    case Field::kFixed32: field_.payload_ = reader_.take(4); break;
    default: refuse_encoding();
  }
  return true;
}

std::string_view bytes_of(std::string_view message, uint64_t number) {
  std::string_view found;
  for (Message fields(message); fields.next();) {
    if (fields.field().number() == number) found = fields.field().bytes();
  }
  return found;
}

}  // namespace ferry::protobuf
