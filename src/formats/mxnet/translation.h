// Turning an MXNet symbol into ferry's graph, one layer at a time.
#pragma once

#include "core/error.h"
#include "core/graph.h"
#include "formats/mxnet/symbol.h"

namespace ferry::formats::mxnet {

constexpr std::string_view kMismatchRemedy =
    "Check that the symbol and the .params file come from the same model.";

// The graph uses only variables that reach an output, so labels drop out.
//
// Until July 2016, pooling rounded its sizes up, and a symbol does not say when it was written. One
// that may be so old has two readings, with today's first.
std::vector<Model> import_symbol(const Symbol& symbol, const NamedTensors& params);

// A value of the new graph. MXNet stores no shapes, so a rank is known only after a layer that
// fixes it, and translations must work without one.
struct Operand {
  std::string name;
  std::optional<int64_t> rank;
};

class Translation;

// What a translator sees: one MXNet node, and the graph being built.
class Layer {
 public:
  Layer(Translation& translation, const SymbolNode& node)
      : settings(node.settings), translation_(translation), node_(node) {}

  const std::string& name() const { return node_.name; }
  const std::string& op() const { return node_.op; }
  int64_t version() const;
  bool rounds_old_pooling_up() const;  // asking makes the symbol ambiguous

  size_t input_count() const { return node_.inputs.size(); }
  Operand input(size_t i) const;

  bool is_variable(size_t i) const;

  // An input that must not be a free variable: if it is a variable, it must be stored.
  Operand parameter(size_t i) const;

  // The stored array that is input `i`, or that has the given name.
  const Tensor& stored(size_t i) const;
  const Tensor& stored(const std::string& name) const;

  // The elements in input `i`, which stored arrays must have been reshaped and joined to make.
  int64_t stored_count(size_t i) const;

  // The stored weight must have as many rows as this setting says.
  void check_outputs(const char* key) const;

  // A recurrent layer's first state that nothing sets, and so is zero.
  bool is_unset_state(size_t i) const;

  Operand constant(const Tensor& value) const;
  Operand scalar(double value) const;
  Operand whole(int64_t value) const { return constant(Tensor::of_ints({value}).reshaped({})); }
  Operand ints(const Ints& values) const { return constant(Tensor::of_ints(values)); }

  // Adds an ONNX node. Its rank is taken to be that of its first input.
  Operand emit(const char* op, const std::vector<Operand>& inputs,
               Attributes attributes = {}) const;

  std::vector<Operand> emit_several(const char* op, const std::vector<Operand>& inputs,
                                    size_t outputs, Attributes attributes) const;

  // Gives the layer an output after the one that its translator returns.
  void add_output(const Operand& output) const;

  // For a setting that is valid in MXNet but not translated.
  [[noreturn]] void lack(Pieces what) const;

  const Settings& settings;

 private:
  Translation& translation_;
  const SymbolNode& node_;
};

}  // namespace ferry::formats::mxnet
