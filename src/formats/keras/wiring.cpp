#include "formats/keras/wiring.h"

#include <algorithm>
#include <set>

#include "formats/keras/translators.h"

namespace ferry::formats::keras {
namespace {

// [layer, call, result], and in Keras 2 then the call's named arguments.
bool is_edge(const Json& json) {
  if (!is_array(json)) return false;
  const std::vector<Json>& items = json.items();
  return (items.size() == 3 || items.size() == 4) && items[0].is_string() &&
         items[1].type() == Json::Type::integer;
}

// TensorFlow 2.0 to 2.3 kept an operation's constant arguments among its settings, by position.
void add_constants(const Layer& layer, Arguments& arguments) {
  const Json tensors = arguments.positional.at(0);
  const Json& constants = layer["constants"];
  const size_t count =
      tensors.items().size() + (constants.is_null() ? 0 : constants.members().size());
  arguments.positional = Json::array();
  for (size_t i = 0, next = 0; i < count; ++i) {
    const Json& constant = constants[cat({i})];
    arguments.positional.push(constant.is_null() ? tensors.at(next++) : constant);
  }
  const Json& attributes = layer["node_def"]["attr"];
  if (attributes.is_null()) return;
  for (const auto& [name, value] : attributes.members()) {
    const bool is_type_or_note = starts_with(name, "T") || starts_with(name, "_");
    if (!is_type_or_note) arguments.named.add(name, value["b"].is_null() ? value : value["b"]);
  }
}

}  // namespace

Wiring::Wiring(const Layer& model, int version) : layers_(model.parts) {
  for (size_t i = 0; i < layers_.size(); ++i) {
    if (!by_name_.emplace(layers_[i].name, i).second)
      fail(ErrorKind::format, {"Two layers are named ", quote(layers_[i].name), "."});
  }
  for (const Layer& layer : layers_) {
    std::vector<Site>& sites = sites_.emplace_back();
    const Json& nodes = (*layer.entry)["inbound_nodes"];
    if (nodes.is_null()) continue;
    for (const Json& node : nodes.items()) sites.push_back(read_site(node, layer));
  }
  inputs_.arguments.positional.push(marked(model.config->at("input_layers"), inputs_));
  outputs_.arguments.positional.push(marked(model.config->at("output_layers"), outputs_));
  count_calls_from_zero(version);
}

Wiring::Site Wiring::read_site(const Json& node, const Layer& layer) const {
  Site site;
  if (is_object(node) && is_array(node["args"]) && is_object(node["kwargs"])) {
    site.arguments.positional = marked(node["args"], site);
    site.arguments.named = marked(node["kwargs"], site);
    return site;
  }
  site.arguments.positional.push(marked(node, site));
  if (layer.kind == "TensorFlowOpLayer") add_constants(layer, site.arguments);
  return site;
}

Json Wiring::marked(const Json& json, Site& site) const {
  if (is_edge(json)) return mark_edge(json, site);
  if (is_array(json)) {
    Json items = Json::array();
    for (const Json& item : json.items()) items.push(marked(item, site));
    return items;
  }
  if (!is_object(json)) return json;
  if (has_text(json["class_name"], "__keras_tensor__"))
    return marked(json.at("config").at("keras_history"), site);
  Json members = Json::object();
  for (const auto& [key, value] : json.members()) members.add(key, marked(value, site));
  return members;
}

Json Wiring::mark_edge(const Json& edge, Site& site) const {
  // Each edge of a call repeats its named arguments.
  if (edge.items().size() == 4 && is_object(edge.at(3)) && site.arguments.named.members().empty())
    site.arguments.named = marked(edge.at(3), site);
  const std::string& name = edge.at(0).string();
  if (name == "_CONSTANT_VALUE") return edge.at(2);
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) fail(ErrorKind::format, {"No layer is named ", quote(name), "."});
  site.edges.push_back({found->second, edge.at(1).integer(), edge.at(2).integer()});
  return Arguments::marker(site.edges.size() - 1);
}

// An inner model may count its own construction as its first call. In Keras 2 that depends on how
// it was built, and shows in nothing reading call 0. Keras 3 does so only in the list of outputs.
void Wiring::count_calls_from_zero(int version) {
  std::vector<Edge*> edges;
  edges.reserve(outputs_.edges.size());
  for (Edge& edge : outputs_.edges) edges.push_back(&edge);
  for (std::vector<Site>& sites : sites_) {
    for (Site& site : sites) {
      for (size_t i = 0; version < 3 && i < site.edges.size(); ++i) edges.push_back(&site.edges[i]);
    }
  }
  std::set<size_t> counting_from_zero;
  for (const Edge* edge : edges) {
    if (edge->call <= 0) counting_from_zero.insert(edge->layer);
  }
  for (Edge* edge : edges) {
    const Layer& layer = layers_[edge->layer];
    const bool may_count_itself = version < 3 ? layer.is_model() : layer.kind == "Functional";
    if (may_count_itself && counting_from_zero.count(edge->layer) == 0) --edge->call;
  }
}

std::vector<Terminal> Wiring::terminals(const Site& site) const {
  const Json& structure = site.arguments.positional.at(0);
  std::map<size_t, std::string> keys;
  if (is_object(structure)) {
    for (const auto& [key, value] : structure.members()) {
      for (const size_t place : Arguments::places_in(value)) keys[place] = key;
    }
  }
  std::vector<Terminal> result;
  for (const size_t place : Arguments::places_in(structure)) {
    if (place >= site.edges.size()) fail(ErrorKind::format, {"Its inputs or outputs are damaged."});
    const Layer& layer = layers_[site.edges[place].layer];
    result.push_back({keys.count(place) > 0 ? keys[place] : layer.name, &layer});
  }
  return result;
}

Flows Wiring::run(Network& net, const Flows& given, bool is_training) const {
  const std::vector<Terminal> starts = inputs();
  if (given.size() != starts.size())
    fail(ErrorKind::format, {"It takes ", starts.size(), " inputs, but gets ", given.size(), "."});
  using Key = std::pair<size_t, int64_t>;  // a layer, and one of its calls
  std::map<Key, Flows> results;
  for (size_t i = 0; i < given.size(); ++i)
    results[{static_cast<size_t>(starts[i].layer - layers_.data()), 0}] = {given[i]};
  const auto arguments_of = [&](const Site& site) {
    Arguments arguments = site.arguments;
    arguments.is_training = is_training;
    for (const Edge& edge : site.edges) {
      const Flows& flows = results.at({edge.layer, edge.call});
      if (static_cast<size_t>(edge.result) >= flows.size())
        fail(ErrorKind::format, {"Layer ", quote(layers_[edge.layer].name), " lacks an output."});
      arguments.flows.push_back(net.as_it_is_now(flows[edge.result]));
    }
    return arguments;
  };
  // Models can be thousands of layers deep, so this keeps its own stack.
  std::vector<Key> pending;
  std::set<Key> begun;
  const auto wait_for = [&](const Site& site) {
    for (auto edge = site.edges.rbegin(); edge != site.edges.rend(); ++edge) {
      const Key key{edge->layer, edge->call};
      if (results.count(key) > 0) continue;
      if (begun.count(key) > 0 || static_cast<size_t>(key.second) >= sites_[key.first].size()) {
        fail(ErrorKind::format, {"Layer ", quote(layers_[key.first].name),
                                 " is in a cycle, or is not joined to the model's inputs."});
      }
      pending.push_back(key);
    }
  };
  wait_for(outputs_);
  // Where a call can change what a later one sees, they go in Keras's order, which is the list's.
  for (size_t i = layers_.size(); net.release().attention_takes_masks() && i-- > 0;) {
    if (sites_[i].size() == 1) pending.emplace_back(i, 0);
  }
  while (!pending.empty()) {
    const Key key = pending.back();
    const Site& site = sites_[key.first][key.second];
    if (begun.insert(key).second) {
      wait_for(site);
      continue;
    }
    if (results.count(key) == 0)
      results[key] = translate(net, layers_[key.first], arguments_of(site));
    pending.pop_back();
  }
  const Arguments ends = arguments_of(outputs_);
  Flows flows;
  for (const size_t place : Arguments::places_in(ends.positional)) {
    if (place >= ends.flows.size()) fail(ErrorKind::format, {"Its outputs are damaged."});
    flows.push_back(ends.flows[place]);
  }
  return flows;
}

}  // namespace ferry::formats::keras
