// Included once for each instruction set, in a namespace that has defined kLanes, kRows and
// kVectors, the size of a tile of sums, and has included generic.inc.
//
// multiply<Dot>() is the kernel. A Dot gives the arithmetic, in one pass over the terms or several:
//   kPasses
//   inputs(x, pass), weights(w, pass)   what add() takes of four bytes in each lane
//   add(sums, x, w)                     adds their products to each lane

using Words = uint32_t __attribute__((vector_size(4 * kLanes)));
using SignedWords = int32_t __attribute__((vector_size(4 * kLanes)));

FERRY_INLINE Words load_words(const void* source) {
  Words words;
  std::memcpy(&words, source, sizeof words);
  return words;
}

// For a Dot that takes the bytes as they are.
struct OnePass {
  static constexpr int kPasses = 1;
  static FERRY_INLINE Words inputs(Words x, int /*pass*/) { return x; }
  static FERRY_INLINE Words weights(Words w, int /*pass*/) { return w; }
};

// What the next line of weights fetches into the cache.
struct Fetch {
  const char* next;
  int64_t step;
};

// A tile that would pass the last row repeats it.
template <class Dot, int Rows, int Vectors>
void sum_tile(const IntegerProduct& p, int64_t row, Fetch& fetch, Words* results) {
  const uint8_t* inputs[Rows];
  Words sums[Rows][Vectors];
  FERRY_UNROLL
  for (int r = 0; r < Rows; ++r) {
    inputs[r] = p.input + p.row_offsets[row + r < p.rows ? row + r : p.rows - 1];
    FERRY_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[r][v] = Words{};
  }
  const char* ahead = fetch.next;
  const int64_t ahead_step = fetch.step;
  const int64_t run_bytes = p.quads * kQuad;
  const int64_t* const last_run = p.run_offsets + p.runs - 1;
  int pass = 0;
  do {
    const uint32_t* weights = p.weights;
    const int64_t* run = p.run_offsets;
    do {
      int64_t at = *run;
      const int64_t end = at + run_bytes;
      do {
        __builtin_prefetch(ahead, 0, 2);
        ahead += ahead_step;
        Words w[Vectors];
        FERRY_UNROLL
        for (int v = 0; v < Vectors; ++v, weights += kLanes)
          w[v] = Dot::weights(load_words(weights), pass);
        FERRY_UNROLL
        for (int r = 0; r < Rows; ++r) {
          uint32_t quad = 0;
          std::memcpy(&quad, inputs[r] + at, sizeof quad);
          const Words x = Dot::inputs(Words{} + quad, pass);
          FERRY_UNROLL
          for (int v = 0; v < Vectors; ++v) sums[r][v] = Dot::add(sums[r][v], x, w[v]);
        }
        at += kQuad;
      } while (at < end);
    } while (run++ < last_run);
  } while (++pass < Dot::kPasses);
  fetch.next = ahead;
  FERRY_UNROLL
  for (int r = 0; r < Rows; ++r) {
    FERRY_UNROLL
    for (int v = 0; v < Vectors; ++v) results[v * kRows + r] = sums[r][v];
  }
}

// One vector of columns of a tile, from its sums to the output.
template <bool IsWhole>
FERRY_INLINE void finish_columns(const IntegerProduct& p, int64_t row, int64_t rows, int64_t column,
                                 const Words* sums) {
  // Read once, since the compiler must assume that each store could change `p`.
  const int count = IsWhole ? kLanes : static_cast<int>(p.columns - column);
  const int64_t stride = p.output_stride;
  const RowCoding* codings = p.codings + row;
  const uint32_t* row_totals = p.row_totals;
  const float* residual = p.residual;
  float* output = p.output;
  const bool is_scaled = p.scales != nullptr;
  const Words totals = load_words(p.weight_totals + column);
  const Words zeros = row_totals != nullptr ? load_words(p.weight_zeros + column) : Words{};
  const Vec scales = is_scaled ? (Vec)load_words(p.scales + column) : Vec{};
  const Vec bias = is_scaled ? (Vec)load_words(p.bias + column) : Vec{};
  const Vec low = splat(p.low);
  const Vec high = splat(p.high);
  for (int64_t r = 0, at = row * stride + column; r < rows; ++r, at += stride) {
    Words sum = sums[r] - totals * static_cast<uint32_t>(codings[r].zero);
    if (row_totals != nullptr) sum -= zeros * row_totals[row + r];
    Vec y = (Vec)sum;
    if (is_scaled) {
      y = multiply_add(__builtin_convertvector((SignedWords)sum, Vec) * codings[r].scale, scales,
                       bias);
      if (residual != nullptr)
        y += IsWhole ? (Vec)load_words(residual + at) : load_part(residual + at, count);
      y = at_most(high, at_least(low, y));
    }
    std::memcpy(output + at, &y, count * sizeof(float));
  }
}

inline void finish_tile(const IntegerProduct& p, int64_t row, int64_t rows, const Words* sums) {
  int64_t column = 0;
  for (; column + kLanes <= p.columns; column += kLanes, sums += kRows)
    finish_columns<true>(p, row, rows, column, sums);
  if (column < p.columns) finish_columns<false>(p, row, rows, column, sums);
}

template <class Dot, int... Index>
void multiply_among(const IntegerProduct& p, std::integer_sequence<int, Index...> /*all*/) {
  static constexpr void (*kTiles[][2])(const IntegerProduct&, int64_t, Fetch&, Words*) = {
      {sum_tile<Dot, 1, Index + 1>, sum_tile<Dot, kRows, Index + 1>}...};
  const int64_t vectors = ceil_div(p.columns, kLanes);
  const int64_t line = vectors * kLanes;
  // Panels are packed in the order of their use, so the tiles fetch the next between them.
  Fetch fetch{reinterpret_cast<const char*>(p.weights + p.runs * p.quads * line),
              ceil_div(line * kQuad, ceil_div(p.rows, kRows) * Dot::kPasses)};
  Words sums[kVectors * kRows];
  for (int64_t row = 0; row < p.rows;) {
    const int64_t left = p.rows - row;
    const int64_t rows = left >= kRows ? kRows : left > kRows / 3 ? left : 1;
    kTiles[vectors - 1][rows > 1 ? 1 : 0](p, row, fetch, sums);
    finish_tile(p, row, rows, sums);
    row += rows;
  }
}

template <class Dot>
void multiply(const IntegerProduct& product) {
  multiply_among<Dot>(product, std::make_integer_sequence<int, kVectors>());
}

enum class Instruction { none, unsigned_dot, signed_dot };

// Evaluated while compiling, so that no special instruction runs at start-up.
constexpr IntegerKernels table(const char* name, void (*kernel)(const IntegerProduct&),
                               Instruction dot = Instruction::none) {
  return {name,
          kLanes,
          kVectors * kLanes,
          kRows,
          dot != Instruction::none,
          dot == Instruction::signed_dot,
          kernel};
}
