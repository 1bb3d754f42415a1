// Between floats and the codes of quantised numbers.

using Words = int32_t __attribute__((vector_size(sizeof(Vec))));
using HalfWords = uint16_t __attribute__((vector_size(sizeof(Vec) / 2)));
using Octets = uint8_t __attribute__((vector_size(sizeof(Vec) / 4)));

// Flipping its top bit adds 128 to a signed code, which leaves only unsigned ones to deal with.
FERRY_INLINE int32_t sign_flip(const ByteCoding& coding) { return coding.is_signed ? 0x80 : 0; }

FERRY_INLINE Vec steps_from_zero(Vec x, float scale, float zero) {
  return round_whole(clamp(x / scale, -zero, 255 - zero));
}

FERRY_INLINE void quantize_some(ByteCoding coding, const float* x, uint8_t* codes, int64_t count) {
  const int32_t flip = sign_flip(coding);
  const float zero = coding.zero + static_cast<float>(flip);
  const Vec steps = steps_from_zero(load(x, count), coding.scale, zero);
  const Words words = __builtin_convertvector((steps >= -255 ? steps : Vec{}) + zero, Words);
  const Octets some =
      __builtin_convertvector(__builtin_convertvector(words ^ flip, HalfWords), Octets);
  std::memcpy(codes, &some, count);
}

FERRY_INLINE void dequantize_some(ByteCoding coding, const uint8_t* codes, float* y,
                                  int64_t count) {
  const int32_t flip = sign_flip(coding);
  const float zero = coding.zero + static_cast<float>(flip);
  Octets some{};
  std::memcpy(&some, codes, count);
  const Words words = __builtin_convertvector(__builtin_convertvector(some, HalfWords), Words);
  store(y, (__builtin_convertvector(words ^ flip, Vec) - zero) * coding.scale, count);
}

// The last few go apart, since a copy whose length is not known would be a call for each vector.
inline void quantize(ByteCoding coding, const float* x, uint8_t* codes, int64_t count) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) quantize_some(coding, x + i, codes + i, kLanes);
  if (i < count) quantize_some(coding, x + i, codes + i, count - i);
}

inline void dequantize(ByteCoding coding, const uint8_t* codes, float* y, int64_t count) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) dequantize_some(coding, codes + i, y + i, kLanes);
  if (i < count) dequantize_some(coding, codes + i, y + i, count - i);
}

inline void round_to_codes(ByteCoding coding, const float* x, float* y, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vec some = load(x + i, count - i);
    const Vec rounded = steps_from_zero(some, coding.scale, coding.zero) * coding.scale;
    store(y + i, magnitude(some) < HUGE_VALF ? rounded : some, count - i);
  }
}

inline bool extend_range(const float* x, int64_t count, float* low, float* high) {
  Vec least{};
  Vec most{};
  Vec odd{};
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vec some = load(x + i, count - i);
    const Vec finite = magnitude(some) < HUGE_VALF ? some : Vec{};
    least = at_most(least, finite);
    most = at_least(most, finite);
    odd = (Vec)((Bits)odd | ((Bits)some ^ (Bits)finite));
  }
  // Four lanes at a time, since this is paid for each row.
  using Four = float __attribute__((vector_size(16)));
  using FourBits = uint32_t __attribute__((vector_size(16)));
  const Vec all[] = {least, most, odd};
  Four parts[3][kLanes / 4];
  std::memcpy(parts, all, sizeof all);
  Four lows = parts[0][0];
  Four highs = parts[1][0];
  auto odds = (FourBits)parts[2][0];
  FERRY_UNROLL
  for (int i = 1; i < kLanes / 4; ++i) {
    lows = parts[0][i] < lows ? parts[0][i] : lows;
    highs = parts[1][i] > highs ? parts[1][i] : highs;
    odds |= (FourBits)parts[2][i];
  }
  *low = std::min(*low, std::min(std::min(lows[0], lows[1]), std::min(lows[2], lows[3])));
  *high = std::max(*high, std::max(std::max(highs[0], highs[1]), std::max(highs[2], highs[3])));
  return (odds[0] | odds[1] | odds[2] | odds[3]) == 0;
}

inline void decode_panel(const CodedPanel& panel, int64_t first, int64_t last, float* floats) {
  // Read once, since the compiler must assume that each store could change `panel`.
  const int64_t width = panel.width;
  const int bits = panel.bits;
  const float* values = panel.values;
  const uint32_t mask = (1U << bits) - 1;
  for (int64_t term = first; term < last;) {
    const int64_t block = term / panel.block;
    const float* zeros = panel.tables + 2 * block * width;
    for (const int64_t end = std::min(last, (block + 1) * panel.block); term < end; ++term) {
      const uint32_t* words = panel.words + term * bits / 32 * width;
      const auto shift = static_cast<uint32_t>(term * bits % 32);
      for (int64_t i = 0; i < width; i += kLanes, floats += kLanes) {
        Bits codes;
        std::memcpy(&codes, words + i, sizeof codes);
        codes = codes >> shift & mask;
        Vec x = __builtin_convertvector((Words)codes, Vec);
        if (values != nullptr) {
          for (int lane = 0; lane < kLanes; ++lane) x[lane] = values[codes[lane]];
        }
        store(floats, (x - load(zeros + i)) * load(zeros + width + i), kLanes);
      }
    }
  }
}
