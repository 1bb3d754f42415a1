// The graph that a Keras model becomes, with what is known of each value's type and shape.
#pragma once

#include <array>
#include <tuple>

#include "core/network_builder.h"
#include "formats/keras/release.h"

namespace ferry::formats::keras {

using Value = NetworkBuilder::Value;
using Values = NetworkBuilder::Values;

// What passes from one layer to the next. Keras has the channels last, and operators on images have
// them second. An image stays that way, *planar*, until a layer needs Keras's order, so that
// nothing comes between a convolution and what can be fused with it.
struct Flow {
  Flow(Value name, bool has_channels_second = false)
      : value(std::move(name)), is_planar(has_channels_second) {}

  Value value;
  bool is_planar;
  Value mask;  // booleans, false at the steps to skip; empty if there is none
};
using Flows = std::vector<Flow>;

class Network : public NetworkBuilder {
 public:
  // Shapes are followed twice, with each of these in place of the inputs' open sizes. A size that
  // comes out the same both times is fixed.
  using TrialSizes = std::array<int64_t, 2>;

  Network(Graph& graph, Release release, TrialSizes trial_sizes)
      : NetworkBuilder(graph), release_(release), trial_sizes_(trial_sizes) {}

  const Release& release() const { return release_; }
  int version() const { return release_.version; }

  TrialSizes trial_sizes() const { return trial_sizes_; }

  Value add_input(const std::string& name, DType type, const Shape& shape);
  void add_output(const std::string& name, const Flow& flow);

  // Builds one call of a layer. The node that gives its first result, in Keras's order of axes,
  // gets the layer's name.
  Flows add_layer(const std::string& name, const std::string& kind,
                  const std::function<Flows()>& build);

  // These give an input error if the shapes so far do not suit the nodes. Axes are in Keras's
  // order.
  Shape shape_of(const Flow& x);
  int64_t rank_of(const Flow& x) { return static_cast<int64_t>(shape_of(x).size()); }
  DType type_of(const Flow& x) { return known(x.value)[0].dtype(); }

  // Counts a negative axis from the end.
  int64_t axis_of(const Flow& x, int64_t axis);

  Value plain(const Flow& x);
  Value planar(const Flow& x);
  Flow with_type(Flow x, DType type);
  Flow floats(const Flow& x) { return is_float(type_of(x)) ? x : with_type(x, DType::f32); }

  // A layer may take the mask off a tensor, so that those which read it later find none.
  void take_mask(const Flow& x) { unmasked_.insert(x.value); }
  Flow as_it_is_now(Flow x) const {
    if (unmasked_.count(x.value) > 0) x.mask.clear();
    return x;
  }

  // An element-wise operator. Its operands are broadcast as they would be in Keras's order.
  Flow apply(const char* op, const Flows& operands, Attributes attributes = {});

  // For an operator with no shape rule. Its outputs have the types and shapes of `likes`.
  Values step_like(const Values& likes, const char* op, Values inputs, Attributes attributes);

  // A layer that is called again finds its weight already there. `make` gives it from `stored`.
  Value weight(const std::string& role, const Tensor& stored,
               const std::function<Tensor()>& make = nullptr);

  Value unsqueeze(const Value& x, const Ints& axes) {
    return step("Unsqueeze", {x, integers(axes)});
  }
  Value squeeze(const Value& x, const Ints& axes) { return step("Squeeze", {x, integers(axes)}); }
  Value swap_axes(const Value& x, int64_t first, int64_t second);
  Value flip(const Value& x, int64_t axis);

  // The integers from 0 up to the size of an axis.
  Value positions(const Value& x, int64_t axis);

  // A value of the shape of `x`, with one number everywhere.
  Value filled_like(const Value& x, double number, DType type);

 private:
  using Trials = std::array<Tensor, 2>;

  const Trials& known(const Value& value);
  void follow(const Node& node);
  Value reordered(const Value& x, bool to_planar);

  Release release_;
  TrialSizes trial_sizes_;
  std::map<Value, Trials> known_;  // with data only if they are small and constant
  size_t followed_ = 0;            // nodes
  std::map<std::pair<Value, bool>, Value> reorderings_;
  std::map<std::tuple<const void*, Shape, std::string>, Value> weights_;
  std::set<Value> unmasked_;
  std::map<std::string, int64_t> calls_;  // by layer
  std::string path_;                      // of the layer that is being built
  int64_t call_count_ = 0;
};

// A copy with its axes in the given order.
Tensor permuted(const Tensor& tensor, const Ints& order);

inline Attributes with_axis(int64_t axis) { return {{"axis", Attribute::of_int(axis)}}; }

}  // namespace ferry::formats::keras
