// For x86 without VNNI, after integers.inc, in a namespace that has defined:
//   pair_sums(x, w)   unsigned times signed bytes, added in pairs to int16, which saturates
//   word_sums(x, w)   int16 times int16, added in pairs to int32

// Three instructions for each vector of bytes, if the weights are such that no pair saturates.
struct SmallPairs : OnePass {
  static FERRY_INLINE Words add(Words sums, Words x, Words w) {
    return sums + word_sums(pair_sums(x, w), Words{} + 0x00010001);
  }
};

// Four, for any weights. One pass widens the even bytes to int16, and the other the odd ones.
struct AnyPairs {
  static constexpr int kPasses = 2;
  static FERRY_INLINE Words picks(int pass) { return Words{} + (0x00010001U << (8 * pass)); }
  static FERRY_INLINE Words inputs(Words x, int pass) { return pair_sums(x, picks(pass)); }
  static FERRY_INLINE Words weights(Words w, int pass) { return pair_sums(picks(pass), w); }
  static FERRY_INLINE Words add(Words sums, Words x, Words w) { return sums + word_sums(x, w); }
};

inline void multiply_pairs(const IntegerProduct& product) {
  product.has_small_pairs ? multiply<SmallPairs>(product) : multiply<AnyPairs>(product);
}
