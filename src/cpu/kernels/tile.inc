// The product's micro-kernel: Rows x Vectors sums stay in registers while the inputs stream past.

template <int Rows, int Vectors>
void multiply_tile_of(const Tile& tile) {
  // Each slice of a long sum starts from zero, so that its rounding error does not build up.
  Vec sums[Rows][Vectors];
  FERRY_UNROLL
  for (int r = 0; r < Rows; ++r) {
    FERRY_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[r][v] = splat(0);
  }

  const float* weights = tile.weights;
  const int64_t first = tile.input_offset;
  const int64_t end = first + tile.length;
  for (int64_t run = 0; run < tile.runs; ++run) {
    const float* inputs[Rows];
    FERRY_UNROLL
    for (int r = 0; r < Rows; ++r) inputs[r] = tile.inputs[run * kTileRows + r];
    for (int64_t k = first; k < end; ++k, weights += int64_t{Vectors} * kLanes) {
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

  // Copied, since the compiler must assume that each store could change `tile`.
  const Tile copy = tile;
  const float* base = copy.bias != nullptr ? copy.bias : copy.output;
  const int64_t base_stride = copy.bias != nullptr ? 0 : copy.output_stride;
  FERRY_UNROLL
  for (int64_t r = 0; r < Rows; ++r) {
    FERRY_UNROLL
    for (int64_t v = 0; v < Vectors; ++v) {
      // Only a row's last vector can be partial.
      const int64_t count = v == Vectors - 1 ? copy.columns - v * kLanes : kLanes;
      const int64_t at = r * copy.output_stride + v * kLanes;
      Vec sum = sums[r][v] + load(base + r * base_stride + v * kLanes, count);
      if (copy.residual != nullptr) sum += load(copy.residual + at, count);
      store(copy.output + at, clamp(sum, copy.low, copy.high), count);
    }
  }
}

template <int... Index>
void multiply_tile_among(const Tile& tile, std::integer_sequence<int, Index...> /*all*/) {
  static constexpr void (*kVariants[])(const Tile&) = {
      multiply_tile_of<Index % kTileRows + 1, Index / kTileRows + 1>...};
  kVariants[(tile.columns - 1) / kLanes * kTileRows + tile.rows - 1](tile);
}

inline void multiply_tile(const Tile& tile) {
  multiply_tile_among(tile, std::make_integer_sequence<int, kTileRows * kPanelVectors>());
}
