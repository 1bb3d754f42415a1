// Adding nodes and constants to a graph, under names that are not taken. Importers build with it,
// and so do the operators that are defined by others.
#pragma once

#include <set>

#include "core/graph.h"

namespace ferry {

class NetworkBuilder {
 public:
  // The name of a value in the graph.
  using Value = std::string;
  using Values = std::vector<Value>;

  // The first opset with Gelu, which the fast path applies as it stores a product.
  static constexpr int64_t kOpset = 20;

  // New nodes take the opset of those that the graph already has, since an export has only one.
  explicit NetworkBuilder(Graph& graph, int64_t opset = kOpset);

  // Keeps a name from being given out, as one that a subgraph reads from outside must be.
  void reserve(const Value& name) { names_.insert(name); }

  // Takes that name, or one like it.
  Value unused_name(const std::string& wanted);

  Value input(const std::string& name, DType type, std::optional<Shape> shape);

  // Later steps and constants are named after this part of the model.
  void begin_part(std::string name) { part_ = std::move(name); }

  // A layer begins a part, and has its name.
  Value layer(const std::string& name, const char* op, Values inputs, Attributes attributes = {});
  Value step(const char* op, Values inputs, Attributes attributes = {});

  // For an operator with several outputs.
  Values step_with_outputs(size_t outputs, const char* op, Values inputs,
                           Attributes attributes = {});

  Value constant(const std::string& name, Tensor tensor);
  Value constant(Tensor tensor) { return constant(part_ + "/constant", std::move(tensor)); }
  Value integers(const Ints& values);
  Value integer(int64_t value);
  Value number(double value, DType type = DType::f32);
  Value numbers(const std::vector<double>& values, DType type = DType::f32);

  Value reshape(const Value& x, const Ints& shape);
  Value transpose(const Value& x, const Ints& order);
  Value concat(Values parts, int64_t axis);
  Value slice(const Value& x, int64_t axis, int64_t first, int64_t end);
  Value cast(const Value& x, DType type);

  // ReduceSum, ReduceMean and their kin.
  Value reduce(const char* op, const Value& x, const Ints& axes = {-1}, bool keeps_axes = true);

  // The sizes of axes [first, end) of `x`, as a list.
  Value sizes_of(const Value& x, int64_t first, int64_t end);

 protected:
  Graph& graph() const { return graph_; }

 private:
  Values append(const std::string& name, size_t outputs, const char* op, Values inputs,
                Attributes attributes);

  Graph& graph_;
  int64_t opset_;
  std::string part_;
  std::set<std::string> names_;
  std::map<std::string, int64_t> repeats_;  // of each name that was wanted again
};

}  // namespace ferry
