#include "data/records.h"

#include <array>
#include <cstring>

#include "core/error.h"
#include "data/builder.h"
#include "os/scratch.h"

namespace ferry::data {
namespace {

// A blob's offset and its size, which is negative if it is absent.
using Span = std::array<int64_t, 2>;

template <size_t kSize>
void transpose_into(char* corner, int64_t row_bytes, const Block& block, const char* source) {
  const int64_t rows = block.rows;
  const int64_t elements = block.elements;
  for (int64_t row = 0; row < rows; ++row, corner += row_bytes) {
    for (int64_t i = 0; i < elements; ++i)
      std::memcpy(corner + i * kSize, source + (i * rows + row) * kSize, kSize);
  }
}

// Calls `body(first, count)` for each run of rows whose slots follow one another.
template <class Body>
void for_each_run(const Ints& slots, Body body) {
  const auto rows = static_cast<int64_t>(slots.size());
  for (int64_t first = 0, end = 1; first < rows; first = end++) {
    if (slots[first] < 0) continue;
    while (end < rows && slots[end] == slots[end - 1] + 1) ++end;
    body(first, end - first);
  }
}

[[noreturn]] void fail_cut_short() {
  fail(ErrorKind::io, {"A temporary file of examples has been deleted or cut short."},
       "Leave R's temporary folder alone while a model trains.");
}

std::string heap_path(const std::string& path) { return path + ".bytes"; }

Span span_at(const Records& spans, int64_t row) {
  Span span;
  std::memcpy(span.data(), spans.row(row).data(), sizeof span);
  return span;
}

}  // namespace

Records::Records(DType stored, int64_t count, int64_t elements)
    : type(stored), rows(count), width(elements), bytes(rows * row_bytes()) {}

void Records::fill(const Block& block, const char* source) {
  char* corner = bytes.data() + block.row * row_bytes() + block.element * size_of(type);
  (type == DType::f32 ? transpose_into<4> : transpose_into<8>)(corner, row_bytes(), block, source);
}

void write_records(const std::string& path, const Records& records, const Ints& slots) {
  if (static_cast<int64_t>(slots.size()) != records.rows)
    fail(ErrorKind::input, {"Each row needs one slot."});
  const os::Descriptor file = os::open_scratch_file(path);
  const int64_t size = records.row_bytes();
  for_each_run(slots, [&](int64_t first, int64_t count) {
    file.write_at(slots[first] * size,
                  {records.row(first).data(), static_cast<size_t>(count * size)});
  });
}

Records read_records(const std::string& path, DType type, int64_t width, const Ints& slots) {
  // One call to the system costs about as much as copying this.
  constexpr int64_t kBytesForOneRead = 2048;
  constexpr int64_t kMostAtOnce = int64_t{1} << 24;
  Records records(type, static_cast<int64_t>(slots.size()), width);
  const os::Descriptor file = os::open_scratch_file(path);
  const int64_t total = file.size();
  const int64_t size = records.row_bytes();
  for (const int64_t slot : slots)
    if (slot < 0 || (slot + 1) * size > total) fail_cut_short();
  std::vector<char> whole(total <= std::min(kBytesForOneRead * records.rows, kMostAtOnce) ? total
                                                                                          : 0);
  file.read_at(0, whole.data(), static_cast<int64_t>(whole.size()));
  for_each_run(slots, [&](int64_t first, int64_t count) {
    char* target = records.bytes.data() + first * size;
    if (whole.empty()) {
      file.read_at(slots[first] * size, target, count * size);
    } else {
      std::memcpy(target, whole.data() + slots[first] * size, count * size);
    }
  });
  return records;
}

std::shared_ptr<Batch> as_batch(Records records) {
  const char* format = records.type == DType::f32   ? Builder::kFloat32
                       : records.type == DType::f64 ? Builder::kFloat64
                                                    : Builder::kInt64;
  std::vector<Builder> columns;
  columns.push_back(
      Builder::lists_of("examples", format, std::move(records.bytes), records.rows, records.width));
  return Builder::finish(std::move(columns), records.rows);
}

void write_blobs(const std::string& path, const std::vector<Blob>& blobs, const Ints& slots) {
  const os::Descriptor heap = os::open_scratch_file(heap_path(path));
  const int64_t start = heap.size();
  Records spans(DType::i64, static_cast<int64_t>(blobs.size()), 2);
  std::string joined;
  for (size_t i = 0; i < blobs.size(); ++i) {
    const Blob blob = slots.at(i) < 0 ? std::nullopt : blobs[i];
    const Span span{start + static_cast<int64_t>(joined.size()),
                    blob ? static_cast<int64_t>(blob->size()) : -1};
    std::memcpy(spans.bytes.data() + i * sizeof span, span.data(), sizeof span);
    joined += blob.value_or("");
  }
  heap.write_at(start, joined);
  write_records(path, spans, slots);
}

std::vector<Blob> read_blobs(const std::string& path, const Ints& slots, std::string& storage) {
  const Records spans = read_records(path, DType::i64, 2, slots);
  const os::Descriptor heap = os::open_scratch_file(heap_path(path));
  const int64_t held = heap.size();
  int64_t total = 0;
  for (int64_t row = 0; row < spans.rows; ++row) {
    const auto [offset, size] = span_at(spans, row);
    if (offset < 0 || size > held - offset) fail_cut_short();
    total += std::max<int64_t>(size, 0);
  }
  storage.resize(total);
  std::vector<Blob> blobs(spans.rows);
  char* target = storage.data();
  for (int64_t row = 0; row < spans.rows; ++row) {
    const auto [offset, size] = span_at(spans, row);
    if (size < 0) continue;
    heap.read_at(offset, target, size);
    blobs[row].emplace(target, size);
    target += size;
  }
  return blobs;
}

}  // namespace ferry::data
