// The one graph that every importer produces. Operators have ONNX's meaning.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/json.h"
#include "core/tensor.h"

namespace ferry {

struct Graph;

// An input or output of a graph, as declared. A sequence has the type and shape of its items.
struct Port {
  std::string name;
  DType dtype = DType::f32;
  std::optional<Shape> shape;  // nothing if even the rank is open
  bool is_sequence = false;
  bool is_optional = false;

  bool is_plain() const { return !is_sequence && !is_optional; }
};

// Scalars are lists of one; `type` says which list is in use.
struct Attribute {
  enum class Type { integer, real, string, integers, reals, strings, tensor, graph, port };

  static Attribute of_int(int64_t value);
  static Attribute of_ints(Ints values);
  static Attribute of_real(double value);
  static Attribute of_reals(std::vector<double> values);
  static Attribute of_string(std::string value);
  static Attribute of_strings(std::vector<std::string> values);
  static Attribute of_tensor(Tensor value);
  static Attribute of_graph(Graph value);

  Type type = Type::integer;
  Ints integers;
  std::vector<double> reals;
  std::vector<std::string> strings;
  Tensor tensor;
  std::shared_ptr<const Graph> graph;
  std::shared_ptr<const Port> port;  // a type, which needs no name
};

using Attributes = std::map<std::string, Attribute, std::less<>>;

// What an operator has worked out from a node's attributes, so that it does so only once.
struct Digest {
  int64_t bytes = 0;
  int64_t parameters = 0;  // the learned numbers that it holds
};

struct Node {
  std::string name;
  std::string op;  // outside ONNX's default domain, "domain.Name"
  int64_t opset = 0;
  std::vector<std::string> inputs;  // "" for an optional one that is left out
  std::vector<std::string> outputs;
  Attributes attributes;
  mutable std::shared_ptr<const Digest> digest = nullptr;  // see ops/digest.h; copies share it

  // Its name, or else its first output's.
  std::string shown_name() const;

  // How messages name this node: "conv1" (Conv).
  std::string label() const;

  // These give a format error for an attribute of another type.
  bool has(std::string_view key) const;
  int64_t integer(std::string_view key) const;
  int64_t integer(std::string_view key, int64_t fallback) const;
  double real(std::string_view key, double fallback) const;
  std::string string(std::string_view key, std::string_view fallback) const;
  Ints integers(std::string_view key, const Ints& fallback = {}) const;
  std::vector<double> reals(std::string_view key) const;
  std::vector<std::string> strings(std::string_view key,
                                   const std::vector<std::string>& fallback = {}) const;
  const Attribute& attribute(std::string_view key, Attribute::Type type) const;
};

using NamedTensors = std::map<std::string, Tensor>;

struct Graph {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  NamedTensors weights;
  std::vector<Node> nodes;  // each after those that it reads from
};

// Visits the nodes of subgraphs too.
void for_each_node(const Graph& graph, const std::function<void(const Node&)>& visit);

// The values that a node's subgraphs read from outside themselves.
std::vector<std::string> captured_names(const Node& node);

// All that a .ferry file holds.
struct Model {
  Graph graph;
  std::string origin;  // the format first imported from, to tell the user
  Json annotations = Json::object();
  NamedTensors example_inputs;
  NamedTensors example_outputs;

  // Whether the widths of its floats are part of what it declares, and agree wherever they meet.
  // Otherwise they are only how its numbers happened to be kept, and an export may change them.
  bool has_strict_types = false;
};

}  // namespace ferry
