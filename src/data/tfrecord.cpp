#include "data/tfrecord.h"

#include <set>
#include <utility>

#include "core/crc32c.h"
#include "core/protobuf.h"

namespace ferry::data {
namespace {

using protobuf::Message;

// A record is its length, that length's checksum, its bytes, and their checksum.
constexpr size_t kLengthBytes = 8;
constexpr size_t kChecksumBytes = 4;
constexpr size_t kHeadBytes = kLengthBytes + kChecksumBytes;
constexpr uint64_t kLongestRecord = 1 << 30;
constexpr size_t kMostFeatures = 100'000;
constexpr size_t kMostCells = 1 << 26;

// The fields of tf.Feature.
enum Kind : uint64_t { kBytesList = 1, kFloatList = 2, kInt64List = 3 };

// Whether the first `count` bytes are followed by their checksum, as TensorFlow masks it.
bool is_checked(std::string_view bytes, size_t count) {
  const uint32_t crc = crc32c(bytes.substr(0, count));
  return ByteReader(bytes.substr(count)).read<uint32_t>() ==
         ((crc >> 15) | (crc << 17)) + 0xA282EAD8U;
}

// A feature's name and kind, and the messages that together hold its values.
struct Entry {
  std::string_view name;
  uint64_t kind = 0;
  std::vector<std::string_view> lists;
};

// Protobuf merges a message that comes twice. Of a tf.Feature's kinds, only the last counts.
void read_entry(std::string_view bytes, Entry& entry) {
  entry.name = protobuf::bytes_of(bytes, 1);
  entry.kind = 0;
  entry.lists.clear();
  for (Message parts(bytes); parts.next();) {
    if (parts.field().number() != 2) continue;
    for (Message lists(parts.field().bytes()); lists.next();) {
      const uint64_t kind = lists.field().number();
      if (kind > kInt64List) continue;
      if (std::exchange(entry.kind, kind) != kind) entry.lists.clear();
      entry.lists.push_back(lists.field().bytes());
    }
  }
}

// Calls `visit` with each entry of the map of features, from the last to the first, since a later
// entry replaces one of the same name. Examples that are concatenated share one map.
template <class Visit>
void each_entry_backwards(std::string_view example, Visit visit) {
  std::vector<std::string_view> entries;
  for (Message parts(example); parts.next();) {
    if (parts.field().number() != 1) continue;
    for (Message map(parts.field().bytes()); map.next();)
      if (map.field().number() == 1) entries.push_back(map.field().bytes());
  }
  Entry entry;
  for (auto bytes = entries.rbegin(); bytes != entries.rend(); ++bytes) {
    read_entry(*bytes, entry);
    visit(entry);
  }
}

void add_list(std::string_view list, uint64_t kind, Builder& items) {
  std::vector<double> floats;
  std::vector<int64_t> integers;
  for (Message values(list); values.next();) {
    if (values.field().number() != 1) continue;
    if (kind == kBytesList) items.add_bytes(values.field().bytes());
    if (kind == kFloatList) values.field().append_floats(floats);
    if (kind == kInt64List) values.field().append_integers(integers);
  }
  if (kind == kFloatList) items.add_all(std::vector<float>(floats.begin(), floats.end()));
  if (kind == kInt64List) items.add_all(integers);
}

template <class Body>
void in_record(int64_t number, Body body) {
  try {
    body();
  } catch (const Error& error) {
    fail(ErrorKind::format,
         {"Record ", number, " ",
          error.kind == ErrorKind::input ? error.message : "is not a tf.Example."});
  }
}

}  // namespace

bool is_tfrecord(std::string_view head) {
  return head.size() >= kHeadBytes && is_checked(head, kLengthBytes);
}

std::vector<std::string_view> TfRecordParser::take_records(std::string_view& bytes) const {
  std::vector<std::string_view> records;
  while (bytes.size() >= kHeadBytes) {
    const auto refuse = [&](std::string_view why) {
      fail(ErrorKind::format, {"Record ", records_ + records.size() + 1, " ", why});
    };
    const auto length = ByteReader(bytes).read<uint64_t>();
    if (!is_tfrecord(bytes)) refuse("is damaged: its length fails its checksum.");
    if (length > kLongestRecord) refuse("is longer than 1 GB.");
    if (bytes.size() < kHeadBytes + length + kChecksumBytes) break;
    if (!is_checked(bytes.substr(kHeadBytes), length)) refuse("is damaged: it fails its checksum.");
    records.push_back(bytes.substr(kHeadBytes, length));
    bytes.remove_prefix(kHeadBytes + length + kChecksumBytes);
  }
  return records;
}

void TfRecordParser::add_example(std::string_view example, std::vector<Builder>& columns,
                                 int64_t row) const {
  each_entry_backwards(example, [&](const Entry& entry) {
    const auto found = features_.find(entry.name);
    if (found == features_.end()) return;
    Builder& column = columns[found->second.column];
    if (column.length() > row) return;
    if (entry.kind != 0 && entry.kind != found->second.kind)
      fail(ErrorKind::input, {"has another type for the feature ", quote(entry.name), "."});
    const int64_t before = column.items().length();
    for (const std::string_view list : entry.lists) add_list(list, entry.kind, column.items());
    column.items().length() > before ? column.end_list() : column.add_null();
  });
  for (Builder& column : columns) {
    if (column.length() == row) column.add_null();
  }
}

std::shared_ptr<Batch> TfRecordParser::parse(std::string_view chunk, bool is_last) {
  unparsed_.append(chunk);
  std::string_view rest = unparsed_;
  const std::vector<std::string_view> records = take_records(rest);
  const auto rows = static_cast<int64_t>(records.size());
  if (is_last && !rest.empty())
    fail(ErrorKind::format, {"It is cut short, in record ", records_ + rows + 1, "."});

  for (int64_t row = 0; row < rows && records_ == 0; ++row) {
    in_record(row + 1, [&] {
      std::set<std::string_view> unknown;
      each_entry_backwards(records[row], [&](const Entry& entry) {
        if (features_.count(entry.name) == 0 && unknown.insert(entry.name).second &&
            entry.kind != 0)
          features_.emplace(entry.name, Feature{0, entry.kind});
      });
    });
  }
  if (features_.size() > kMostFeatures) {
    fail(ErrorKind::format,
         {"Its records have too many different features: the limit is ", kMostFeatures, "."});
  }
  if (features_.size() * records.size() > kMostCells) {
    fail(ErrorKind::format,
         {"Its records have too many different features: ", features_.size(), " in ",
          records.size(), " records are past the limit of ", kMostCells, " cells."});
  }

  // A writer's order of features is arbitrary, so the columns go by name.
  std::vector<Builder> columns;
  for (auto& [name, feature] : features_) {
    feature.column = columns.size();
    columns.push_back(
        Builder::list_of(valid_utf8(name), feature.kind == kBytesList   ? Builder::kBytes
                                           : feature.kind == kFloatList ? Builder::kFloat32
                                                                        : Builder::kInt64));
  }
  for (int64_t row = 0; row < rows; ++row)
    in_record(records_ + row + 1, [&] { add_example(records[row], columns, row); });
  records_ += rows;
  unparsed_.erase(0, unparsed_.size() - rest.size());
  return Builder::finish(std::move(columns), rows);
}

}  // namespace ferry::data
