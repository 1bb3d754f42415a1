// Interprets a chain's instructions on one block of elements after another. A block is small enough
// for the values between the instructions to stay in a core's nearest cache.
#pragma once

#include "cpu/cpu_executable.h"
#include "ops/instructions.h"

namespace ferry::cpu {

// Where the views that have no buffer lie during one call: `values` is what lies at `offset`.
struct Loose {
  float* values = nullptr;
  int64_t offset = 0;
};

class ChainRunner {
 public:
  struct Result {
    int instruction;
    lowering::View place;
  };

  ChainRunner() = default;

  // All views have one shape, whose elements are counted in `order`. Along its innermost axis a
  // result has a stride of 1, and an input 1 or 0. A result may lie where an input does, if no
  // later instruction reads that. With `keeps_rows`, a row is one run of the innermost axis.
  ChainRunner(const ops::Instructions& instructions, const std::vector<lowering::View>& inputs,
              const std::vector<Result>& results, const Order& order, bool keeps_rows = false);

  bool is_empty() const { return actions_.empty(); }

  // About how many operations an element takes.
  int64_t cost() const { return static_cast<int64_t>(actions_.size()); }

  // Elements [first, last).
  void run(const Frame& frame, int64_t first, int64_t last, Loose loose = {}) const;

  // Some columns of some rows.
  void run_rows(const Frame& frame, int64_t row, int64_t rows, int64_t column, int64_t columns,
                Loose loose = {}) const;

 private:
  struct Location {
    enum class Kind { number, scratch, place };

    Kind kind = Kind::number;
    int index = 0;
    float number = 0;
  };

  struct Action {
    enum class Kind { primitive, activation, widen, narrow };

    Kind kind;
    Location target;
    std::array<Location, 3> operands;
    Arithmetic primitive = Arithmetic::copy;
    passes::Activation activation = {};
  };

  struct Block;
  class Compiler;

  void merge_axes(const Order& order, bool keeps_rows);
  void perform(const Kernels& kernels, const Action& action, const Block& block) const;
  void convert(const Kernels& kernels, const Action& action, const Block& block) const;
  Strip strip_at(const Location& location, const Block& block) const;

  Shape sizes_;                         // at least two, of which the last is the length of a row
  std::vector<lowering::View> places_;  // with a stride for each of those
  std::vector<Action> actions_;
  int64_t capacity_ = 0;  // of a block, in elements
};

}  // namespace ferry::cpu
