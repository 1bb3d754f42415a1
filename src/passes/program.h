// A graph specialised to one set of input shapes. Every value has a type, and whatever follows
// from the shapes, such as a Shape chain, is a constant.
#pragma once

#include "ops/operator.h"

namespace ferry::passes {

using ValueId = int;
constexpr ValueId kNoValue = -1;

struct Value {
  Tensor tensor;                     // the declared type; has data if the value is a constant
  DType stored;                      // the type of its elements while the program runs
  std::vector<size_t> readers = {};  // operations in order, once for each use
  bool is_output = false;
};

// The programs that a loop or a branch runs; see passes/nest.h.
struct Nest;

struct Operation {
  const Node* node;
  std::string label;
  std::vector<ValueId> inputs;  // kNoValue where one is left out
  std::vector<ValueId> outputs;
  std::shared_ptr<const Nest> nest = nullptr;
  bool may_fail = true;  // false if it suits any data, and so may run where it is not needed
};

// Where in the graph a program stopped.
struct Continuation;

struct Program {
  Precision precision = Precision::float32;
  std::vector<Value> values;
  std::vector<Operation> operations;
  std::vector<Operation> history;  // also those that were folded or not needed, without labels
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;

  std::vector<std::shared_ptr<const Graph>> expansions;  // which hold some operations' nodes

  int64_t folded_bytes = 0;  // in the constants that were made for these shapes

  // Set if a shape or a branch depends on data. The program then stops there, and its outputs are
  // the values that the rest of the graph needs. See passes/stopping.h.
  std::shared_ptr<const Continuation> rest;

  const Tensor& tensor(ValueId id) const { return values[id].tensor; }
  DType stored_type(ValueId id) const { return values[id].stored; }
  int64_t stored_bytes(ValueId id) const { return tensor(id).count() * size_of(stored_type(id)); }

  // The value as it lies at `data`: row-major, in its stored type.
  Tensor stored_at(ValueId id, const char* data) const {
    return Tensor::view(stored_type(id), tensor(id).shape(), data);
  }

  // A fact about each value, which is worked out once, and not for each of many segments.
  using Marker = std::vector<bool> (*)(const Program&);
  const std::vector<bool>& marks(Marker marker) const;
  mutable std::map<Marker, std::vector<bool>> known_marks;

  ops::Call call(const Operation& operation) const;
  ops::Types output_types(const Operation& operation) const;
};

// The program points into `graph`. Shapes that do not suit it give an input error naming the layer.
Program specialize(const Graph& graph, const std::vector<Shape>& input_shapes,
                   Precision precision = Precision::float32);

// Nothing if the shapes do not suit the graph.
std::optional<Program> try_specialize(const Graph& graph, const std::vector<Shape>& shapes);

// The operations [first, last) of a program, which one back end runs.
struct Segment {
  const Program& program;
  size_t first;
  size_t last;

  // Whether a value that the segment makes is needed after it.
  bool exports(ValueId id) const;
};

}  // namespace ferry::passes
