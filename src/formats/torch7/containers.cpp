// Modules that hold others, and those that take or give tables.
#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "formats/torch7/translation.h"

namespace ferry::formats::torch7 {
namespace {

using Flows = std::vector<Flow>;
using Values = NetworkBuilder::Values;

Flow sequential(Translation& net, const Module& module, const Flow& x) {
  Flow y = x;
  for (const Module& child : module.children()) y = net.apply(child, y);
  return y;
}

// DataParallelTable has a copy for each GPU, and the first is the model.
Module first_child(const Module& module) {
  std::vector<Module> children = module.children();
  return children.empty() ? module.part("module") : std::move(children[0]);
}

Flow wrapper(Translation& net, const Module& module, const Flow& x) {
  return net.apply(first_child(module), x);
}

// The file has the weight's direction and length, and not the weight.
Flow weight_norm(Translation& net, const Module& module, const Flow& x) {
  if (module.integer("outputDim", 1) != 1) module.refuse({"on an inner dimension"});
  const Tensor direction = module.weight("v");
  const std::vector<double> lengths = module.weight("g").to_reals();
  const auto rows = static_cast<int64_t>(lengths.size());
  const int64_t width = direction.reshaped({rows, direction.count() / rows}).shape()[1];
  std::vector<double> values = direction.to_reals();
  for (int64_t row = 0; row < rows; ++row) {
    double squares = 1e-4;
    for (int64_t i = row * width; i < (row + 1) * width; ++i) squares += values[i] * values[i];
    for (int64_t i = row * width; i < (row + 1) * width; ++i)
      values[i] *= lengths[row] / std::sqrt(squares);
  }
  net.replace_weight(first_child(module),
                     Tensor::of_reals(direction.dtype(), {rows, width}, values));
  return wrapper(net, module, x);
}

// Joins the leading axes, so that the module inside gets as many as it takes.
Flow bottle(Translation& net, const Module& module, const Flow& x) {
  const int64_t inner = module.integer("nInputDim", 2);
  const int64_t leading = Translation::rank_of(x) - inner + 1;
  if (leading <= 1) return wrapper(net, module, x);
  if (net.is_for_one()) module.refuse({"in a model for single examples"});
  const std::string whole = net.value_of(x);
  const std::string shape =
      net.concat({net.integers({-1}), net.sizes_of(whole, leading, INT32_MAX)}, 0);
  const Flow y = wrapper(net, module, tensor_flow(net.step("Reshape", {whole, shape}), inner));
  const std::string result = net.value_of(y);
  const std::string back =
      net.concat({net.sizes_of(whole, 0, leading), net.sizes_of(result, 1, INT32_MAX)}, 0);
  return tensor_flow(net.step("Reshape", {result, back}), Translation::rank_of(y) + leading - 1);
}

// What each child gives for its own item of a table, or else for the whole input.
Flows branches(Translation& net, const Module& module, const Flow& x, bool has_own_items) {
  const std::vector<Module> children = module.children();
  const Flows items = has_own_items ? net.items_of(x, children.size()) : Flows(children.size(), x);
  Flows results;
  for (const Module& child : children) results.push_back(net.apply(child, items[results.size()]));
  if (results.empty()) fail(ErrorKind::format, {"It holds no modules."});
  net.begin_part(module.name());
  return results;
}

Flow branch_table(Translation& net, const Module& module, const Flow& x) {
  return table_flow(branches(net, module, x, module.kind() == "ParallelTable"));
}

// A module that takes the model's input as a table shows its length only by its last gradient.
Flows all_items(Translation& net, const Module& module, const Flow& x) {
  return net.items_of(x, x->input_name.empty() ? 0 : module.object["gradInput"].items().size());
}

Flow map_table(Translation& net, const Module& module, const Flow& x) {
  if (!module.flag("shared", true)) return table_flow(branches(net, module, x, true));
  Flows results;
  for (const Flow& item : all_items(net, module, x)) results.push_back(wrapper(net, module, item));
  return table_flow(results);
}

// Zeros go around each part, up to the largest on every axis but the one on which they join.
void centre_in_largest(Translation& net, Values& parts, int64_t axis, int64_t rank) {
  if (axis < 0 || axis >= rank) fail(ErrorKind::format, {"Its dimension is out of range."});
  Values shapes;
  for (const std::string& part : parts) shapes.push_back(net.sizes_of(part, 1, rank));
  const std::string largest = net.step("Max", shapes);
  Ints counted(rank - 1, 1);
  if (axis > 0) counted[axis - 1] = 0;
  const std::string none = net.integers({0});
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::string gap =
        net.step("Mul", {net.step("Sub", {largest, shapes[i]}), net.integers(counted)});
    const std::string before = net.step("Div", {gap, net.integer(2)});
    const std::string after = net.step("Sub", {gap, before});
    parts[i] = net.step("Pad", {parts[i], net.concat({none, before, none, after}, 0)});
  }
}

Flow joined(Translation& net, const Module& module, const Flows& parts,
            std::string_view dimension) {
  const int64_t axis =
      net.axis(parts[0], module.integer(dimension), module.optional_integer("nInputDims"));
  Values values;
  for (const Flow& part : parts) values.push_back(net.value_of(part));
  if (module.kind() == "DepthConcat" && parts[0]->rank != 2)
    centre_in_largest(net, values, axis, Translation::rank_of(parts[0]));
  return tensor_flow(net.concat(values, axis), parts[0]->rank);
}

Flow concat(Translation& net, const Module& module, const Flow& x) {
  return joined(net, module, branches(net, module, x, false), "dimension");
}

Flow join_table(Translation& net, const Module& module, const Flow& x) {
  return joined(net, module, all_items(net, module, x), "dimension");
}

// Running it on an axis of another length is an error, since Squeeze then finds no size of 1.
Flow slices(Translation& net, const Flow& x, int64_t axis, size_t count) {
  Flows items;
  const Attributes settings{{"axis", Attribute::of_int(axis)},
                            {"num_outputs", Attribute::of_int(static_cast<int64_t>(count))}};
  for (const std::string& part :
       net.step_with_outputs(count, "Split", {net.value_of(x)}, settings)) {
    items.push_back(tensor_flow(net.step("Squeeze", {part, net.integers({axis})}),
                                x->rank ? std::optional(*x->rank - 1) : std::nullopt));
  }
  return table_flow(items);
}

Flow split_table(Translation& net, const Module& module, const Flow& x) {
  const size_t count = module.object["output"].items().size();
  if (count == 0) module.refuse({"without its last output, which shows how many parts it gives"});
  return slices(net, x,
                net.axis(x, module.integer("dimension"), module.optional_integer("nInputDims")),
                count);
}

Flow parallel(Translation& net, const Module& module, const Flow& x) {
  const size_t count = std::max<size_t>(module.children().size(), 1);
  const Flow table = slices(net, x, net.axis(x, module.integer("inputDimension")), count);
  return joined(net, module, branches(net, module, table, true), "outputDimension");
}

// Torch pairs the elements in order, whatever the tensors' shapes.
Flow combine(Translation& net, const Module& module, const Flow& x) {
  const std::string op(module.kind().substr(1, 3));
  const Flows items = op == "Sub" || op == "Div"
                          ? Flows(net.items_of(x, 2).begin(), net.items_of(x, 2).begin() + 2)
                          : all_items(net, module, x);
  std::string total = net.value_of(items[0]);
  for (size_t i = 1; i < items.size(); ++i) {
    std::string next = net.value_of(items[i]);
    if (items[i]->rank != items[0]->rank)
      next = net.step("Reshape", {next, net.step("Shape", {total})});
    total = net.layer(module.name(), op.c_str(), {total, next});
  }
  return result_of(module, items[0], total);
}

Flow select_table(Translation& net, const Module& module, const Flow& x) {
  const int64_t index = module.integer("index");
  if (index == 0) fail(ErrorKind::format, {"It selects item 0."});
  const Flows& items = net.items_of(x, std::abs(index));
  return index > 0 ? items[index - 1] : items.end()[index];
}

Flow narrow_table(Translation& net, const Module& module, const Flow& x) {
  const int64_t first = module.integer("offset") - 1;
  const int64_t length = module.integer("length");
  if (first < 0 || length < 1) fail(ErrorKind::format, {"Its range is empty."});
  const auto start = net.items_of(x, first + length).begin() + first;
  return table_flow({start, start + length});
}

Flow flatten_table(Translation& /*net*/, const Module& /*module*/, const Flow& x) {
  if (x->items.empty()) fail(ErrorKind::format, {"It gets no table."});
  return table_flow(tensors_in(x));
}

// An nngraph network lists its nodes in running order. Each one's `mapindex` lists its sources.
Flow graph_module(Translation& net, const Module& module, const Flow& x) {
  const Object* entry = &module.object["innode"]["data"];
  std::map<const Object*, Flow> results;
  for (const Object* node : module.object["forwardnodes"].items()) {
    const Module data{(*node)["data"],
                      cat({module.path, module.path.empty() ? "" : ".", results.size() + 1})};
    Flows sources;
    for (const Object* source : data.object["mapindex"].items()) sources.push_back(results[source]);
    if (&data.object == entry) sources = {x};
    if (sources.empty() || std::count(sources.begin(), sources.end(), nullptr) > 0)
      fail(ErrorKind::format, {"A node of its graph has no input."});
    Flow y = sources.size() == 1 ? sources[0] : table_flow(sources);
    if (const auto index = data.optional_integer("selectindex"); index > 0)
      y = net.items_of(y, *index)[*index - 1];
    if (data.has("module")) y = net.apply({data.part("module").object, data.path}, y);
    results[&data.object] = y;
  }
  Flow y = results[&module.object["outnode"]["data"]];
  if (!y) fail(ErrorKind::format, {"Its graph has no output."});
  return y;
}

}  // namespace

void add_containers(Translators& table) {
  table.insert(table.end(),
               {{"Maxout Sequential SpatialLPPooling", sequential},
                {"DataParallelTable Decorator DontCast GPU Inception NaN Profile Serial", wrapper},
                {"WeightNorm", weight_norm},
                {"Bottle", bottle},
                {"ConcatTable ParallelTable", branch_table},
                {"MapTable", map_table},
                {"Concat DepthConcat", concat},
                {"JoinTable", join_table},
                {"SplitTable", split_table},
                {"Parallel", parallel},
                {"CAddTable CDivTable CMaxTable CMinTable CMulTable CSubTable", combine},
                {"SelectTable", select_table},
                {"NarrowTable", narrow_table},
                {"FlattenTable", flatten_table},
                {"gModule", graph_module}});
}

}  // namespace ferry::formats::torch7
