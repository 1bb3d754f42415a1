#include "formats/zip/inflate.h"

#include <algorithm>

#include "core/error.h"
#include "core/progress.h"

namespace ferry::formats::zip {
namespace {

[[noreturn]] void fail_stream() {
  fail(ErrorKind::format, {"A compressed file in the ZIP archive is damaged."});
}

// Bits are taken from the low end of each byte.
class Bits {
 public:
  explicit Bits(std::string_view bytes) : rest_(bytes) {}

  // Past the end there are zeros, which may be looked at but not taken.
  uint32_t peek(int count) {
    for (; held_ <= 56 && !rest_.empty(); held_ += 8, rest_.remove_prefix(1))
      buffer_ |= uint64_t{static_cast<uint8_t>(rest_[0])} << held_;
    return static_cast<uint32_t>(buffer_) & ((1U << count) - 1);
  }

  uint32_t take(int count) {
    const uint32_t value = peek(count);
    if (count > held_) fail_stream();
    buffer_ >>= count;
    held_ -= count;
    return value;
  }

  void finish_byte() { take(held_ % 8); }

 private:
  std::string_view rest_;
  uint64_t buffer_ = 0;
  int held_ = 0;
};

// A canonical Huffman code. Of the codes of one length, the smaller symbol has the smaller code.
class Code {
 public:
  Code(const uint8_t* lengths, size_t count) {
    for (int length = 1; length <= kLongest; ++length) {
      for (size_t symbol = 0; symbol < count; ++symbol) {
        if (lengths[symbol] == length) symbols_.push_back(static_cast<uint16_t>(symbol));
      }
      ends_[length] = symbols_.size();
    }
  }

  uint32_t take_symbol(Bits& bits) const {
    uint32_t ahead = bits.peek(kLongest);
    // `place` counts among the prefixes of this length that no shorter code has taken.
    size_t place = 0;
    for (int length = 1; length <= kLongest; ++length, ahead >>= 1) {
      place = 2 * place + (ahead & 1);
      const size_t count = ends_[length] - ends_[length - 1];
      if (place < count) {
        bits.take(length);
        return symbols_[ends_[length - 1] + place];
      }
      place -= count;
    }
    fail_stream();
  }

 private:
  static constexpr int kLongest = 15;
  std::vector<uint16_t> symbols_;   // by length
  size_t ends_[kLongest + 1] = {};  // of each length's symbols
};

class Inflater {
 public:
  Inflater(std::string_view packed, char* target, size_t size)
      : bits_(packed), target_(target), size_(size) {}

  void run() {
    for (bool is_last = false; !is_last; progress::beat()) {
      is_last = bits_.take(1) != 0;
      switch (bits_.take(2)) {
        case 0: copy_block(); break;
        case 1: decode_with_fixed_codes(); break;
        case 2: decode_with_own_codes(); break;
        default: fail_stream();
      }
    }
    if (done_ != size_) fail_stream();
  }

 private:
  void put(uint32_t byte) {
    if (done_ == size_) fail_stream();
    target_[done_++] = static_cast<char>(byte);
    if (done_ % (1 << 20) == 0) progress::beat();
  }

  void copy_block() {
    bits_.finish_byte();
    const uint32_t length = bits_.take(16);
    if ((length ^ bits_.take(16)) != 0xFFFF) fail_stream();
    for (uint32_t i = 0; i < length; ++i) put(bits_.take(8));
  }

  void decode_with_fixed_codes() {
    static const std::pair<Code, Code> codes = [] {
      std::vector<uint8_t> lengths(288, 8);
      std::fill(&lengths[144], &lengths[256], 9);
      std::fill(&lengths[256], &lengths[280], 7);
      return std::pair{Code(lengths.data(), 288), Code(std::vector<uint8_t>(30, 5).data(), 30)};
    }();
    decode(codes.first, codes.second);
  }

  // The lengths of the block's two codes are themselves coded.
  void decode_with_own_codes() {
    constexpr uint8_t kOrder[] = {16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15};
    const size_t literals = 257 + bits_.take(5);
    const size_t distances = 1 + bits_.take(5);
    uint8_t first_lengths[std::size(kOrder)] = {};
    for (size_t i = 0, count = 4 + bits_.take(4); i < count; ++i)
      first_lengths[kOrder[i]] = static_cast<uint8_t>(bits_.take(3));
    const Code length_code(first_lengths, std::size(kOrder));
    std::vector<uint8_t> lengths;
    while (lengths.size() < literals + distances) {
      const uint32_t symbol = length_code.take_symbol(bits_);
      if (symbol < 16) {
        lengths.push_back(static_cast<uint8_t>(symbol));
      } else if (symbol > 16) {
        lengths.resize(lengths.size() + (symbol == 17 ? 3 + bits_.take(3) : 11 + bits_.take(7)));
      } else {
        if (lengths.empty()) fail_stream();
        const uint8_t repeated = lengths.back();
        lengths.resize(lengths.size() + 3 + bits_.take(2), repeated);
      }
    }
    if (lengths.size() != literals + distances) fail_stream();
    decode(Code(lengths.data(), literals), Code(&lengths[literals], distances));
  }

  // Symbols come in groups of `group`. After the first two, each has one more extra bit.
  size_t take_span(uint32_t symbol, uint32_t group) {
    if (symbol < 2 * group) return symbol;
    const auto extra = static_cast<int>(symbol / group - 1);
    return ((group + symbol % group) << extra) + bits_.take(extra);
  }

  void decode(const Code& literals, const Code& distances) {
    constexpr uint32_t kEnd = 256;
    constexpr uint32_t kLongestCopy = 285;
    for (uint32_t symbol = literals.take_symbol(bits_); symbol != kEnd;
         symbol = literals.take_symbol(bits_)) {
      if (symbol < kEnd) {
        put(symbol);
        continue;
      }
      const size_t length = symbol == kLongestCopy ? 258 : 3 + take_span(symbol - kEnd - 1, 4);
      const size_t distance = 1 + take_span(distances.take_symbol(bits_), 2);
      if (symbol > kLongestCopy || distance > done_) fail_stream();
      for (size_t i = 0; i < length; ++i) put(target_[done_ - distance]);
    }
  }

  Bits bits_;
  char* target_;
  size_t size_;
  size_t done_ = 0;
};

}  // namespace

Bytes inflate(std::string_view packed, uint64_t size) {
  // Two bits stand for at most 258 bytes, so a larger claim is refused before it is allocated.
  constexpr uint64_t kBestRatio = 1032;
  if (size / kBestRatio > packed.size()) fail_stream();
  const auto bytes = std::make_shared<Tensor>(DType::u8, Shape{static_cast<int64_t>(size)});
  Inflater(packed, bytes->data(), size).run();
  return {{bytes->data(), size}, bytes};
}

}  // namespace ferry::formats::zip
