// Finding the patches that Winograd's method would get wrong. F(4, 3) rounds each output in
// proportion to its whole patch, so a huge value drowns the windows that do not hold it.
//
// Sizes are compared as energies: sums of squares, with each channel scaled by its importance.
// An energy overflows long before a transform does, and then fails every comparison, as NaN does.

// How many times a window's energy its patch may have. In an even image it has 4, and in a
// trained network seldom over 16. At this limit, the window's relative error is about 1e-5.
constexpr float kMostContrast = 256;

template <int Count>
FERRY_INLINE void measure_energies(const PatchInput& patch, const float* const* runs,
                                   float* energies) {
  Vec sums[Count] = {};
  for (int64_t channel = 0; channel < patch.channels; channel += kLanes) {
    const int64_t count = patch.channels - channel;
    const Vec importance = load(patch.importance + channel, count);
    FERRY_UNROLL
    for (int i = 0; i < Count; ++i) {
      const Vec x = load(runs[i] + channel, count) * importance;
      sums[i] = multiply_add(x, x, sums[i]);
    }
  }
  using Four = float __attribute__((vector_size(16)));
  FERRY_UNROLL
  for (int i = 0; i < Count; ++i) {
    Four parts[kLanes / 4];
    std::memcpy(parts, &sums[i], sizeof parts);
    FERRY_UNROLL
    for (int part = 1; part < kLanes / 4; ++part) parts[0] += parts[part];
    energies[i] = (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
  }
}

// A quick test that most patches of F(4, 3) pass. Every pixel counts towards one of the four corner
// points, where equal values cannot cancel, and every window holds one of four pixels in the
// middle.
inline bool has_strong_middle(const PatchInput& patch) {
  const int64_t top = std::min<int64_t>(patch.lines, 2);
  const int64_t left = std::min<int64_t>(patch.columns, 2);
  const int64_t bottom = std::max(top, patch.lines - 1);
  const int64_t right = std::max(left, patch.columns - 1);
  const float* const runs[] = {patch.points,
                               patch.points + 5 * patch.point_stride,
                               patch.points + 30 * patch.point_stride,
                               patch.points + 35 * patch.point_stride,
                               patch.pixels[6 * top + left],
                               patch.pixels[6 * top + right],
                               patch.pixels[6 * bottom + left],
                               patch.pixels[6 * bottom + right]};
  float e[8];
  measure_energies<8>(patch, runs, e);
  const float corners = e[0] + e[1] + e[2] + e[3];
  const float window = 9 * std::min(std::min(e[4], e[5]), std::min(e[6], e[7]));
  // A patch of zeros passes too.
  return corners < kMostContrast * window + 0x1p-126F;
}

inline bool has_even_windows(const PatchInput& patch) {
  float energies[36];
  for (int i = 0; i < 36; i += 4) measure_energies<4>(patch, patch.pixels + i, energies + i);
  float whole = 0;
  for (const float energy : energies) whole += energy;
  for (int64_t y = 0; y < patch.lines; ++y) {
    for (int64_t x = 0; x < patch.columns; ++x) {
      float window = 0;
      for (int64_t i = 6 * y + x; i < 6 * (y + 3); i += 6)
        window += energies[i] + energies[i + 1] + energies[i + 2];
      // A blank background is no reason to slow down, so it counts as pixels of size 1.
      if (!(whole < kMostContrast * (window == 0 ? 9 : window))) return false;
    }
  }
  return true;
}

// An output of F(2, 3) reads only its own window, so only overflow can spoil it.
inline bool is_far_from_overflow(const PatchInput& patch) {
  Vec sums[4] = {};
  for (int64_t channel = 0; channel < patch.channels; channel += kLanes) {
    FERRY_UNROLL
    for (int i = 0; i < 16; ++i) {
      const Vec x = load(patch.pixels[i] + channel, patch.channels - channel);
      sums[i % 4] = multiply_add(x, x, sums[i % 4]);
    }
  }
  const Vec total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  float energy = 0;
  for (int lane = 0; lane < kLanes; ++lane) energy += total[lane];
  return energy < HUGE_VALF;
}

inline bool is_even_patch(int side, const PatchInput& patch) {
  return side == 4 ? is_far_from_overflow(patch)
                   : has_strong_middle(patch) || has_even_windows(patch);
}
