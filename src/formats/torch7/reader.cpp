#include "formats/torch7/reader.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/error.h"
#include "core/graph_check.h"
#include "formats/torch7/translation.h"

namespace ferry::formats::torch7 {
namespace {

bool is_module(const Object& object) {
  return object.kind == Object::Kind::instance && !ends_with(object.text, "Criterion") &&
         (starts_with(object.text, "nn.") || starts_with(object.text, "cudnn.") ||
          !object["modules"].is_nil());
}

// A checkpoint is a table that holds the model, beside settings and an optimiser's state.
const Object& find_network(const Object& root) {
  if (is_module(root)) return root;  // NOLINT: the stream owns every object
  std::set<const Object*> seen{&root};
  std::vector<const Object*> tables{&root};
  std::map<const Object*, std::string> found;
  while (found.empty() && !tables.empty()) {
    for (const Object* table : std::exchange(tables, {})) {
      const std::vector<const Object*>& entries = table->entries();
      for (size_t i = 0; i < entries.size(); i += 2) {
        const Object* value = entries[i + 1];
        if (is_module(*value)) found[value] = entries[i]->text;
        if (value->kind == Object::Kind::table && seen.insert(value).second)
          tables.push_back(value);
      }
    }
  }
  if (found.empty()) {
    fail(ErrorKind::format, {"It is a Torch7 file, but holds only data, and no network."},
         "Weights alone cannot run. Load the file that has the model's modules.");
  }
  std::vector<std::string> names;
  for (const auto& [network, name] : found) {
    if (found.size() == 1 || name == "model") return *network;
    names.push_back(quote(name));
  }
  std::sort(names.begin(), names.end());
  names.resize(std::min<size_t>(names.size(), 8));
  fail(
      ErrorKind::unsupported,
      {"It holds ", found.size(), " networks (", join(names, ", "), "), and not how they connect."},
      "Save the one that you need in a file of its own.");
}

// Each once, and without recursion, since a damaged file may have cycles.
std::vector<Module> all_modules(const Object& network) {
  std::set<const Object*> seen;
  std::vector<Module> all;
  const auto add = [&](const Object& object) {
    if (object.kind == Object::Kind::instance && seen.insert(&object).second)
      all.push_back({object, ""});
  };
  add(network);
  for (size_t next = 0; next < all.size(); ++next) {
    const Object& object = all[next].object;
    for (const Object* child : object["modules"].items()) add(*child);
    for (const Object* node : object["forwardnodes"].items()) add((*node)["data"]["module"]);
  }
  return all;
}

void check_classes(const std::vector<Module>& modules) {
  std::set<std::string> lacking;
  for (const Module& module : modules) {
    if (all_translators().count(module.kind()) == 0) lacking.insert(printable(module.object.text));
  }
  if (lacking.empty()) return;
  fail(ErrorKind::unsupported,
       {"It uses what ferry lacks: ", join({lacking.begin(), lacking.end()}, ", "), "."},
       "A Torch7 file has a module's weights, but not its code. Remove those modules, or replace "
       "them with ones from nn.");
}

// Layers keep their last output, whose rank shows whether they were given a batch.
bool last_ran_on_one_example(const std::vector<Module>& modules) {
  bool has_shown = false;
  for (const Module& module : modules) {
    const Object& output = module.object["output"];
    const size_t rank = output.array ? output.array->shape.size() : 0;
    const size_t of_batch = module.kind() == "Linear"                          ? 2
                            : module.kind() == "TemporalConvolution"           ? 3
                            : starts_with(module.kind(), "SpatialConvolution") ? 4
                                                                               : 0;
    if (of_batch > 0 && rank >= of_batch) return false;
    has_shown = has_shown || (of_batch > 0 && rank > 0);
  }
  return has_shown;
}

Graph translate(const Object& network, bool is_for_one, const std::optional<Shape>& example) {
  Graph graph;
  Translation net(graph, is_for_one);
  const Flow input =
      tensor_flow("", example ? std::optional<int64_t>(example->size() + 1) : std::nullopt);
  input->input_name = "input";
  const std::vector<Flow> results = tensors_in(net.apply({network, ""}, input));
  for (const Flow& result : results) {
    const std::string name =
        results.size() == 1 ? "output" : cat({"output", graph.outputs.size() + 1});
    graph.outputs.push_back(
        {net.layer(name, "Identity", {net.value_of(result)}), DType::f32, std::nullopt});
  }
  // In the order of their table, and not that of their first use.
  std::sort(graph.inputs.begin(), graph.inputs.end(), [](const Port& a, const Port& b) {
    return std::pair(a.name.size(), a.name) < std::pair(b.name.size(), b.name);
  });
  sort_and_check(graph);
  return graph;
}

}  // namespace

Model read_network(const Bytes& bytes, const Source& source) {
  const std::deque<Object> objects = read_objects(bytes);
  const Object& network = find_network(objects.front());
  const std::vector<Module> modules = all_modules(network);
  check_classes(modules);
  Model model;
  model.origin = "torch7";
  try {
    model.graph = translate(network, last_ran_on_one_example(modules), source.example);
  } catch (const MeantForOneExample&) {
    source.log({"It was written for one example at a time, so its dimensions move up by one."});
    model.graph = translate(network, true, source.example);
  }
  return model;
}

}  // namespace ferry::formats::torch7
