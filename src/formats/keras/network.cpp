#include "formats/keras/network.h"

#include <algorithm>
#include <limits>

#include "core/progress.h"
#include "core/strided.h"
#include "formats/keras/layer.h"
#include "passes/folding.h"

namespace ferry::formats::keras {

Tensor permuted(const Tensor& tensor, const Ints& order) {
  const Ints strides = row_major_strides(tensor.shape());
  Shape shape;
  Ints steps;
  for (const int64_t axis : order) {
    shape.push_back(tensor.shape()[axis]);
    steps.push_back(strides[axis]);
  }
  Tensor result(tensor.dtype(), shape);
  gather_strided(tensor.converted(tensor.dtype()).data(), steps, result.data(), shape,
                 size_of(tensor.dtype()));
  return result;
}

Value Network::add_input(const std::string& name, DType type, const Shape& shape) {
  Value value = input(name, type, shape);
  for (size_t trial = 0; trial < trial_sizes_.size(); ++trial) {
    Shape sizes = shape;
    if (!sizes.empty() && sizes[0] == kOpenSize) sizes[0] = 2 + static_cast<int64_t>(trial);
    std::replace(sizes.begin(), sizes.end(), kOpenSize, trial_sizes_[trial]);
    known_[value][trial] = Tensor::placeholder({type, sizes});
  }
  return value;
}

void Network::add_output(const std::string& name, const Flow& flow) {
  const Value value = layer(name, "Identity", {plain(flow)});
  graph().nodes.back().name = unused_name(name + "/output");
  graph().outputs.push_back({value, type_of(value), shape_of(value)});
}

Flows Network::add_layer(const std::string& name, const std::string& kind,
                         const std::function<Flows()>& build) {
  if (++call_count_ > kMostLayers)
    fail(ErrorKind::format, {"It is past the limit of ", kMostLayers, " calls of layers."});
  progress::beat();
  // Every node carries its layer's path, so a name of any length would be copied many times.
  constexpr size_t kLongestName = 200;
  std::string path = cat({path_, path_.empty() ? "" : "/", name.substr(0, kLongestName)});
  if (const int64_t call = ++calls_[path]; call > 1) path = cat({path, "#", call});
  const std::string outer = std::exchange(path_, path);
  const size_t first_node = graph().nodes.size();
  begin_part(path);
  Flows results = in_layer(cat({quote(path), " (", printable(kind), ")"}), [&] {
    Flows flows = build();
    if (flows.empty()) fail(ErrorKind::format, {"It has no outputs."});
    begin_part(path);
    Value shown = plain(flows[0]);
    std::vector<Node>& nodes = graph().nodes;
    // An inner layer may have given the node its own name.
    const auto is_maker = [&](const Node& node) {
      return node.outputs[0] == shown && node.name == shown;
    };
    const auto own = nodes.begin() + static_cast<int64_t>(first_node);
    if (const auto maker = std::find_if(own, nodes.end(), is_maker); maker != nodes.end()) {
      maker->name = path;
    } else {
      shown = step("Identity", {shown});
      nodes.back().name = path;
      if (!flows[0].is_planar) flows[0].value = shown;
    }
    known(shown);
    return flows;
  });
  path_ = outer;
  begin_part(outer);
  return results;
}

const Network::Trials& Network::known(const Value& value) {
  while (followed_ < graph().nodes.size()) follow(graph().nodes[followed_++]);
  const auto found = known_.find(value);
  if (found != known_.end()) return found->second;
  const Tensor& constant = graph().weights.at(value);
  return known_[value] = {constant, constant};
}

void Network::follow(const Node& node) {
  // Enough for lists of sizes and axes, which is all that shapes depend on.
  constexpr int64_t kMostFolded = 64;
  for (size_t trial = 0; trial < trial_sizes_.size(); ++trial) {
    ops::Call call{node, {}};
    for (const Value& input : node.inputs) {
      const auto found = known_.find(input);
      call.inputs.push_back(found != known_.end() ? found->second[trial]
                            : input.empty()       ? Tensor()
                                                  : graph().weights.at(input));
    }
    ops::Types types;
    try {
      types = ops::infer(call);
    } catch (const ops::NeedsData&) {
      fail(ErrorKind::unsupported, {"It uses what ferry lacks: a shape that depends on the data."});
    }
    const bool folds = element_count(types[0].shape) <= kMostFolded && ops::is_foldable(call);
    const std::optional<ops::Outputs> values = folds ? passes::fold(call, types) : std::nullopt;
    for (size_t i = 0; i < types.size(); ++i)
      known_[node.outputs[i]][trial] = values ? (*values)[i] : Tensor::placeholder(types[i]);
  }
}

Shape Network::shape_of(const Flow& x) {
  const Trials& trials = known(x.value);
  Shape shape = trials[0].shape();
  if (trials[1].shape().size() != shape.size()) ops::misfit({"Its rank depends on the input."});
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] != trials[1].shape()[i]) shape[i] = kOpenSize;
  }
  if (x.is_planar && shape.size() > 2)
    std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  return shape;
}

int64_t Network::axis_of(const Flow& x, int64_t axis) {
  return static_cast<int64_t>(ops::resolve_axis(axis, rank_of(x)));
}

Value Network::reordered(const Value& x, bool to_planar) {
  Ints order = ops::first_axes(rank_of(x));
  if (order.size() < 3) return x;
  Value& result = reorderings_[{x, to_planar}];
  if (!result.empty()) return result;
  std::rotate(order.begin() + 1, to_planar ? order.end() - 1 : order.begin() + 2, order.end());
  result = transpose(x, order);
  reorderings_[{result, !to_planar}] = x;
  return result;
}

Value Network::plain(const Flow& x) { return x.is_planar ? reordered(x.value, false) : x.value; }
Value Network::planar(const Flow& x) { return x.is_planar ? x.value : reordered(x.value, true); }

Flow Network::with_type(Flow x, DType type) {
  if (type_of(x) != type) x.value = cast(x.value, type);
  return x;
}

Flow Network::apply(const char* op, const Flows& operands, Attributes attributes) {
  int64_t rank = 0;
  for (const Flow& x : operands) rank = std::max(rank, rank_of(x));
  const bool is_planar = std::any_of(operands.begin(), operands.end(), [&](const Flow& x) {
    return x.is_planar && rank_of(x) == rank;
  });
  Values inputs;
  for (const Flow& x : operands) {
    const int64_t own = rank_of(x);
    if (!is_planar || own == 0) {
      inputs.push_back(plain(x));
    } else {
      inputs.push_back(planar(own == rank ? x : unsqueeze(plain(x), ops::first_axes(rank - own))));
    }
  }
  return {step(op, inputs, std::move(attributes)), is_planar};
}

Values Network::step_like(const Values& likes, const char* op, Values inputs,
                          Attributes attributes) {
  std::vector<Trials> types;
  for (const Value& like : likes) types.push_back(known(like));
  Values outputs = step_with_outputs(likes.size(), op, std::move(inputs), std::move(attributes));
  ++followed_;
  for (size_t i = 0; i < outputs.size(); ++i) {
    known_[outputs[i]] = {Tensor::placeholder(types[i][0].type()),
                          Tensor::placeholder(types[i][1].type())};
  }
  return outputs;
}

Value Network::weight(const std::string& role, const Tensor& stored,
                      const std::function<Tensor()>& make) {
  Value& value = weights_[{stored.data(), stored.shape(), role}];
  if (value.empty()) value = constant(cat({path_, "/", role}), make ? make() : stored);
  return value;
}

Value Network::swap_axes(const Value& x, int64_t first, int64_t second) {
  Ints order = ops::first_axes(rank_of(x));
  std::swap(order[axis_of(x, first)], order[axis_of(x, second)]);
  return std::is_sorted(order.begin(), order.end()) ? x : transpose(x, order);
}

Value Network::flip(const Value& x, int64_t axis) {
  return step("Slice", {x, integers({-1}), integers({-std::numeric_limits<int64_t>::max()}),
                        integers({axis}), integers({-1})});
}

Value Network::positions(const Value& x, int64_t axis) {
  const Value size = step("Gather", {step("Shape", {x}), integer(axis)});
  return step("Range", {integer(0), size, integer(1)});
}

Value Network::filled_like(const Value& x, double number, DType type) {
  return step("Expand", {this->number(number, type), step("Shape", {x})});
}

}  // namespace ferry::formats::keras
