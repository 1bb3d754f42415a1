// Convolution with positions across the lanes, which wastes none on a layer of few filters.

template <int Filters>
void convolve_tile(const PlaneProduct& p, int64_t position, int64_t filter) {
  Vec sums[Filters][kPanelVectors];
  FERRY_UNROLL
  for (int f = 0; f < Filters; ++f) {
    FERRY_UNROLL
    for (Vec& sum : sums[f]) sum = splat(p.bias[filter + f]);
  }
  const float* image = p.image + position;
  for (int64_t k = 0, at = filter; k < p.terms; ++k, at += p.filters) {
    const float* source = image + p.term_offsets[k];
    const float* weights = p.weights + at;
    Vec x[kPanelVectors];
    FERRY_UNROLL
    for (int64_t v = 0; v < kPanelVectors; ++v) x[v] = load(source + v * kLanes);
    FERRY_UNROLL
    for (int f = 0; f < Filters; ++f) {
      const Vec weight = splat(weights[f]);
      FERRY_UNROLL
      for (int v = 0; v < kPanelVectors; ++v) sums[f][v] = multiply_add(x[v], weight, sums[f][v]);
    }
  }
  // Read once, since the compiler must assume that each store could change `p`.
  const int64_t stride = p.output_stride;
  float* output = p.output + filter * stride + position;
  const float low = p.low;
  const float high = p.high;
  FERRY_UNROLL
  for (int64_t f = 0; f < Filters; ++f) {
    FERRY_UNROLL
    for (int64_t v = 0; v < kPanelVectors; ++v)
      store(output + f * stride + v * kLanes, clamp(sums[f][v], low, high), kLanes);
  }
}

// The last positions overlap those before them.
inline void convolve_planes(const PlaneProduct& p) {
  static constexpr decltype(&convolve_tile<1>) kVariants[kTileRows] = {
      convolve_tile<1>, convolve_tile<2>, convolve_tile<3>,
      convolve_tile<4>, convolve_tile<5>, convolve_tile<6>};
  constexpr int64_t kWide = int64_t{kPanelVectors} * kLanes;
  const int64_t tiles = ceil_div(p.filters, kTileRows);
  const int64_t least = p.filters / tiles;
  const int64_t taller = p.filters % tiles;
  for (int64_t position = 0; position < p.positions; position += kWide) {
    for (int64_t tile = 0; tile < tiles; ++tile) {
      kVariants[tile < taller ? least : least - 1](p, std::min(position, p.positions - kWide),
                                                   tile * least + std::min(tile, taller));
    }
  }
}
