// Between a sequence or an optional value, and the two tensors that stand for it outside a graph.
// passes/plain_ports.h describes them.
#include "core/limits.h"
#include "ops/control/arrangement.h"
#include "ops/control/families.h"

namespace ferry::ops::control {
namespace {

const Port& port_of(const Node& node) {
  return *node.attribute("port", Attribute::Type::port).port;
}

std::vector<Shape> shapes_in_layout(const Ints& layout) {
  std::vector<Shape> shapes;
  for (auto rank = layout.begin() + 1; rank != layout.end(); rank += *rank + 1) {
    if (*rank < 0 || *rank > limits::kRank || *rank >= layout.end() - rank)
      misfit({"Its layout is damaged."});
    shapes.emplace_back(rank + 1, rank + 1 + *rank);
    check_length(static_cast<int64_t>(shapes.size()));
  }
  return shapes;
}

TensorId reshaped_to(TensorId id, const Shape& shape, Arranger& arranger) {
  return arranger.apply({"Reshape", {id, arranger.constant(Tensor::of_ints(shape))}})[0];
}

Data unpack(const Node& node, const Data& inputs, Arranger& arranger) {
  const Ints layout = arranger.known(tensor_in(inputs[1])).to_ints();
  if (layout.empty() || layout[0] == 0) return {Datum{}};
  const std::vector<Shape> shapes = shapes_in_layout(layout);
  Ints counts;
  for (const Shape& shape : shapes) counts.push_back(element_count(shape));
  TensorIds items = arranger.split(tensor_in(inputs[0]), 0, counts);
  for (size_t i = 0; i < items.size(); ++i) {
    items[i] = counts[i] > 0 ? reshaped_to(items[i], shapes[i], arranger)
                             : arranger.constant(Tensor(port_of(node).dtype, shapes[i]));
  }
  if (port_of(node).is_sequence) return {sequence_of(std::move(items))};
  if (items.size() != 1) misfit({"Its layout is damaged."});
  return {{items[0]}};
}

Data pack(const Node& node, const Data& inputs, Arranger& arranger) {
  const Port& port = port_of(node);
  const bool is_present = !port.is_optional || !inputs[0].is_absent();
  TensorIds items;
  if (is_present) items = port.is_sequence ? items_in(inputs[0]) : TensorIds{tensor_in(inputs[0])};
  Ints layout{is_present ? 1 : 0};
  TensorIds runs;
  for (const TensorId id : items) {
    const Tensor item = arranger.tensor(id);
    layout.push_back(item.rank());
    layout.insert(layout.end(), item.shape().begin(), item.shape().end());
    if (item.count() > 0) runs.push_back(reshaped_to(id, {item.count()}, arranger));
  }
  return {
      {runs.empty() ? arranger.constant(Tensor(port.dtype, {0})) : arranger.concatenate(runs, 0)},
      {arranger.constant(Tensor::of_ints(layout))}};
}

}  // namespace

void declare_packing(Table& table) {
  table.push_back(arranging("ferry.Unpack", 1, {2, 2}, "port", unpack));
  table.push_back(arranging("ferry.Pack", 1, {1, 1, 2}, "port", pack));
}

}  // namespace ferry::ops::control
