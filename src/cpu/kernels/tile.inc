// The product's micro-kernel: Rows x Vectors sums stay in registers while the inputs stream past.

template <int Rows, int Vectors>
void multiply_tile_of(const Tile& tile) {
  // Only a row's last vector can be partial.
  const int64_t last = tile.columns - (Vectors - 1) * kLanes;
  const float* start = tile.bias != nullptr ? tile.bias : tile.output;
  const int64_t start_stride = tile.bias != nullptr ? 0 : tile.output_stride;
  Vec sums[Rows][Vectors];
  FERRY_UNROLL for (int64_t r = 0; r < Rows; ++r) {
    FERRY_UNROLL for (int64_t v = 0; v < Vectors; ++v) {
      sums[r][v] = load(start + r * start_stride + v * kLanes, v == Vectors - 1 ? last : kLanes);
    }
  }

  const float* weights = tile.weights;
  const int64_t first = tile.input_offset;
  const int64_t end = first + tile.length;
  for (int64_t run = 0; run < tile.runs; ++run) {
    const float* inputs[Rows];
    FERRY_UNROLL for (int r = 0; r < Rows; ++r) inputs[r] = tile.inputs[run * kTileRows + r];
    for (int64_t k = first; k < end; ++k, weights += int64_t{Vectors} * kLanes) {
      Vec w[Vectors];
      FERRY_UNROLL for (int64_t v = 0; v < Vectors; ++v) w[v] = load(weights + v * kLanes);
      FERRY_UNROLL for (int r = 0; r < Rows; ++r) {
        const Vec x = splat(inputs[r][k]);
        FERRY_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] =
            multiply_add(x, w[v], sums[r][v]);
      }
    }
  }

  // Copied, since the compiler must assume that each store could change `tile`.
  const Tile end_of = tile;
  FERRY_UNROLL for (int64_t r = 0; r < Rows; ++r) {
    FERRY_UNROLL for (int64_t v = 0; v < Vectors; ++v) {
      const int64_t at = r * end_of.output_stride + v * kLanes;
      const int64_t count = v == Vectors - 1 ? last : kLanes;
      const Vec sum =
          end_of.residual != nullptr ? sums[r][v] + load(end_of.residual + at, count) : sums[r][v];
      store(end_of.output + at, clamp(sum, end_of.low, end_of.high), count);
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
