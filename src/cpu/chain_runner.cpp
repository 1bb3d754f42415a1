#include "cpu/chain_runner.h"

#include <algorithm>

#include "passes/chain.h"

namespace ferry::cpu {
namespace {

constexpr size_t kMostChainPlaces = passes::kMostChainOperands + passes::kMostChainOperations;
constexpr int64_t kChainScratchFloats = 6144;
constexpr int64_t kLargestChainBlock = 1024;

}  // namespace

struct ChainRunner::Block {
  std::array<char*, kMostChainPlaces> origins;  // where each place has row 0 and column 0
  int64_t row;
  int64_t rows;
  int64_t column;
  int64_t columns;
  alignas(64) std::array<float, kChainScratchFloats> scratch;
};

// Gives each instruction's value a location, and reuses scratch blocks once they have been read.
class ChainRunner::Compiler {
 public:
  Compiler(ChainRunner& runner, const ops::Instructions& instructions)
      : runner_(runner), all_(instructions.all), locations_(all_.size()), last_use_(all_.size()) {
    for (size_t i = 0; i < all_.size(); ++i) {
      last_use_[i] = i;
      for (const int operand : all_[i].operands) {
        if (operand != ops::kNoInstruction) last_use_[operand] = i;
      }
    }
  }

  // `result` is the place that the instruction's value goes to, if any.
  void add(size_t i, std::optional<int> result) {
    const ops::Instruction& instruction = all_[i];
    if (!instruction.computes()) {
      locations_[i] = instruction.kind == ops::Instruction::Kind::input
                          ? read(instruction.input)
                          : Location{Location::Kind::number, 0, instruction.number};
      return;
    }
    Action action{Action::Kind::primitive, {}, {}, instruction.primitive, instruction.activation};
    for (size_t k = 0; k < instruction.operands.size(); ++k) {
      const int operand = instruction.operands[k];
      if (operand == ops::kNoInstruction) continue;
      action.operands[k] = locations_[operand];
      release_after(i, operand);
    }
    const bool is_stored = result && runner_.places_[*result].type == DType::f32;
    action.target = locations_[i] = is_stored ? place(*result) : take_scratch();
    if (instruction.kind == ops::Instruction::Kind::activation) make_activation(action);
    runner_.actions_.push_back(action);
    if (result && !is_stored)
      runner_.actions_.push_back({Action::Kind::narrow, place(*result), {action.target}});
    release_after(i, i);
  }

  int64_t scratch_blocks() const { return static_cast<int64_t>(is_held_.size()); }

 private:
  static Location place(int index) { return {Location::Kind::place, index}; }

  Location take_scratch() {
    const auto index = std::find(is_held_.begin(), is_held_.end(), false) - is_held_.begin();
    if (index == scratch_blocks()) is_held_.push_back(true);
    is_held_[index] = true;
    return {Location::Kind::scratch, static_cast<int>(index)};
  }

  void release_after(size_t now, size_t value) {
    if (last_use_[value] == now && locations_[value].kind == Location::Kind::scratch)
      is_held_[locations_[value].index] = false;
  }

  Location read(int input) {
    const DType type = runner_.places_[input].type;
    if (type == DType::f32) return place(input);
    const Location floats = take_scratch();
    runner_.actions_.push_back({Action::Kind::widen, floats, {place(input)}});
    // Any byte but 0 is true.
    if (type == DType::boolean)
      runner_.actions_.push_back({Action::Kind::primitive, floats, {floats}, Arithmetic::unequal});
    return floats;
  }

  // Its kernel cannot repeat one number, so such an operand is first spread over the target.
  void make_activation(Action& action) {
    const Location x = action.operands[0];
    if (x.kind == Location::Kind::number ||
        (x.kind == Location::Kind::place && runner_.places_[x.index].strides.back() == 0)) {
      runner_.actions_.push_back({Action::Kind::primitive, action.target, {x}});
      action.operands[0] = action.target;
    }
    action.kind = Action::Kind::activation;
  }

  ChainRunner& runner_;
  const std::vector<ops::Instruction>& all_;
  std::vector<Location> locations_;
  std::vector<size_t> last_use_;
  std::vector<bool> is_held_;
};

ChainRunner::ChainRunner(const ops::Instructions& instructions,
                         const std::vector<lowering::View>& inputs,
                         const std::vector<Result>& results, const Order& order, bool keeps_rows)
    : places_(inputs) {
  std::vector<std::optional<int>> result_of(instructions.all.size());
  for (const Result& result : results) {
    result_of[result.instruction] = static_cast<int>(places_.size());
    places_.push_back(result.place);
  }
  merge_axes(order, keeps_rows);
  Compiler compiler(*this, instructions);
  for (size_t i = 0; i < result_of.size(); ++i) compiler.add(i, result_of[i]);
  constexpr int64_t kCacheLine = 16;
  const int64_t share = kChainScratchFloats / std::max<int64_t>(compiler.scratch_blocks(), 1);
  capacity_ = std::min(kLargestChainBlock, share / kCacheLine * kCacheLine);
}

// Drops the axes of size 1, and joins neighbours along which every place is evenly spaced.
void ChainRunner::merge_axes(const Order& order, bool keeps_rows) {
  std::vector<Ints> strides(places_.size());
  for (const size_t axis : order) {
    const int64_t size = places_[0].shape[axis];
    if (size == 1) continue;
    bool joins = !sizes_.empty() && !(keeps_rows && axis == order.back());
    for (size_t p = 0; joins && p < places_.size(); ++p)
      joins = strides[p].back() == places_[p].strides[axis] * size;
    if (!joins) sizes_.push_back(1);
    sizes_.back() *= size;
    for (size_t p = 0; p < places_.size(); ++p) {
      strides[p].resize(sizes_.size());
      strides[p].back() = places_[p].strides[axis];
    }
  }
  const size_t missing = 2 - std::min<size_t>(sizes_.size(), 2);
  sizes_.insert(sizes_.begin(), missing, 1);
  for (size_t p = 0; p < places_.size(); ++p) {
    strides[p].insert(strides[p].begin(), missing, 1);
    places_[p].shape = sizes_;
    places_[p].strides = strides[p];
  }
}

void ChainRunner::run(const Frame& frame, int64_t first, int64_t last, Loose loose) const {
  if (is_empty()) return;
  const int64_t length = sizes_.back();
  while (first < last) {
    const int64_t row = first / length;
    const int64_t column = first - row * length;
    const int64_t columns = std::min(length - column, last - first);
    const int64_t rows = columns == length ? (last - first) / length : 1;
    run_rows(frame, row, rows, column, columns, loose);
    first += rows * columns;
  }
}

void ChainRunner::run_rows(const Frame& frame, int64_t row, int64_t rows, int64_t column,
                           int64_t columns, Loose loose) const {
  if (is_empty()) return;
  const size_t row_axis = sizes_.size() - 2;
  const int64_t width = std::min(columns, capacity_);
  const int64_t height = capacity_ / width;
  Block block;
  // Rows are evenly spaced only until their axis starts again.
  for (int64_t count = 0; rows > 0; row += count, rows -= count) {
    std::array<int64_t, kMostChainPlaces> offsets;
    for (size_t p = 0; p < places_.size(); ++p) offsets[p] = column * places_[p].strides.back();
    int64_t rest = row;
    for (size_t axis = row_axis + 1; axis-- > 0; rest /= sizes_[axis]) {
      const int64_t index = rest % sizes_[axis];
      if (axis == row_axis) count = std::min(rows, sizes_[axis] - index);
      for (size_t p = 0; p < places_.size(); ++p) offsets[p] += index * places_[p].strides[axis];
    }
    for (size_t p = 0; p < places_.size(); ++p) {
      const lowering::View& place = places_[p];
      block.origins[p] = place.buffer == kNoBuffer
                             ? reinterpret_cast<char*>(loose.values + (offsets[p] - loose.offset))
                             : frame.at<char>(place) + offsets[p] * size_of(place.type);
    }
    for (block.row = 0; block.row < count; block.row += height) {
      block.rows = std::min(height, count - block.row);
      for (block.column = 0; block.column < columns; block.column += width) {
        block.columns = std::min(width, columns - block.column);
        for (const Action& action : actions_) perform(frame.kernels, action, block);
      }
    }
  }
}

inline Strip ChainRunner::strip_at(const Location& location, const Block& block) const {
  if (location.kind == Location::Kind::number) return {&location.number, 0, 0};
  if (location.kind == Location::Kind::scratch)
    return {&block.scratch[location.index * capacity_], block.columns, 1};
  const int64_t* strides = &places_[location.index].strides[sizes_.size() - 2];
  return {reinterpret_cast<float*>(block.origins[location.index]) + block.row * strides[0] +
              block.column * strides[1],
          strides[0], strides[1]};
}

void ChainRunner::perform(const Kernels& kernels, const Action& action, const Block& block) const {
  if (action.kind == Action::Kind::widen || action.kind == Action::Kind::narrow)
    return convert(kernels, action, block);
  const Strip target = strip_at(action.target, block);
  Sweep sweep{{}, const_cast<float*>(target.values), target.row_stride, block.rows, block.columns};
  // Rows that follow each other without gaps are one run, which wastes no lanes.
  bool is_one_run = target.row_stride == block.columns;
  for (size_t k = 0; k < action.operands.size(); ++k) {
    const Strip& operand = sweep.operands[k] = strip_at(action.operands[k], block);
    is_one_run = is_one_run && operand.row_stride == operand.step * block.columns;
  }
  if (is_one_run) sweep.length *= std::exchange(sweep.rows, 1);
  if (action.kind == Action::Kind::primitive) return kernels.sweep(action.primitive, sweep);
  const Strip& x = sweep.operands[0];
  for (int64_t row = 0; row < sweep.rows; ++row) {
    kernels.activate(action.activation, x.values + row * x.row_stride,
                     sweep.output + row * sweep.output_stride, sweep.length);
  }
}

// Between a scratch block and a place that holds booleans or integers.
void ChainRunner::convert(const Kernels& kernels, const Action& action, const Block& block) const {
  const bool widens = action.kind == Action::Kind::widen;
  const int index = (widens ? action.operands[0] : action.target).index;
  const DType type = places_[index].type;
  const int64_t* strides = &places_[index].strides[sizes_.size() - 2];
  const int64_t rows = strides[0] == strides[1] * block.columns ? 1 : block.rows;
  const int64_t length = block.rows * block.columns / rows;
  const int64_t distinct = strides[1] == 0 ? 1 : length;
  auto* floats =
      const_cast<float*>(strip_at(widens ? action.target : action.operands[0], block).values);
  constexpr ByteCoding kAsTheyAre{1, 0, false};
  for (int64_t row = block.row; row < block.row + rows; ++row, floats += length) {
    char* stored =
        block.origins[index] + (row * strides[0] + block.column * strides[1]) * size_of(type);
    auto* bytes = reinterpret_cast<uint8_t*>(stored);
    if (type == DType::boolean) {
      widens ? kernels.dequantize(kAsTheyAre, bytes, floats, distinct)
             : kernels.quantize(kAsTheyAre, floats, bytes, distinct);
    } else {
      widens ? convert_elements(type, stored, DType::f32, floats, distinct)
             : convert_elements(DType::f32, floats, type, stored, distinct);
    }
    std::fill(floats + distinct, floats + length, floats[0]);
  }
}

}  // namespace ferry::cpu
