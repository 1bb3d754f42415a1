// The 32-bit MurmurHash3, by which scikit-learn's FeatureHasher chooses columns.
#include "ops/strings/families.h"

namespace ferry::ops::strings {
namespace {

uint32_t rotated(uint32_t bits, int by) { return bits << by | bits >> (32 - by); }

uint32_t murmur_hash(std::string_view bytes, uint32_t hash) {
  for (size_t at = 0; at < bytes.size(); at += 4) {
    const std::string_view word = bytes.substr(at, 4);
    uint32_t block = 0;
    for (size_t i = 0; i < word.size(); ++i)
      block |= uint32_t{static_cast<uint8_t>(word[i])} << 8 * i;
    hash ^= rotated(block * 0xCC9E2D51, 15) * 0x1B873593;
    if (word.size() == 4) hash = rotated(hash, 13) * 5 + 0xE6546B64;
  }
  hash ^= static_cast<uint32_t>(bytes.size());
  hash = (hash ^ hash >> 16) * 0x85EBCA6B;
  hash = (hash ^ hash >> 13) * 0xC2B2AE35;
  return hash ^ hash >> 16;
}

// A float's bytes would depend on the precision that the model runs in.
Types infer_hash(const Call& call) {
  const DType type = call.inputs[0].dtype();
  if (is_float(type) || size_of(type) < 4)
    fail(ErrorKind::unsupported, {"ferry lacks ", call.node.op, " on ", name_of(type), "."});
  return {{call.node.integer("positive", 1) != 0 ? DType::u32 : DType::i32, call.shape(0)}};
}

void run_hash(const Call& call, const Outputs& out) {
  const Tensor& x = call.inputs[0];
  const auto seed = static_cast<uint32_t>(call.node.integer("seed", 0));
  const int64_t size = size_of(x.dtype());
  for (int64_t i = 0; i < x.count(); ++i, progress::beat()) {
    out[0].data<uint32_t>()[i] = murmur_hash(
        x.dtype() == DType::string ? text_at(x, i) : std::string_view(x.data() + i * size, size),
        seed);
  }
}

}  // namespace

void declare_hashing(Table& table) {
  add(table, {"com.microsoft.MurmurHash3",
              1,
              {1, 1},
              "positive seed",
              Kind::moves,
              infer_hash,
              run_hash,
              elementwise});
}

}  // namespace ferry::ops::strings
