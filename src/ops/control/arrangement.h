// Sequences and optional values exist only while a graph is specialised. Their operators put
// tensors together and apart, so a program, and every back end, sees nothing but tensors.
#pragma once

#include "ops/operator.h"

namespace ferry::ops {

constexpr int64_t kLongestSequence = 100'000;

// The number of a tensor in the program.
using TensorId = int;
using TensorIds = std::vector<TensorId>;
constexpr TensorId kNoTensor = -1;

struct Sequence {
  TensorIds items;
  // Not 0 in a body that is planned once for all iterations: what earlier ones added comes first,
  // and is hidden. The number tells one such start from another.
  int hidden_start = 0;
};

// A tensor, a sequence, or neither: an absent value. An optional that is present is just its value.
struct Datum {
  TensorId tensor = kNoTensor;
  std::shared_ptr<const Sequence> sequence = nullptr;

  bool is_absent() const { return tensor == kNoTensor && !sequence; }
  bool operator==(const Datum& other) const {
    return tensor == other.tensor && sequence == other.sequence;
  }
};
using Data = std::vector<Datum>;

// One plan cannot serve all the iterations of a loop.
struct Irregularity {};

// What a rule may do to the program.
class Arranger {
 public:
  // A node of opset 11.
  struct Step {
    const char* op;
    TensorIds inputs;
    Attributes attributes = {};
    size_t outputs = 1;
    bool may_fail = false;  // on some data
  };

  virtual ~Arranger() = default;

  // It has data if it is a constant.
  virtual Tensor tensor(TensorId id) const = 0;

  // With its data. If those are still to be computed, the rule is left, and called again later.
  virtual Tensor known(TensorId id) = 0;

  virtual TensorId constant(Tensor value) = 0;
  virtual TensorIds apply(Step step) = 0;

  // The graph takes the node's place, and the rule's own result is ignored.
  virtual void replace_by(Graph graph) = 0;

  TensorId integer(int64_t value) { return constant(Tensor::of_ints({value}).reshaped({})); }
  TensorId concatenate(const TensorIds& parts, int64_t axis);
  TensorId slice(TensorId whole, int64_t axis, int64_t first, int64_t end);
  TensorIds split(TensorId whole, int64_t axis, const Ints& sizes);

  // These make an axis, and take one away.
  TensorId stack(TensorIds items, int64_t axis);
  TensorIds unstack(TensorId whole, int64_t axis);
};

void check_length(int64_t items);
Datum sequence_of(TensorIds items, int hidden_start = 0);

// These give an input error for any other kind of datum.
TensorId tensor_in(const Datum& datum);
const Sequence& sequence_in(const Datum& datum);

// All of a sequence.
const TensorIds& items_in(const Datum& datum);

// Declares an operator of Kind::arranges.
Operator arranging(const char* name, int64_t first_opset, Arity arity, const char* attributes,
                   ArrangementRule rule);

}  // namespace ferry::ops
