// The product's micro-kernel: Rows x Vectors sums stay in registers while the inputs stream past.

template <int Rows, int Vectors, bool Ragged>
void multiply_tile_of(const Tile& tile) {
  // Each slice of a long sum starts from zero, so that its rounding error does not build up.
  Vec sums[Rows][Vectors];
  FERRY_UNROLL
  for (int r = 0; r < Rows; ++r) {
    FERRY_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[r][v] = splat(0);
  }

  const float* weights = tile.weights;
  const float* ahead = tile.ahead;
  const int64_t ahead_step = tile.ahead_step;
  const int64_t first = tile.input_offset;
  const int64_t end = first + tile.length;
  for (int64_t run = 0; run < tile.runs; ++run) {
    const float* inputs[Rows];
    FERRY_UNROLL
    for (int r = 0; r < Rows; ++r) inputs[r] = tile.inputs[run * kTileRows + r];
    FERRY_PRAGMA(GCC unroll 4)
    for (int64_t k = first; k < end; ++k, weights += int64_t{Vectors} * kLanes) {
      __builtin_prefetch(ahead, 0, 2);
      ahead += ahead_step;
      Vec w[Vectors];
      FERRY_UNROLL
      for (int64_t v = 0; v < Vectors; ++v) w[v] = load(weights + v * kLanes);
      FERRY_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const Vec x = splat(inputs[r][k]);
        FERRY_UNROLL
        for (int v = 0; v < Vectors; ++v) sums[r][v] = multiply_add(x, w[v], sums[r][v]);
      }
    }
  }

  // Read once, since the compiler must assume that each store could change `tile`.
  const int64_t stride = tile.output_stride;
  const int64_t last = tile.columns - (Vectors - 1) * kLanes;  // floats in a row's last vector
  const float* base = tile.bias != nullptr ? tile.bias : tile.output;
  const int64_t base_stride = tile.bias != nullptr ? 0 : stride;
  const float* residual = tile.residual;
  float* output = tile.output;
  const float low = tile.low;
  const float high = tile.high;
  FERRY_UNROLL
  for (int64_t r = 0; r < Rows; ++r) {
    FERRY_UNROLL
    for (int64_t v = 0; v < Vectors; ++v) {
      const int64_t count = Ragged && v == Vectors - 1 ? last : kLanes;
      Vec sum = sums[r][v] + load(base + r * base_stride + v * kLanes, count);
      if (residual != nullptr) sum += load(residual + r * stride + v * kLanes, count);
      store(output + r * stride + v * kLanes, clamp(sum, low, high), count);
    }
  }
}

template <int... Index>
void multiply_tile_among(const Tile& tile, std::integer_sequence<int, Index...> /*all*/) {
  static constexpr void (*kVariants[])(const Tile&) = {
      multiply_tile_of<Index % kTileRows + 1, Index / kTileRows + 1, true>...};
  kVariants[(tile.columns - 1) / kLanes * kTileRows + tile.rows - 1](tile);
}

inline void multiply_tile(const Tile& tile) {
  if (tile.rows == kTileRows && tile.columns == kPanelVectors * kLanes)
    return multiply_tile_of<kTileRows, kPanelVectors, false>(tile);
  multiply_tile_among(tile, std::make_integer_sequence<int, kTileRows * kPanelVectors>());
}
