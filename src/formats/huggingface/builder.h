// Adding nodes to a graph, with weights that are taken by name from a checkpoint.
#pragma once

#include <set>

#include "core/graph.h"

namespace ferry::formats::huggingface {

// The name of a value in the graph.
using Value = std::string;

class Builder {
 public:
  // The first opset with Gelu, which the fast path applies as it stores a product.
  static constexpr int64_t kOpset = 20;

  // New nodes take the opset of those that the graph already has, since an export has only one.
  explicit Builder(Graph& graph);

  // Later weights come from `tensors`. `prefix` is put before their names in the graph.
  void use_checkpoint(NamedTensors tensors, std::string prefix = {});

  // The shape of a weight in the checkpoint, or null if there is none of that name.
  const Shape* shape_of(const std::string& name) const;

  Value input(const std::string& name, DType type, Shape shape);

  // Makes `value`, which is the last node's result, the graph's only output.
  void output(const Value& value, const std::string& name, Shape shape);

  // A layer has the name that PyTorch gives it. A step is named after the last layer or part.
  Value layer(const std::string& name, const char* op, std::vector<Value> inputs,
              Attributes attributes = {});
  Value step(const char* op, std::vector<Value> inputs, Attributes attributes = {});
  void begin_part(const std::string& name) { part_ = prefix_ + name; }

  // A weight that is missing or has another shape is an error. This one is made float32.
  Value weight(const std::string& name, const Shape& shape);

  // The weight of a product keeps its type, since kernels pack a copy of it in any case.
  Value product_weight(const std::string& name, const Shape& shape);

  Value integers(const Ints& values);
  Value integer(int64_t value);
  Value number(double value);
  Value numbers(const std::vector<double>& values);

  Value reshape(const Value& x, const Ints& shape);
  Value transpose(const Value& x, const Ints& order);
  Value concat(std::vector<Value> parts, int64_t axis);
  Value slice(const Value& x, int64_t axis, int64_t first, int64_t end);
  Value cast(const Value& x, DType type);

  // ReduceSum, ReduceMean or ReduceMax over the last axis, which keeps a size of 1.
  Value reduce(const char* op, const Value& x);

  // The sizes of axes [first, end) of `x`, as a list.
  Value sizes_of(const Value& x, int64_t first, int64_t end);

 private:
  std::string unused_name(const std::string& wanted);
  Value constant(const std::string& name, Tensor tensor);
  Value append(const std::string& name, const char* op, std::vector<Value> inputs,
               Attributes attributes);
  const Tensor& stored(const std::string& name, const Shape& shape) const;

  Graph& graph_;
  int64_t opset_ = kOpset;
  NamedTensors checkpoint_;
  std::string prefix_;
  std::string part_;
  std::set<std::string> names_;
  std::map<std::string, int64_t> repeats_;  // of each name that was wanted again
};

}  // namespace ferry::formats::huggingface
