// The product's micro-kernel: Rows x Vectors sums stay in registers while the inputs stream past.

// Where the next tile starts, and what it fetches into the cache at each term.
struct TileCursor {
  int64_t row;
  const float* ahead;
  int64_t ahead_step;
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
  const float low = p.low;
  const float high = p.high;
  if (p.adds) add_rows(sums, output, stride, last);
  if (p.residual != nullptr) add_rows(sums, p.residual + row * stride, stride, last);
  FERRY_UNROLL
  for (int64_t r = 0; r < Rows; ++r) {
    FERRY_UNROLL
    for (int64_t v = 0; v < Vectors; ++v) {
      store(output + r * stride + v * kLanes, clamp(sums[r][v], low, high),
            v == Vectors - 1 ? last : kLanes);
    }
  }
}

template <int Rows, int Vectors, bool HasTables>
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
      inputs[r] = p.input + (HasTables ? p.row_offsets[row] : row * p.input_stride);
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
      const int64_t at = HasTables ? offsets[k] : k;
      Vec w[Vectors];
      FERRY_UNROLL
      for (int64_t v = 0; v < Vectors; ++v) w[v] = load(weights + v * kLanes);
      FERRY_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const Vec x = splat(inputs[r][at]);
        FERRY_UNROLL
        for (int v = 0; v < Vectors; ++v) sums[r][v] = multiply_add(x, w[v], sums[r][v]);
      }
    }
    store_tile(p, cursor.row, sums);
  }
  cursor.ahead = ahead;
}

// The extra vector of a wide panel takes the registers of two rows.
constexpr int tallest_tile(int64_t vectors) {
  return vectors > kPanelVectors ? kTileRows - 2 : kTileRows;
}

// Tiles are of nearly one height, since a short one would wait on the latency of its few sums.
template <int... Index>
void multiply_panel_among(const PanelProduct& p, std::integer_sequence<int, Index...> /*all*/) {
  static constexpr void (*kVariants[])(const PanelProduct&, int64_t, TileCursor&) = {
      multiply_tiles<Index / 2 % kTileRows + 1, Index / 2 / kTileRows + 1, Index % 2 == 1>...};
  const int64_t vectors = ceil_div(p.columns, kLanes);
  const int64_t tiles = ceil_div(p.rows, tallest_tile(vectors));
  const int64_t floats = p.terms * vectors * kLanes;
  TileCursor cursor{0, p.weights + floats, ceil_div(vectors * kLanes, tiles)};
  if (p.next_output != nullptr)
    cursor = {0, p.next_output, ceil_div(p.rows * p.columns, tiles * p.terms)};
  const int64_t variant =
      ((vectors - 1) * kTileRows + p.rows / tiles - 1) * 2 + (p.term_offsets != nullptr ? 1 : 0);
  const int64_t taller = p.rows % tiles;
  if (taller > 0) kVariants[variant + 2](p, taller, cursor);
  kVariants[variant](p, tiles - taller, cursor);
}

inline void multiply_panel(const PanelProduct& product) {
  constexpr int kShapes = kTileRows * kPanelVectors + tallest_tile(kPanelVectors + 1);
  multiply_panel_among(product, std::make_integer_sequence<int, 2 * kShapes>());
}
