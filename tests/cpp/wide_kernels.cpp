// The kernels at AVX-512's width, in generic vectors, so that any processor can test that width.
#include "cpu/kernels/integers.h"
#include "cpu/kernels/prelude.h"
#include "integer_support.h"
#include "support.h"

// No vector crosses out of this file.
#pragma GCC diagnostic ignored "-Wpsabi"

namespace ferry::cpu::wide {

constexpr int kLanes = 16;
constexpr int kPanelVectors = 4;

#include "cpu/kernels/generic.inc"

#include "cpu/kernels/all.inc"

// VDPBF16PS and VCVTNEPS2BF16 as Intel's manual has them, less their flushing of subnormal numbers.
inline Vec add_pair_products(Vec a, Vec b, Vec sum) {
  sum += (Vec)((Bits)a & 0xFFFF0000) * (Vec)((Bits)b & 0xFFFF0000);
  return sum + (Vec)((Bits)a << 16) * (Vec)((Bits)b << 16);
}

inline void store_halves(uint16_t* target, Vec x) {
  const Bits rounded = round_to_high_half(x) >> 16;
  for (int lane = 0; lane < kLanes; ++lane) target[lane] = static_cast<uint16_t>(rounded[lane]);
}

#include "cpu/kernels/pairs.inc"

}  // namespace ferry::cpu::wide

const ferry::cpu::Kernels ferry::test::kWideKernels = cpu::wide::table("16 generic lanes");

namespace ferry::cpu::wide_bytes {

constexpr int kLanes = 16;
constexpr int kRows = 6;
constexpr int kVectors = 4;

#include "cpu/kernels/generic.inc"
#include "cpu/kernels/integers.inc"

// What VNNI's instruction does, or for signed inputs, Arm's.
template <class Input>
struct PlainDot : OnePass {
  static Words add(Words sums, Words x, Words w) {
    for (int lane = 0; lane < kLanes; ++lane) {
      for (int bit = 0; bit < 32; bit += 8)
        sums[lane] += static_cast<Input>(x[lane] >> bit) * static_cast<int8_t>(w[lane] >> bit);
    }
    return sums;
  }
};

}  // namespace ferry::cpu::wide_bytes

std::vector<ferry::cpu::Kernels> ferry::test::kernels_with_each_integer_set() {
  using namespace cpu::wide_bytes;
  static constexpr cpu::IntegerKernels kUnsigned =
      table("plain", multiply<PlainDot<uint8_t>>, Instruction::unsigned_dot);
  static constexpr cpu::IntegerKernels kSigned =
      table("signed", multiply<PlainDot<int8_t>>, Instruction::signed_dot);
  std::vector<const cpu::IntegerKernels*> sets = cpu::usable_integer_kernels();
  sets.insert(sets.end(), {&kUnsigned, &kSigned});
  const std::vector<const cpu::Kernels*> floats = cpu::usable_kernels();
  std::vector<cpu::Kernels> all;
  all.reserve(sets.size());
  for (size_t i = 0; i < sets.size(); ++i)
    all.emplace_back(*floats[i % floats.size()]).integers = sets[i];
  return all;
}

namespace ferry::test {
extern const cpu::PairKernels kWidePairKernels = cpu::wide::pair_table();
}
