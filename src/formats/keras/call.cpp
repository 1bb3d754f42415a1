#include "formats/keras/call.h"

#include <algorithm>
#include <cmath>

#include "core/limits.h"
#include "formats/keras/translators.h"
#include "ops/operator.h"

namespace ferry::formats::keras {
namespace {

// No JSON that Python writes has this key.
constexpr std::string_view kMarkerKey = "\xff";

void collect_numbers(const Json& json, const Shape& shape, size_t axis, std::vector<double>& all) {
  if (axis == shape.size())
    return all.push_back(json.type() == Json::Type::boolean ? json.boolean() : json.real());
  if (static_cast<int64_t>(json.items().size()) != shape[axis])
    fail(ErrorKind::format, {"It has a constant whose rows differ in length."});
  for (const Json& item : json.items()) collect_numbers(item, shape, axis + 1, all);
}

}  // namespace

Ints list_of(const Json& numbers) {
  return is_array(numbers) ? numbers.integers() : Ints{numbers.integer()};
}

Tensor tensor_of(const Json& numbers, DType type) {
  Shape shape;
  for (const Json* inner = &numbers; is_array(*inner); inner = &inner->items().front()) {
    shape.push_back(static_cast<int64_t>(inner->items().size()));
    if (shape.back() == 0) break;
  }
  std::vector<double> values;
  collect_numbers(numbers, shape, 0, values);
  const bool are_whole = std::all_of(values.begin(), values.end(),
                                     [](double value) { return value == std::trunc(value); });
  return Tensor::of_reals(is_float(type) || are_whole ? type : DType::f32, shape, values);
}

Arguments Arguments::of(Flows flows, bool is_training) {
  Arguments arguments;
  Json& list = arguments.positional.push(Json::array());
  for (size_t i = 0; i < flows.size(); ++i) list.push(marker(i));
  arguments.flows = std::move(flows);
  arguments.is_training = is_training;
  return arguments;
}

Json Arguments::marker(size_t place) { return Json::object({{std::string(kMarkerKey), place}}); }

std::vector<size_t> Arguments::places_in(const Json& argument) {
  std::vector<const Json*> parts;
  if (is_array(argument)) {
    for (const Json& item : argument.items()) parts.push_back(&item);
  } else if (is_object(argument)) {
    if (!argument[kMarkerKey].is_null())
      return {static_cast<size_t>(argument[kMarkerKey].integer())};
    std::map<std::string_view, const Json*> sorted;
    for (const auto& [key, value] : argument.members()) sorted[key] = &value;
    for (const auto& entry : sorted) parts.push_back(entry.second);
  }
  std::vector<size_t> places;
  for (const Json* part : parts) {
    for (const size_t place : places_in(*part)) places.push_back(place);
  }
  return places;
}

const Json& Call::argument(std::string_view names, size_t position) const {
  for (const std::string_view name : split(names, ' ')) {
    for (const Json* source : {&arguments_.named, layer.config}) {
      if (!(*source)[name].is_null()) return (*source)[name];
    }
  }
  static const Json absent;
  return position < arguments_.positional.items().size() ? arguments_.positional.at(position)
                                                         : absent;
}

const Json& Call::first_argument() const { return argument(kFirstArguments, 0); }

Flows Call::tensors_in(const Json& argument) const {
  Flows flows;
  for (const size_t place : Arguments::places_in(argument)) {
    if (place >= arguments_.flows.size()) fail(ErrorKind::format, {"An argument is damaged."});
    flows.push_back(arguments_.flows[place]);
  }
  return flows;
}

Flows Call::inputs() const {
  Flows flows = tensors_in(first_argument());
  if (flows.empty()) fail(ErrorKind::format, {"It is called with no input."});
  return flows;
}

Flow Call::input() const {
  const Flows flows = inputs();
  if (flows.size() > 1) lack({"several inputs"});
  return flows[0];
}

Value Call::mask_of(const Flow& x, std::string_view name) const {
  const Json& passed = argument(name);
  const Json& first = is_array(passed) && !passed.items().empty() ? passed.at(0) : passed;
  if (first.is_null()) return x.mask;
  const bool is_constant = tensors_in(passed).empty();
  return net.plain(net.with_type(operand(is_constant ? passed : first), DType::boolean));
}

Flows Call::masked_inputs() const {
  Flows flows = inputs();
  const Json& masks = argument("mask");
  for (size_t i = 0; i < flows.size(); ++i) {
    const bool is_list = is_array(masks) && i < masks.items().size();
    const Flows passed = tensors_in(is_list ? masks.at(i) : masks);
    if (passed.size() == (is_list ? 1 : flows.size()))
      flows[i].mask = net.plain(net.with_type(passed[is_list ? 0 : i], DType::boolean));
  }
  return flows;
}

Flow Call::operand(const Json& argument, DType type) const {
  const Flows flows = tensors_in(argument);
  if (flows.empty()) return net.constant(tensor_of(argument, type));
  if (flows.size() > 1) lack({"a list of tensors"});
  return flows[0];
}

Flows Call::operands(const std::vector<const Json*>& arguments) const {
  std::optional<DType> type;
  for (const Json* one : arguments) {
    if (const Flows flows = tensors_in(*one); !type && !flows.empty()) type = net.type_of(flows[0]);
  }
  if (arguments.empty()) fail(ErrorKind::format, {"It is called with no input."});
  if (!type || type == DType::boolean) type = DType::f32;
  // A narrow integer might not hold the constant.
  if (!is_float(*type)) type = DType::i64;
  Flows flows;
  for (const Json* one : arguments) flows.push_back(operand(*one, *type));
  return flows;
}

Flows Call::operands(const Json& list) const {
  std::vector<const Json*> items;
  for (const Json& item : list.items()) items.push_back(&item);
  return operands(items);
}

Value Call::integers(const Json& argument) const {
  if (tensors_in(argument).empty()) return net.integers(list_of(argument));
  if (!is_array(argument))
    return net.reshape(net.plain(net.with_type(operand(argument), DType::i64)), {-1});
  Values parts;
  for (const Json& item : argument.items()) parts.push_back(integers(item));
  return net.concat(parts, 0);
}

bool Call::is_training() const { return flag("training", arguments_.is_training); }

double Call::real(std::string_view names, double fallback) const {
  const Json& value = argument(names);
  return value.is_null() ? fallback : value.real();
}

bool Call::flag(std::string_view names, bool fallback) const {
  return truth_of(argument(names), fallback);
}

std::string Call::text(std::string_view names, std::string_view fallback) const {
  const Json& value = argument(names);
  return value.is_null() ? std::string(fallback) : value.string();
}

int64_t Call::size(std::string_view setting) const {
  const int64_t value = layer.config->at(setting).integer();
  if (value < 1 || value > limits::kElements)
    fail(ErrorKind::format, {"Its ", setting, " is out of range."});
  return value;
}

Ints Call::axes(const Flow& x, const Json& argument) const {
  if (argument.is_null()) return ops::first_axes(net.rank_of(x));
  const std::vector<bool> listed = ops::axis_mask(list_of(argument), net.rank_of(x));
  Ints result;
  for (size_t axis = 0; axis < listed.size(); ++axis) {
    if (listed[axis]) result.push_back(static_cast<int64_t>(axis));
  }
  return result;
}

const Tensor& Call::stored(size_t index, const Shape& shape) const {
  if (index >= layer.weights.size()) fail_weight_count(layer, index + 1, layer.weights.size());
  const Tensor& tensor = layer.weights[index];
  const auto fits = [](int64_t wanted, int64_t size) {
    return size > 0 && (wanted == kOpenSize || wanted == size);
  };
  if (!std::equal(shape.begin(), shape.end(), tensor.shape().begin(), tensor.shape().end(), fits)) {
    fail(ErrorKind::format, {"Its weight ", index + 1, " has shape ", format_shape(tensor.shape()),
                             ", where its settings imply ", format_shape(shape), "."});
  }
  if (!is_float(tensor.dtype())) lack({"weights of type ", name_of(tensor.dtype())});
  return tensor;
}

Value Call::weight(const char* role, size_t index, const Shape& shape) const {
  return net.weight(role, stored(index, shape));
}

size_t Call::spatial_rank() const {
  const size_t digit = layer.kind.find_first_of("123");
  return digit == std::string::npos ? 2 : layer.kind[digit] - '0';
}

Ints Call::window_sizes(std::string_view setting, const Ints& fallback) const {
  Ints sizes = layer[setting].is_null() ? fallback : list_of(layer[setting]);
  if (sizes.size() == 1) sizes.resize(spatial_rank(), int64_t{sizes[0]});
  const auto is_sane = [](int64_t size) { return size >= 0 && size <= limits::kWindow; };
  if (sizes.size() != spatial_rank() || !std::all_of(sizes.begin(), sizes.end(), is_sane))
    fail(ErrorKind::format, {"Its ", setting, " must be a size of at most ", limits::kWindow,
                             " for each of its axes."});
  return sizes;
}

Value Call::image() const {
  const Flow x = net.floats(input());
  if (net.shape_of(x).size() != spatial_rank() + 2) {
    ops::misfit({"It needs ", spatial_rank() + 2, " axes, but got shape ",
                 format_shape(net.shape_of(x)), "."});
  }
  return channels_second(x);
}

void Call::lack(Pieces what) const { refuse({cat({shown_kind(layer), " with ", cat(what)})}); }

}  // namespace ferry::formats::keras
