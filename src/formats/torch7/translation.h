// Running a Torch7 model on names in place of tensors, which leaves its graph behind.
#pragma once

#include "core/network_builder.h"
#include "formats/torch7/module.h"

namespace ferry::formats::torch7 {

// docs/torch7.md lists this.
constexpr int kMostNesting = 100;

// What one module hands to the next: a tensor, or a table of such. As in Lua, these are shared, so
// a module that works in place changes what other branches hold. The model's input is neither
// until a module uses it.
struct Activity;
using Flow = std::shared_ptr<Activity>;
struct Activity {
  std::string value;
  std::optional<int64_t> rank = std::nullopt;  // with the axis of examples
  std::vector<Flow> items = {};
  std::string input_name = {};  // set for the model's input and the items of its table
  int depth = 0;                // of the tables within it, or for an input, of those around it
};

// Thrown where a batch has no place in the model, which is then translated for single examples.
struct MeantForOneExample {};

class Translation : public NetworkBuilder {
 public:
  // A model that was written for one example at a time counts its dimensions without the batch's.
  Translation(Graph& graph, bool is_for_one) : NetworkBuilder(graph), is_for_one_(is_for_one) {}

  bool is_for_one() const { return is_for_one_; }

  Flow apply(const Module& module, const Flow& x);

  Value value_of(const Flow& x, DType if_input = DType::f32);

  // `count` is how many the module takes, or 0 for as many as there are.
  const std::vector<Flow>& items_of(const Flow& x, size_t count = 0);

  // With the axis of examples. Gives an error that asks for the input's shape if it is not known.
  static int64_t rank_of(const Flow& x);

  // The axis for one of Torch's dimensions, which count from 1, or from the end if negative. An
  // input with one more than `input_dims` dimensions is a batch, which moves them up.
  int64_t axis(const Flow& x, int64_t dimension, std::optional<int64_t> input_dims = {}) const;

  // After this, the first axis may be something other than the examples.
  void note_moved_examples() { has_moved_examples_ = true; }

  // A field's tensor as a weight. Modules that share a tensor share the weight.
  Value weight(const Module& module, std::string_view key, const std::optional<Shape>& shape = {});
  Value bias(const Module& module, int64_t count);  // "" if it has none
  Value scalar(double value) { return number(value, DType::f64); }

  // For a module whose weight is worked out from other fields.
  void replace_weight(const Module& module, Tensor weight) {
    replaced_[&module.object] = std::move(weight);
  }
  Tensor weight_tensor(const Module& module, std::string_view key) const;

 private:
  bool is_for_one_;
  bool has_moved_examples_ = false;
  int depth_ = 0;
  size_t applied_ = 0;
  std::map<const Object*, Tensor> replaced_;
  std::map<std::pair<const Object*, Shape>, Value> weights_;
};

Flow tensor_flow(std::string value, std::optional<int64_t> rank);
Flow table_flow(std::vector<Flow> items);

// Those of a table and the tables within it, in order; or a tensor alone.
std::vector<Flow> tensors_in(const Flow& x);

// The result of a module that keeps its input's shape, and may overwrite it.
Flow result_of(const Module& module, const Flow& x, std::string value);

using Translator = Flow (*)(Translation& net, const Module& module, const Flow& x);

struct TranslatorRow {
  std::string_view classes;  // separated by spaces
  Translator translate;
};
using Translators = std::vector<TranslatorRow>;

// Each has a file of its name.
void add_activations(Translators& table);
void add_containers(Translators& table);
void add_layers(Translators& table);
void add_shapes(Translators& table);
void add_windows(Translators& table);

// By Module::kind().
const std::map<std::string_view, Translator>& all_translators();

}  // namespace ferry::formats::torch7
