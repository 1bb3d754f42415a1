// Winograd's transforms of a patch, with channels across the lanes. Side is 4 for F(2, 3), at the
// points 0, 1, -1 and infinity. It is 6 for F(4, 3), whose points are in kernels.h.

// Both transform Side vectors in place, each `Step` apart.
template <int Side, int64_t Step>
FERRY_INLINE void spread_line(Vec* line) {
  Vec d[Side];
  FERRY_UNROLL
  for (int i = 0; i < Side; ++i) d[i] = line[i * Step];
  if constexpr (Side == 4) {
    line[0] = d[2] - d[0];
    line[Step] = d[2] + d[1];
    line[2 * Step] = d[2] - d[1];
    line[3 * Step] = d[3] - d[1];
  } else {
    const Vec near_even = multiply_add(d[2], splat(-2), d[4]);
    const Vec near_odd = multiply_add(d[1], splat(-2), d[3]);
    const Vec far_even = multiply_add(d[2], splat(-0.5F), d[4]);
    const Vec far_odd = multiply_add(d[1], splat(-0.5F), d[3]);
    line[0] = multiply_add(d[2], splat(-2.5F), d[0] + d[4]);
    line[Step] = multiply_add(near_odd, splat(kNearPoint), near_even);
    line[2 * Step] = multiply_add(near_odd, splat(-kNearPoint), near_even);
    line[3 * Step] = multiply_add(far_odd, splat(kFarPoint), far_even);
    line[4 * Step] = multiply_add(far_odd, splat(-kFarPoint), far_even);
    line[5 * Step] = multiply_add(d[3], splat(-2.5F), d[1] + d[5]);
  }
}

// Leaves Side - 2 results.
template <int Side, int64_t Step>
FERRY_INLINE void collect_line(Vec* line) {
  const Vec near_even = line[Step] + line[2 * Step];
  const Vec near_odd = line[Step] - line[2 * Step];
  if constexpr (Side == 4) {
    line[0] += near_even;
    line[Step] = near_odd + line[3 * Step];
  } else {
    const Vec far_even = line[3 * Step] + line[4 * Step];
    const Vec far_odd = (line[3 * Step] - line[4 * Step]) * kFarPoint;
    line[0] += near_even + far_even;
    line[Step] = multiply_add(near_odd, splat(kNearPoint), far_odd);
    line[2 * Step] = multiply_add(near_even, splat(0.5F), far_even + far_even);
    line[3 * Step] =
        multiply_add(near_odd, splat(kNearPoint / 2), far_odd + far_odd) + line[5 * Step];
  }
}

template <int Side>
FERRY_INLINE void spread_lanes(const PatchInput& patch, int64_t channel, int64_t count) {
  Vec cells[Side * Side];
  FERRY_UNROLL
  for (int j = 0; j < Side; ++j) {
    FERRY_UNROLL
    for (int i = 0; i < Side; ++i)
      cells[i * Side + j] = load(patch.pixels[i * Side + j] + channel, count);
    spread_line<Side, Side>(cells + j);
  }
  float* target = patch.points + channel;
  const int64_t stride = patch.point_stride;
  FERRY_UNROLL
  for (int i = 0; i < Side; ++i) {
    spread_line<Side, 1>(cells + i * Side);
    FERRY_UNROLL
    for (int j = 0; j < Side; ++j, target += stride) store(target, cells[i * Side + j], count);
  }
}

template <int Side>
void spread_patch_of(const PatchInput patch) {
  int64_t channel = 0;
  for (; channel + kLanes <= patch.channels; channel += kLanes)
    spread_lanes<Side>(patch, channel, kLanes);
  if (channel < patch.channels) spread_lanes<Side>(patch, channel, patch.channels - channel);
}

template <int Side>
void collect_patch_of(const PatchOutput patch) {
  for (int64_t channel = 0; channel < patch.channels; channel += kLanes) {
    const int64_t count = patch.channels - channel;
    Vec cells[Side * Side];
    FERRY_UNROLL
    for (int j = 0; j < Side; ++j) {
      FERRY_UNROLL
      for (int i = 0; i < Side; ++i)
        cells[i * Side + j] = load(patch.points + (i * Side + j) * patch.point_stride + channel);
      collect_line<Side, Side>(cells + j);
    }
    const Vec bias = load(patch.bias + channel, count);
    FERRY_UNROLL
    for (int i = 0; i < Side - 2; ++i) {
      collect_line<Side, 1>(cells + i * Side);
      FERRY_UNROLL
      for (int j = 0; j < Side - 2; ++j) {
        if (i >= patch.lines || j >= patch.pixels) continue;
        const int64_t at = i * patch.line_stride + j * patch.pixel_stride + channel;
        Vec sum = cells[i * Side + j] + bias;
        if (patch.residual != nullptr) sum += load(patch.residual + at, count);
        store(patch.output + at, clamp(sum, patch.low, patch.high), count);
      }
    }
  }
}

inline void spread_patch(int side, const PatchInput& patch) {
  side == 4 ? spread_patch_of<4>(patch) : spread_patch_of<6>(patch);
}

inline void collect_patch(int side, const PatchOutput& patch) {
  side == 4 ? collect_patch_of<4>(patch) : collect_patch_of<6>(patch);
}
