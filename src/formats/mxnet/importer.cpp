#include "formats/mxnet/importer.h"

#include <algorithm>
#include <set>

#include "core/graph_check.h"
#include "core/progress.h"
#include "formats/mxnet/translators.h"
#include "ops/operator.h"

namespace ferry::formats::mxnet {

class Importer {
 public:
  Importer(const Symbol& symbol, const NamedTensors& params)
      : symbol_(symbol), params_(params), values_(symbol.nodes.size()) {
    for (const SymbolNode& node : symbol.nodes) {
      if (node.op == "null") names_.insert(node.name);
    }
  }

  Graph run() {
    const std::vector<bool> needed = needed_nodes();
    for (size_t i = 0; i < needed.size(); ++i) {
      if (needed[i] && symbol_.nodes[i].op != "null") translate(i);
    }
    for (const Entry& head : symbol_.heads) {
      const std::string name = value(head).name;
      graph_.outputs.push_back({name, DType::f32, std::nullopt});
    }
    if (!gaps_.empty()) ops::check_support({}, gaps_);
    if (graph_.inputs.empty())
      fail(ErrorKind::format, {"It has no input: every variable has stored values."});
    return std::move(graph_);
  }

  Operand value(Entry entry) {
    const SymbolNode& node = symbol_.nodes[entry.node];
    if (node.op != "null") {
      if (entry.output != 0 && find_translator(node.op) != nullptr)
        gaps_.push_back(cat({"further outputs of ", node.op}));
      return values_[entry.node];
    }
    const auto stored = params_.find(node.name);
    if (stored != params_.end()) {
      graph_.weights.insert(*stored);
      return {node.name, stored->second.rank()};
    }
    if (inputs_.insert(node.name).second)
      graph_.inputs.push_back({node.name, DType::f32, std::nullopt});
    return {node.name, std::nullopt};
  }

  const SymbolNode& source(Entry entry) const { return symbol_.nodes[entry.node]; }

  const Tensor& stored(const std::string& name) const {
    const auto found = params_.find(name);
    if (found == params_.end()) {
      fail(ErrorKind::format, {"The weight ", quote(name), " is missing from the .params file."},
           "Check that the symbol and the .params file come from the same model.");
    }
    return found->second;
  }

  std::string add_weight(const std::string& name, const Tensor& value) {
    return graph_.weights.emplace(fresh_name(name), value).first->first;
  }

  std::string add_node(Node node) {
    node.outputs = {fresh_name(node.name + "_output")};
    return graph_.nodes.emplace_back(std::move(node)).outputs[0];
  }

 private:
  // What the heads depend on. A loss layer's label is not among it.
  std::vector<bool> needed_nodes() const {
    std::vector<bool> needed(symbol_.nodes.size(), false);
    for (const Entry& head : symbol_.heads) needed[head.node] = true;
    for (size_t i = needed.size(); i-- > 0;) {
      const SymbolNode& node = symbol_.nodes[i];
      const size_t used =
          takes_label(node.op) ? std::min<size_t>(node.inputs.size(), 1) : node.inputs.size();
      for (size_t j = 0; needed[i] && j < used; ++j) needed[node.inputs[j].node] = true;
    }
    return needed;
  }

  // Carries on past what ferry lacks, so that one error can list it all.
  void translate(size_t index) {
    const SymbolNode& node = symbol_.nodes[index];
    const Translator* translator = find_translator(node.op);
    if (translator == nullptr) return gaps_.push_back(node.op);
    try {
      values_[index] = in_layer(cat({quote(node.name), " (", node.op, ")"}),
                                [&] { return (*translator)(Layer(*this, node)); });
    } catch (const Error& error) {
      if (error.kind != ErrorKind::unsupported) throw;
      gaps_.push_back(error.message);
    }
    progress::beat();
  }

  // Gluon gives many nodes the same name.
  std::string fresh_name(const std::string& wanted) {
    std::string name = wanted;
    while (!names_.insert(name).second) name = cat({wanted, ++uses_[wanted] + 1});
    return name;
  }

  const Symbol& symbol_;
  const NamedTensors& params_;
  std::vector<Operand> values_;
  Graph graph_;
  std::set<std::string> names_;
  std::set<std::string> inputs_;
  std::map<std::string, int64_t> uses_;
  std::vector<std::string> gaps_;
};

namespace {

Entry entry_of(const SymbolNode& node, size_t i) {
  if (i >= node.inputs.size()) fail(ErrorKind::format, {"Input ", i + 1, " is missing."});
  return node.inputs[i];
}

}  // namespace

Operand Layer::input(size_t i) const { return importer_.value(entry_of(node_, i)); }

bool Layer::is_variable(size_t i) const {
  return importer_.source(entry_of(node_, i)).op == "null";
}

Operand Layer::parameter(size_t i) const {
  if (is_variable(i)) stored(i);
  return input(i);
}

const Tensor& Layer::stored(size_t i) const {
  if (!is_variable(i)) lack({"computed parameters"});
  return stored(importer_.source(entry_of(node_, i)).name);
}

const Tensor& Layer::stored(const std::string& name) const { return importer_.stored(name); }

Operand Layer::constant(const Tensor& value) const {
  return {importer_.add_weight(node_.name + "_constant", value), value.rank()};
}

Operand Layer::scalar(double value) const {
  return constant(Tensor::of_reals(DType::f32, {}, {value}));
}

Operand Layer::emit(const char* op, const std::vector<Operand>& inputs,
                    Attributes attributes) const {
  constexpr int64_t kOpset = 20;
  Node node{node_.name, op, kOpset, {}, {}, std::move(attributes)};
  for (const Operand& input : inputs) node.inputs.push_back(input.name);
  return {importer_.add_node(std::move(node)), inputs.empty() ? std::nullopt : inputs[0].rank};
}

void Layer::lack(Pieces what) const {
  fail(ErrorKind::unsupported, {node_.op, " with ", cat(what)});
}

Model import_symbol(const Symbol& symbol, const NamedTensors& params) {
  Model model;
  model.origin = "mxnet";
  model.graph = Importer(symbol, params).run();
  sort_and_check(model.graph);
  return model;
}

}  // namespace ferry::formats::mxnet
