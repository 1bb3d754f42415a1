// Where each value of a graph comes from, and what type it has.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "core/graph.h"

namespace ferry::training {

using Names = std::unordered_set<std::string>;

// It points into the graph.
class Lineage {
 public:
  // Types are those that the values have for these shapes. Without any, only weights have one.
  explicit Lineage(const Graph& graph, const std::vector<Shape>& input_shapes = {});

  const Graph& graph() const { return graph_; }

  // In running order, with a subgraph's nodes before the node that has it.
  const std::vector<const Node*>& nodes() const { return nodes_; }

  // Null unless a node makes the value, and is one of these operators if any are named.
  const Node* maker(const std::string& value, std::string_view operators = {}) const;

  // The elements of a weight or of a Constant, in any subgraph too. Otherwise null.
  const Tensor* stored(const std::string& value) const;

  // Whether the value changes with the inputs' elements, and not just with their shapes.
  bool has_data(const std::string& value) const { return with_data_.count(value) > 0; }

  // Null in a subgraph, and past a shape that depends on the data.
  const TensorType* find_type(const std::string& value) const;

  // These give an unsupported error in those cases.
  const TensorType& type(const std::string& value) const;
  const Shape& shape(const std::string& value) const { return type(value).shape; }

 private:
  void add(const Graph& graph);
  void add_types(const std::vector<Shape>& input_shapes);

  const Graph& graph_;
  std::vector<const Node*> nodes_;
  std::unordered_map<std::string, const Node*> makers_;
  std::unordered_map<std::string, const Tensor*> stored_;
  std::unordered_map<std::string, TensorType> types_;
  Names with_data_;
};

// A node's inputs, and what its subgraphs read from outside.
std::vector<std::string> operands_of(const Node& node);

// Whether the node reads the elements of any of these values.
bool reads_any(const Node& node, const Names& values);

// Makes the node hand one of its inputs on unchanged.
void bypass(Node& node, size_t input = 0);

}  // namespace ferry::training
