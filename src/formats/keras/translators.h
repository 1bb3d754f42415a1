// Keras's layers and operations at inference, each as the nodes that compute the same.
#pragma once

#include "formats/keras/call.h"

namespace ferry::formats::keras {

constexpr std::string_view kResaveRemedy = "Load the model in Keras, and save it again.";

// What layers and operations call their first argument, for a call that names it.
constexpr std::string_view kFirstArguments = "inputs sequences query x x1 xs";

// A layer's own weights: those that training may change, and then those that it never does.
struct WeightCounts {
  size_t learned = 0;
  size_t fixed = 0;

  size_t total() const { return learned + fixed; }
};

struct Translator {
  // The settings and named arguments that it follows, or that do not bear on inference. Spaces
  // separate them, and "*" stands for all. Any other is refused, unless it is off.
  std::string settings;
  std::function<Flows(const Call&)> translate;
  WeightCounts (*counts)(const Layer&) = nullptr;

  // Whether the first input's mask goes on with the first output.
  bool keeps_mask = false;
};

class Translators {
 public:
  // Spaces separate the names. A layer's is its class, and an operation's is in snake case. A name
  // that is taken keeps its first translator.
  void add(std::string_view names, const Translator& translator);

  const Translator* find(const Layer& layer) const;

 private:
  std::map<std::string, Translator> by_name_;
};

void declare_activations(Translators& table);
void declare_arithmetic(Translators& table);
void declare_attention(Translators& table);
void declare_dense(Translators& table);
void declare_encodings(Translators& table);
void declare_images(Translators& table);
void declare_indexing(Translators& table);
void declare_merging(Translators& table);
void declare_models(Translators& table);
void declare_normalizations(Translators& table);
void declare_recurrent(Translators& table);
void declare_reshaping(Translators& table);
void declare_windows(Translators& table);

// Gives each layer its translator, or lists all that ferry lacks in one error. Theano's
// convolutions are not those of the other back ends.
void find_translators(Layer& model, int version, bool is_from_theano);

// Adds one call of a layer to the network.
Flows translate(Network& net, const Layer& layer, Arguments arguments);

WeightCounts weight_counts(const Layer& layer);

// For a layer with `Kernels` weights, and perhaps a bias.
template <size_t Kernels>
WeightCounts with_bias(const Layer& layer) {
  return {Kernels + (layer.flag("use_bias", true) ? 1 : 0)};
}

// Spaces separate the names in the list.
bool is_listed(std::string_view name, std::string_view list);

std::string shown_kind(const Layer& layer);
[[noreturn]] void refuse(const std::vector<std::string>& gaps);
[[noreturn]] void fail_weight_count(const Layer& layer, size_t wanted, size_t found);

// What several families share.

// The name of a function that a setting gives; empty if it gives a layer.
std::string activation_name(const Json& setting);
bool is_activation(std::string_view name);
Flow activate(const Call& call, const Flow& x, std::string_view setting = "activation");

// Gives no weight where the mask, which may be empty, is false. If that is everywhere, the weights
// are equal, or else zero.
Value masked_softmax(Network& net, const Value& scores, const Value& mask, int64_t axis,
                     bool may_be_zero);

// Every step of every example as an example of its own, and back to the steps that `like` has.
Value join_steps(Network& net, const Value& x);
Value part_steps(Network& net, const Value& x, const Value& like);

// The operands in one type, which is a float if any of them is.
Flows promoted(Network& net, Flows operands);

// Whether any of the booleans along some axes is true.
Value any_along(Network& net, const Value& x, const Ints& axes, bool keeps_axes);

// `x` over the root of its sum of squares, or of `least` if that is more.
Value unit_length(Network& net, const Value& x, const Ints& axes, double least);

// Multiplies the last `count` axes of `x` with the first of the kernel. The bias may be empty.
Value project(Network& net, Value x, int64_t count, const char* role, const Tensor& kernel,
              const Value& bias);

// An image with its channels second, convolved as the call's settings say, or else at `same` size.
Value convolve(const Call& call, const Value& x, const Value& kernel, const Value& bias,
               int64_t groups, bool keeps_size = false);

// ONNX's order of a kernel's axes: Keras's last two, exchanged, come first. `channels` has their
// sizes in Keras's order.
Ints kernel_order(int64_t spatial_rank);
Value convolution_kernel(const Call& call, const char* role, size_t index, const Shape& channels);

}  // namespace ferry::formats::keras
