// The targets for what ferry itself parses of data files.
#include <algorithm>

#include "core/crc32c.h"
#include "data/examples.h"
#include "data/schema.h"
#include "data/text_fields.h"
#include "data/tfrecord.h"
#include "harness.h"
#include "targets.h"

namespace ferry::fuzz {
namespace {

// Parses in two chunks, and reads every column that holds numbers.
void parse_and_read(std::string_view bytes) {
  data::TfRecordParser parser;
  const size_t half = bytes.size() / 2;
  for (const bool is_last : {false, true}) {
    const auto batch = parser.parse(is_last ? bytes.substr(half) : bytes.substr(0, half), is_last);
    const int64_t rows = batch->array.length;
    for (int64_t column = 0; column < batch->array.n_children; ++column) {
      allowing_errors([&] {
        data::Examples(batch, {column}, 0, rows, 1, {kOpenSize}).check_integers(-1e9, 1e9);
      });
    }
  }
}

// The bytes as one record, since a fuzzer would hardly ever get past the checksums.
std::string as_record(std::string_view bytes) {
  const auto checked = [](std::string_view part) {
    const uint32_t crc = crc32c(part);
    const uint32_t masked = ((crc >> 15) | (crc << 17)) + 0xA282EAD8U;
    return std::string(part).append(reinterpret_cast<const char*>(&masked), sizeof masked);
  };
  const uint64_t length = bytes.size();
  return checked({reinterpret_cast<const char*>(&length), sizeof length}) + checked(bytes);
}

}  // namespace

void tfrecord(std::string_view bytes) {
  allowing_errors([&] { parse_and_read(bytes); });
  // The same records, with their checksums mended.
  std::string mended;
  for (size_t length = 0; bytes.size() > 12;
       bytes.remove_prefix(std::min(bytes.size(), 16 + length))) {
    length = static_cast<uint8_t>(bytes[0]) + 256 * static_cast<uint8_t>(bytes[1]);
    mended += as_record(bytes.substr(12, length));
  }
  allowing_errors([&] { parse_and_read(mended); });
}

// Each line is a field, which is read both as a number and as text.
void csv_fields(std::string_view bytes) {
  constexpr size_t kMostLines = 100;
  std::vector<data::Builder> columns;
  data::Builder& fields = columns.emplace_back("x", data::Builder::kText);
  std::vector<double> lines{0};
  while (!bytes.empty() && lines.size() < kMostLines) {
    const std::string_view field = bytes.substr(0, bytes.find('\n'));
    bytes.remove_prefix(std::min(field.size() + 1, bytes.size()));
    data::number_in(owned_copy(field).view);
    fields.add_bytes(field);
    lines.push_back(static_cast<double>(lines.size()));
  }
  const int64_t rows = fields.length();
  const auto batch = data::Builder::finish(std::move(columns), rows);
  for (const char mark : {'.', ','}) {
    for (const bool is_stated : {false, true}) {
      data::TextFields reader({{"text", 0, false}, {"number", 0, true}}, mark, is_stated);
      allowing_errors([&] { reader.convert(batch->array, lines); });
    }
  }
}

// The bytes are a tensor column's parameters, which arrow hands on as its file has them.
void arrow_schema(std::string_view bytes) {
  std::string metadata;
  const auto add_count = [&](size_t count) {
    const auto narrow = static_cast<int32_t>(count);
    metadata.append(reinterpret_cast<const char*>(&narrow), sizeof narrow);
  };
  add_count(2);
  for (const std::string_view text : std::initializer_list<std::string_view>{
           "ARROW:extension:name", "arrow.fixed_shape_tensor", "ARROW:extension:metadata", bytes}) {
    add_count(text.size());
    metadata.append(text);
  }
  const Bytes exact = owned_copy(metadata);
  data::ArrowSchema field{};
  field.format = "+w:6";
  field.metadata = exact.view.data();
  data::Owned<data::ArrowSchema> copy;
  data::retype(field, data::Retyping::as_readable, copy);
  data::form_of(copy);
  allowing_errors([&] { data::tensor_layout(copy); });
}

}  // namespace ferry::fuzz
