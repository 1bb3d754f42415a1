// The kernels of pairs.h. It follows tile.inc, in a namespace that has also defined:
//   add_pair_products   (a, b, sum): each lane's sum gains the products of both halves of a and b
//   store_halves        each lane as bfloat16: the nearest, even in a tie, and NaN for NaN

struct PairTerms {
  static constexpr bool kHasTables = false;

  static FERRY_INLINE Vec spread(const float* pair) {
    uint32_t bits = 0;
    std::memcpy(&bits, pair, sizeof bits);
    return (Vec)(Bits{} + bits);
  }
  static FERRY_INLINE Vec add(Vec x, Vec weights, Vec sum) {
    return add_pair_products(x, weights, sum);
  }
};

inline void round_rows(const float* input, const int64_t* row_offsets, int64_t rows, int64_t count,
                       uint16_t* halves, int64_t stride) {
  for (int64_t row = 0; row < rows; ++row, halves += stride) {
    const float* x = input + row_offsets[row];
    int64_t i = 0;
    for (; i + kLanes <= count; i += kLanes) store_halves(halves + i, load(x + i));
    if (i < count) store_halves(halves + i, load(x + i, count - i));
  }
}

inline void multiply_pairs(const PanelProduct& product) { multiply_panel_of<PairTerms>(product); }

constexpr PairKernels pair_table() { return {round_rows, multiply_pairs}; }
