// The product's micro-kernel: Rows x Vectors sums stay in registers while the inputs stream past.

// Where the next tile starts, and what it fetches into the cache at each term.
struct TileCursor {
  int64_t row;
  const float* ahead;
  int64_t ahead_step;
};

// How a tile reads a term of its rows, and adds that term's products.
template <bool HasTables>
struct FloatTerms {
  static constexpr bool kHasTables = HasTables;

  static FERRY_INLINE Vec spread(const float* x) { return splat(*x); }
  static FERRY_INLINE Vec add(Vec x, Vec weights, Vec sum) { return multiply_add(x, weights, sum); }
};

template <int Rows, int Vectors>
FERRY_INLINE void add_rows(Vec (&sums)[Rows][Vectors], const float* source, int64_t stride,
                           int64_t last) {
  FERRY_UNROLL
  for (int64_t r = 0; r < Rows; ++r) {
    FERRY_UNROLL
    for (int64_t v = 0; v < Vectors; ++v)
      sums[r][v] += load(source + r * stride + v * kLanes, v == Vectors - 1 ? last : kLanes);
  }
}

template <int Rows, int Vectors>
FERRY_INLINE void store_tile(const PanelProduct& p, int64_t row, Vec (&sums)[Rows][Vectors]) {
  // Read once, since the compiler must assume that each store could change `p`.
  const int64_t stride = p.output_stride;
  const int64_t last = p.columns - int64_t{Vectors - 1} * kLanes;  // floats in a row's last vector
  float* output = p.output + row * stride;
  if (p.adds) add_rows(sums, output, stride, last);
  if (p.residual != nullptr) add_rows(sums, p.residual + row * stride, stride, last);
  if (p.low != -HUGE_VALF || p.high != HUGE_VALF) {
    FERRY_UNROLL
    for (int r = 0; r < Rows; ++r) {
      FERRY_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] = clamp(sums[r][v], p.low, p.high);
    }
  }
  FERRY_UNROLL
  for (int64_t r = 0; r < Rows; ++r) {
    FERRY_UNROLL
    for (int64_t v = 0; v < Vectors; ++v)
      store(output + r * stride + v * kLanes, sums[r][v], v == Vectors - 1 ? last : kLanes);
  }
}

template <class Terms, int Rows, int Vectors>
void multiply_tiles(const PanelProduct& p, int64_t tiles, TileCursor& cursor) {
  const float* ahead = cursor.ahead;
  const int64_t ahead_step = cursor.ahead_step;
  for (; tiles > 0; --tiles, cursor.row += Rows) {
    // Each slice of a long sum starts afresh, so that its rounding error does not build up.
    Vec sums[Rows][Vectors];
    const float* inputs[Rows];
    FERRY_UNROLL
    for (int64_t v = 0; v < Vectors; ++v)
      sums[0][v] = p.bias != nullptr ? load(p.bias + v * kLanes) : splat(0);
    FERRY_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const int64_t row = cursor.row + r;
      inputs[r] = p.input + (Terms::kHasTables ? p.row_offsets[row] : row * p.input_stride);
      FERRY_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] = sums[0][v];
    }
    const float* weights = p.weights;
    const int64_t* offsets = p.term_offsets;
    const int64_t terms = p.terms;
    FERRY_PRAGMA(GCC unroll 2)
    for (int64_t k = 0; k < terms; ++k, weights += int64_t{Vectors} * kLanes) {
      __builtin_prefetch(ahead, 0, 2);
      ahead += ahead_step;
      const int64_t at = Terms::kHasTables ? offsets[k] : k;
      Vec w[Vectors];
      FERRY_UNROLL
      for (int64_t v = 0; v < Vectors; ++v) w[v] = load(weights + v * kLanes);
      FERRY_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const Vec x = Terms::spread(inputs[r] + at);
        FERRY_UNROLL
        for (int v = 0; v < Vectors; ++v) sums[r][v] = Terms::add(x, w[v], sums[r][v]);
      }
    }
    store_tile(p, cursor.row, sums);
  }
  cursor.ahead = ahead;
}

// It takes eight sums to hide the latency of each. The extra vector of a wide panel takes the
// registers of two rows.
constexpr int kTallestTile = 8;
constexpr int tallest_tile(int64_t vectors) {
  return vectors == 1 ? kTallestTile : vectors > kPanelVectors ? kTileRows - 2 : kTileRows;
}

using TileKernel = void (*)(const PanelProduct&, int64_t, TileCursor&);

template <class Terms, int Rows, int Vectors>
constexpr TileKernel tile_kernel() {
  if constexpr (Rows <= tallest_tile(Vectors)) return multiply_tiles<Terms, Rows, Vectors>;
  return nullptr;
}

// Tiles are of nearly one height, since a short one would wait on the latency of its few sums.
// A small product would feel a division of 64 bits, so there is none.
template <class Terms, int... Index>
void multiply_panel_among(const PanelProduct& p, std::integer_sequence<int, Index...> /*all*/) {
  static constexpr TileKernel kVariants[] = {
      tile_kernel<Terms, Index % kTallestTile + 1, Index / kTallestTile + 1>()...};
  const int64_t vectors = ceil_div(p.columns, kLanes);
  const int tallest = tallest_tile(vectors);
  const int64_t tiles = vectors == 1 ? ceil_div(p.rows, tallest_tile(1))
                        : vectors > kPanelVectors
                            ? ceil_div(p.rows, tallest_tile(kPanelVectors + 1))
                            : ceil_div(p.rows, kTileRows);
  const auto spare_rows = static_cast<int>(tiles * tallest - p.rows);
  const auto sharers = static_cast<int>(std::min<int64_t>(tiles, kTallestTile));
  const int shorter = spare_rows % sharers;
  const int64_t variant = (vectors - 1) * kTallestTile + tallest - spare_rows / sharers - 1;

  const int64_t floats = p.terms * vectors * kLanes;
  const float each_term = static_cast<float>(p.ahead != nullptr ? p.ahead_floats : floats) /
                          static_cast<float>(tiles * std::max<int64_t>(p.terms, 1));
  TileCursor cursor{0, p.ahead != nullptr ? p.ahead : p.weights + floats,
                    static_cast<int64_t>(each_term + 0.99F)};
  kVariants[variant](p, tiles - shorter, cursor);
  if (shorter > 0) kVariants[variant - 1](p, shorter, cursor);
}

template <class Terms>
FERRY_INLINE void multiply_panel_of(const PanelProduct& product) {
  constexpr int kShapes = kTallestTile * (kPanelVectors + 1);
  multiply_panel_among<Terms>(product, std::make_integer_sequence<int, kShapes>());
}

inline void multiply_panel(const PanelProduct& product) {
  product.term_offsets != nullptr ? multiply_panel_of<FloatTerms<true>>(product)
                                  : multiply_panel_of<FloatTerms<false>>(product);
}
