// Layers that call other layers, and the outermost of them, which has the graph's inputs.
#include "formats/keras/models.h"

#include "core/graph_check.h"
#include "formats/keras/translators.h"
#include "formats/keras/wiring.h"
#include "ops/operator.h"

namespace ferry::formats::keras {
namespace {

Flows run_sequence(Network& net, const Layer& model, Flows flows, bool is_training) {
  for (const Layer& layer : model.parts) {
    if (layer.kind != "InputLayer")
      flows = translate(net, layer, Arguments::of(flows, is_training));
  }
  return flows;
}

Flows run_model(Network& net, const Layer& model, const Flows& inputs, bool is_training) {
  if (model.kind != "Functional") return run_sequence(net, model, inputs, is_training);
  return Wiring(model, net.version()).run(net, inputs, is_training);
}

Flows inner_model(const Call& call) {
  const Flows inputs = call.masked_inputs();
  const bool gets_dictionary = inputs.size() > 1 && is_object(call.first_argument());
  if (gets_dictionary && !is_object(call.layer["input_layers"]))
    call.lack({"a dictionary for its list of inputs"});
  return run_model(call.net, call.layer, inputs, call.is_training());
}

Flows time_distributed(const Call& call) {
  Network& net = call.net;
  const Layer& inner = call.layer.parts[0];
  const Flow input = call.input();
  const Value x = net.plain(input);
  const Value mask = call.mask_of(input);
  if (net.rank_of(x) < 2) ops::misfit({"Its input has no steps."});
  Flow steps = join_steps(net, x);
  if (!mask.empty() && net.rank_of(mask) > 2) steps.mask = join_steps(net, mask);
  Flows results;
  for (const Flow& y : translate(net, inner, Arguments::of({steps}, call.is_training()))) {
    Flow& result = results.emplace_back(part_steps(net, net.plain(y), x));
    if (net.version() >= 3) {
      if (!net.release().steps_drop_masks()) result.mask = mask;
    } else if (!y.mask.empty()) {
      result.mask = part_steps(net, y.mask, x);
    } else if (!mask.empty()) {
      result.mask = mask;
      while (net.rank_of(result.mask) > 2) result.mask = any_along(net, result.mask, {-1}, false);
    }
  }
  return results;
}

// With its batch. Null if the layer does not say.
const Json& declared_shape(const Layer& layer) {
  for (const char* setting : {"batch_shape", "batch_input_shape"}) {
    if (!layer[setting].is_null()) return layer[setting];
  }
  return layer["build_input_shape"];
}

Flow add_input(Network& net, const std::string& name, const Layer& layer, const Json& sizes) {
  Shape shape;
  for (const Json& size : sizes.items()) shape.push_back(size.integer_or(kOpenSize));
  // A policy such as "mixed_float16" names no type.
  const DType type = dtype_named(policy_of(layer)).value_or(DType::f32);
  return net.add_input(name, is_float(type) ? DType::f32 : type, shape);
}

// The shape is stated by the first layer, by the first of an inner model, or by the model itself.
Flow add_sequence_input(Network& net, const Layer& model, const std::optional<Shape>& example) {
  if (model.parts.empty()) fail(ErrorKind::format, {"The model has no layers."});
  const Layer& first = model.parts[0];
  const std::string name = first.kind == "InputLayer" ? first.name : first.name + "_input";
  for (const Layer* layer = &first;; layer = layer->parts.data()) {
    if (!declared_shape(*layer).is_null())
      return add_input(net, name, *layer, declared_shape(*layer));
    if (!layer->is_model() || layer->parts.empty()) break;
  }
  for (const Json* sizes :
       {&declared_shape(model), &(*model.entry)["build_config"]["input_shape"]}) {
    if (sizes->is_null()) continue;
    // This is the shape of the data that it first saw, whose batch is of no account.
    Json open = Json::array();
    for (const Json& size : sizes->items()) open.push(open.items().empty() ? Json() : size);
    return add_input(net, name, model, open);
  }
  if (!example) {
    fail(ErrorKind::input, {"The file does not give the shape of the model's input."},
         "Give `input_shape`.");
  }
  Shape shape = *example;
  shape.insert(shape.begin(), kOpenSize);
  return net.add_input(name, DType::f32, shape);
}

void build_into(Network& net, const Layer& model, const std::optional<Shape>& example) {
  if (model.kind != "Functional") {
    for (const Flow& y : run_sequence(net, model, {add_sequence_input(net, model, example)}, false))
      net.add_output(model.parts.back().name, y);
    return;
  }
  const Wiring wiring(model, net.version());
  Flows inputs;
  for (const Terminal& input : wiring.inputs())
    inputs.push_back(add_input(net, input.name, *input.layer, declared_shape(*input.layer)));
  const Flows results = wiring.run(net, inputs, false);
  const std::vector<Terminal> outputs = wiring.outputs();
  for (size_t i = 0; i < outputs.size(); ++i) net.add_output(outputs[i].name, results.at(i));
}

}  // namespace

Value join_steps(Network& net, const Value& x) {
  const Value rest = net.sizes_of(x, 2, net.rank_of(x));
  return net.step("Reshape", {x, net.concat({net.integers({-1}), rest}, 0)});
}

Value part_steps(Network& net, const Value& x, const Value& like) {
  const Value rest = net.sizes_of(x, 1, net.rank_of(x));
  return net.step("Reshape", {x, net.concat({net.sizes_of(like, 0, 2), rest}, 0)});
}

Graph build_graph(const Layer& model, Release release, const std::optional<Shape>& example) {
  if (!model.is_model()) fail(ErrorKind::format, {"It holds a layer, and not a model."});
  // Open sizes may have to halve many times, or to divide in other ways.
  constexpr Network::TrialSizes kTrials[] = {{512, 768}, {2520, 5040}, {32, 64}, {513, 769}};
  std::optional<Error> first_misfit;
  for (const Network::TrialSizes& sizes : kTrials) {
    try {
      Graph graph;
      Network net(graph, release, sizes);
      build_into(net, model, example);
      if (graph.inputs.empty()) fail(ErrorKind::format, {"The model has no inputs."});
      sort_and_check(graph);
      return graph;
    } catch (const Error& error) {
      if (error.kind != ErrorKind::input || error.layer.empty()) throw;
      if (!first_misfit) first_misfit = error;
    }
  }
  // Layers that do not fit each other are the file's fault.
  first_misfit->kind = ErrorKind::format;
  throw Error(*first_misfit);
}

void declare_models(Translators& table) {
  table.add("Functional", {"layers input_layers output_layers", inner_model});
  table.add("Sequential Pipeline", {"layers build_input_shape", inner_model});
  table.add("TimeDistributed", {"layer", time_distributed});
  table.add("InputLayer", {"optional", [](const Call& call) { return call.inputs(); }});
}

}  // namespace ferry::formats::keras
