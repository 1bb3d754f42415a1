// Turning an MXNet symbol into ferry's graph, one layer at a time.
#pragma once

#include "core/error.h"
#include "core/graph.h"
#include "formats/mxnet/symbol.h"

namespace ferry::formats::mxnet {

// The graph uses only variables that reach an output, so labels drop out.
Model import_symbol(const Symbol& symbol, const NamedTensors& params);

// A value of the new graph. MXNet stores no shapes, so a rank is known only after a layer that
// fixes it, and translations must work without one.
struct Operand {
  std::string name;
  std::optional<int64_t> rank;
};

class Importer;

// What a translator sees: one MXNet node, and the graph being built.
class Layer {
 public:
  Layer(Importer& importer, const SymbolNode& node)
      : settings(node.settings), importer_(importer), node_(node) {}

  const std::string& name() const { return node_.name; }
  size_t input_count() const { return node_.inputs.size(); }
  Operand input(size_t i) const;

  bool is_variable(size_t i) const;

  // An input that must not be a free variable: if it is a variable, it must be stored.
  Operand parameter(size_t i) const;

  // The stored array that is input `i`, or that has the given name.
  const Tensor& stored(size_t i) const;
  const Tensor& stored(const std::string& name) const;

  Operand constant(const Tensor& value) const;
  Operand scalar(double value) const;

  // Adds an ONNX node. Its rank is taken to be that of its first input.
  Operand emit(const char* op, const std::vector<Operand>& inputs,
               Attributes attributes = {}) const;

  // For a setting that is valid in MXNet but not translated.
  [[noreturn]] void lack(Pieces what) const;

  const Settings& settings;

 private:
  Importer& importer_;
  const SymbolNode& node_;
};

}  // namespace ferry::formats::mxnet
