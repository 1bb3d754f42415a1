// A Dot in the compiler's generic vectors, after integers.inc. The product of an unsigned byte and
// a signed one fits an int16.
struct GenericDot : OnePass {
  using Halves = uint16_t __attribute__((vector_size(4 * kLanes)));
  using SignedHalves = int16_t __attribute__((vector_size(4 * kLanes)));

  static FERRY_INLINE Words both_halves(Halves x) {
    return (Words)(((SignedWords)((Words)x << 16) >> 16) + ((SignedWords)x >> 16));
  }

  static FERRY_INLINE Words add(Words sums, Words x, Words w) {
    const Halves even = ((Halves)x & 0xFF) * (Halves)((SignedHalves)((Halves)w << 8) >> 8);
    const Halves odd = ((Halves)x >> 8) * (Halves)((SignedHalves)w >> 8);
    return sums + both_halves(even) + both_halves(odd);
  }
};
