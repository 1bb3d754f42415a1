#include "formats/ferry/model_json.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "core/graph_check.h"
#include "core/strings.h"
#include "formats/ferry/features.h"

namespace ferry::formats {
namespace {

// In the order of Attribute::Type.
constexpr std::string_view kAttributeTags[] = {"int",     "float",  "string", "ints", "floats",
                                               "strings", "tensor", "graph",  "type"};

// A list of numbers, in 32 bits if they all fit.
Tensor narrowest_tensor(const Attribute& list) {
  const Tensor wide =
      list.type == Attribute::Type::integers
          ? Tensor::of_ints(list.integers)
          : Tensor::of_reals(DType::f64, {static_cast<int64_t>(list.reals.size())}, list.reals);
  const Tensor narrow = wide.converted(is_float(wide.dtype()) ? DType::f32 : DType::i32);
  const Tensor again = narrow.converted(wide.dtype());
  return std::memcmp(again.data(), wide.data(), wide.bytes()) == 0 ? narrow : wide;
}

class ModelEncoder {
 public:
  explicit ModelEncoder(NamedTensors& tensors) : tensors_(tensors) {}

  Json named_tensors(const NamedTensors& named, std::string_view prefix) {
    Json keys = Json::object();
    for (const auto& [name, tensor] : named) keys.add(name, store(cat({prefix, name}), tensor));
    return keys;
  }

  Json graph(const Graph& graph) {
    Json json = Json::object();
    json.add("inputs", ports(graph.inputs));
    json.add("outputs", ports(graph.outputs));
    json.add("weights", named_tensors(graph.weights, ""));
    Json& nodes = json.add("nodes", Json::array());
    for (const Node& node : graph.nodes) {
      Json& entry = nodes.push(Json::object({{"name", node.name},
                                             {"op", node.op},
                                             {"opset", node.opset},
                                             {"inputs", node.inputs},
                                             {"outputs", node.outputs}}));
      Json& attributes = entry.add("attributes", Json::object());
      for (const auto& [name, value] : node.attributes) {
        attributes.add(name, Json::object())
            .add(std::string(kAttributeTags[static_cast<int>(value.type)]),
                 attribute(node, value, cat({node.name, "/", name})));
      }
    }
    return json;
  }

 private:
  // Keys are the tensors' own names wherever those are free. Strings stand in place of a key.
  Json store(const std::string& name, const Tensor& tensor) {
    if (tensor.dtype() == DType::string)
      return Json::object({{"shape", tensor.shape()}, {"strings", texts_of(tensor)}});
    std::string key = name;
    while (key == "__metadata__" || !tensors_.emplace(key, tensor).second)
      key = cat({name, "#", ++clashes_});
    return key;
  }

  static Json port(const Port& port) {
    Json json = Json::object({{"name", port.name},
                              {"type", name_of(port.dtype)},
                              {"shape", port.shape ? Json(*port.shape) : Json()}});
    if (port.is_sequence) json.add("sequence", true);
    if (port.is_optional) json.add("optional", true);
    return json;
  }

  static Json ports(const std::vector<Port>& ports) {
    Json list = Json::array();
    for (const Port& one : ports) list.push(port(one));
    return list;
  }

  Json attribute(const Node& node, const Attribute& value, const std::string& key) {
    if (is_long_list(node, value)) return store(key, narrowest_tensor(value));
    switch (value.type) {
      case Attribute::Type::integer: return value.integers[0];
      case Attribute::Type::real: return value.reals[0];
      case Attribute::Type::string: return value.strings[0];
      case Attribute::Type::integers: return value.integers;
      case Attribute::Type::reals: return value.reals;
      case Attribute::Type::strings: return value.strings;
      case Attribute::Type::tensor: return store(key, value.tensor);
      case Attribute::Type::port: return port(*value.port);
      case Attribute::Type::graph: break;
    }
    return graph(*value.graph);
  }

  NamedTensors& tensors_;
  int64_t clashes_ = 0;
};

class ModelDecoder {
 public:
  explicit ModelDecoder(const NamedTensors& tensors) : tensors_(tensors) {}

  NamedTensors named_tensors(const Json& keys) const {
    NamedTensors named;
    if (keys.is_null()) return named;
    for (const auto& [name, key] : keys.members()) named.emplace(name, tensor(key));
    return named;
  }

  Graph graph(const Json& json, int depth) const {
    check_nesting(depth);
    Graph graph{
        ports(json.at("inputs")), ports(json.at("outputs")), named_tensors(json.at("weights")), {}};
    check_count(json.at("nodes").items().size(), "nodes");
    for (const Json& entry : json.at("nodes").items()) {
      Node node{entry.at("name").string(),     entry.at("op").string(),
                entry.at("opset").integer(),   entry.at("inputs").strings(),
                entry.at("outputs").strings(), {}};
      for (const auto& [name, value] : entry.at("attributes").members())
        node.attributes.emplace(name, attribute(value, depth));
      graph.nodes.push_back(std::move(node));
    }
    return graph;
  }

 private:
  Tensor tensor(const Json& key) const {
    if (!key.is_string())
      return string_tensor(key.at("shape").integers(), key.at("strings").strings());
    const auto found = tensors_.find(key.string());
    if (found == tensors_.end())
      fail(ErrorKind::format, {"Tensor ", quote(key.string()), " is missing."});
    return found->second;
  }

  static Port port(const Json& json) {
    const std::optional<DType> dtype = dtype_named(json.at("type").string());
    if (!dtype)
      fail(ErrorKind::format, {"The type ", quote(json.at("type").string()), " is unknown."});
    Port port{json.at("name").string(), *dtype, std::nullopt, json["sequence"].is_true(),
              json["optional"].is_true()};
    if (!json["shape"].is_null()) port.shape = json["shape"].integers();
    return port;
  }

  static std::vector<Port> ports(const Json& list) {
    check_count(list.items().size(), "inputs or outputs");
    std::vector<Port> ports;
    for (const Json& entry : list.items()) ports.push_back(port(entry));
    return ports;
  }

  Attribute attribute(const Json& tagged, int depth) const {
    const auto* tag = std::find_if(std::begin(kAttributeTags), std::end(kAttributeTags),
                                   [&](std::string_view name) { return !tagged[name].is_null(); });
    if (tag == std::end(kAttributeTags))
      fail(ErrorKind::format, {"An attribute has an unknown type."});
    const Json& json = tagged[*tag];
    Attribute value;
    value.type = static_cast<Attribute::Type>(tag - kAttributeTags);
    switch (value.type) {
      case Attribute::Type::integer: return Attribute::of_int(json.integer());
      case Attribute::Type::real: return Attribute::of_real(json.real());
      case Attribute::Type::string: return Attribute::of_string(json.string());
      case Attribute::Type::integers:
        value.integers = json.is_string() ? tensor(json).to_ints() : json.integers();
        break;
      case Attribute::Type::reals:
        value.reals = json.is_string() ? tensor(json).to_reals() : json.reals();
        break;
      case Attribute::Type::strings: value.strings = json.strings(); break;
      case Attribute::Type::tensor: value.tensor = tensor(json); break;
      case Attribute::Type::port: value.port = std::make_shared<Port>(port(json)); break;
      case Attribute::Type::graph:
        value.graph = std::make_shared<Graph>(graph(json, depth + 1));
        break;
    }
    return value;
  }

  const NamedTensors& tensors_;
};

}  // namespace

bool is_long_list(const Node& node, const Attribute& attribute) {
  constexpr size_t kLongest = 1024;
  return std::max(attribute.integers.size(), attribute.reals.size()) > kLongest &&
         node.op.find('.') != std::string::npos && !is_in_first_release(node);
}

Json model_to_json(const Model& model, NamedTensors& tensors) {
  ModelEncoder encoder(tensors);
  Json json = Json::object({{"origin", model.origin}, {"annotations", model.annotations}});
  json.add("graph", encoder.graph(model.graph));
  if (!model.example_inputs.empty()) {
    Json& example = json.add("example", Json::object());
    example.add("inputs", encoder.named_tensors(model.example_inputs, "example/input/"));
    example.add("outputs", encoder.named_tensors(model.example_outputs, "example/output/"));
    const auto is_single = [](const auto& entry) { return entry.second.dtype() == DType::f32; };
    if (std::any_of(model.example_outputs.begin(), model.example_outputs.end(), is_single))
      example.add("computed_in", "float32");
  }
  return json;
}

Model model_from_json(const Json& json, const NamedTensors& tensors) {
  const ModelDecoder decoder(tensors);
  Model model{decoder.graph(json.at("graph"), 0), json.at("origin").string(),
              json.at("annotations"), decoder.named_tensors(json["example"]["inputs"]),
              decoder.named_tensors(json["example"]["outputs"])};
  // The format has no field for this, and ONNX is the only source that is strict.
  model.has_strict_types = model.origin == "onnx";
  model.annotations.members();
  sort_and_check(model.graph);
  return model;
}

}  // namespace ferry::formats
