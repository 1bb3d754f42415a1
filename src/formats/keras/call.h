// One call of a layer: what a translator sees.
#pragma once

#include "core/error.h"
#include "formats/keras/layer.h"
#include "formats/keras/network.h"

namespace ferry::formats::keras {

// As Python passed them. Each tensor among them is a marker, which has its place in `flows`.
struct Arguments {
  Json positional = Json::array();
  Json named = Json::object();
  Flows flows;
  bool is_training = false;  // an outer model was called with `training = True`

  // The first argument is a list of these.
  static Arguments of(Flows flows, bool is_training);

  static Json marker(size_t place);

  // The places of the markers within an argument. A dictionary's are in the order of their keys.
  static std::vector<size_t> places_in(const Json& argument);
};

class Call {
 public:
  Call(Network& network, const Layer& called, Arguments arguments)
      : net(network), layer(called), arguments_(std::move(arguments)) {}

  Network& net;
  const Layer& layer;

  // By any of its names, which spaces separate, or else by its position. An operation of Keras 3
  // has some of its arguments among its settings. Null if it is absent.
  const Json& argument(std::string_view names, size_t position = SIZE_MAX) const;
  const Json& first_argument() const;
  const Json& named(std::string_view name) const { return arguments_.named[name]; }
  Flows tensors_in(const Json& argument) const;

  // The tensors in the first argument; the only one.
  Flows inputs() const;
  Flow input() const;

  // The mask that is passed by name, or else the one that comes with `x`.
  Value mask_of(const Flow& x, std::string_view name = "mask") const;

  // The inputs, each with the mask that is passed for it, if one is.
  Flows masked_inputs() const;

  // A tensor, or a constant of `type` from a number or nested lists. Fractions make it a float.
  Flow operand(const Json& argument, DType type = DType::f32) const;

  // The same for several, or for a list's items. Constants take the type of the first tensor.
  Flows operands(const std::vector<const Json*>& arguments) const;
  Flows operands(const Json& list) const;

  // A list of int64 from a tensor, a number, or a list of both.
  Value integers(const Json& argument) const;

  bool is_training() const;

  double real(std::string_view names, double fallback) const;
  bool flag(std::string_view names, bool fallback = false) const;
  std::string text(std::string_view names, std::string_view fallback) const;

  // A size from the settings, which is at least 1.
  int64_t size(std::string_view setting) const;

  // Axes of `x`, counted from 0 and sorted, from a number or a list. All of them for null.
  Ints axes(const Flow& x, const Json& argument) const;

  // The layer's weight, which must have this shape. An open size stands for any.
  const Tensor& stored(size_t index, const Shape& shape) const;
  Value weight(const char* role, size_t index, const Shape& shape) const;

  // For layers on images, whose class ends in their number of axes, as "Conv2D" does.
  size_t spatial_rank() const;
  bool has_channels_first() const { return text("data_format", "") == "channels_first"; }
  Ints window_sizes(std::string_view setting, const Ints& fallback) const;
  Value image() const;  // the input, with its channels second
  Value channels_second(const Flow& x) const {
    return has_channels_first() ? net.plain(x) : net.planar(x);
  }
  Flow as_image(Value y) const { return {std::move(y), !has_channels_first()}; }

  // For a use of the layer that is valid in Keras, but is not translated.
  [[noreturn]] void lack(Pieces what) const;

 private:
  Arguments arguments_;
};

// A number as a list of one.
Ints list_of(const Json& numbers);

// From a number, or lists of them that nest evenly.
Tensor tensor_of(const Json& numbers, DType type);

}  // namespace ferry::formats::keras
