#include "formats/mxnet/translation.h"

#include <algorithm>
#include <set>

#include "core/graph_check.h"
#include "core/progress.h"
#include "formats/mxnet/translators.h"
#include "ops/operator.h"

namespace ferry::formats::mxnet {

namespace {

// MXNet would fill an unstored one with zeros, and answer wrongly.
bool is_named_as_weight(std::string_view name) {
  const auto endings = split(
      "weight bias gamma beta moving_mean moving_var running_mean running_var parameters", ' ');
  return std::any_of(endings.begin(), endings.end(),
                     [&](std::string_view ending) { return ends_with(name, ending); });
}

}  // namespace

class Translation {
 public:
  Translation(const Symbol& symbol, const NamedTensors& params, bool rounds_up)
      : symbol_(symbol), params_(params), rounds_up_(rounds_up), values_(symbol.nodes.size()) {
    for (const SymbolNode& node : symbol.nodes) {
      if (node.op == "null") names_.insert(node.name);
    }
  }

  Model run() {
    const std::vector<Entry> heads = heads_for_predicting();
    const std::vector<bool> needed = needed_nodes(heads);
    for (current_ = 0; current_ < needed.size(); ++current_) {
      if (needed[current_] && symbol_.nodes[current_].op != "null") translate();
    }
    for (const Entry& head : heads) {
      const std::string& layer = source(head).name;
      const std::string name = claim_name(
          cat({layer, "_output", values_[head.node].size() > 1 ? cat({head.output}) : ""}));
      graph_.nodes.push_back({layer, "Identity", kOpset, {value(head).name}, {name}, {}});
      graph_.outputs.push_back({name, DType::f32, std::nullopt});
    }
    if (!gaps_.empty()) ops::check_support({}, gaps_);
    if (graph_.inputs.empty())
      fail(ErrorKind::format, {"It has no input: every variable has stored values."});
    sort_and_check(graph_);
    return {std::move(graph_), "mxnet", Json::object(), {}, {}};
  }

  Operand value(Entry entry) {
    const SymbolNode& node = symbol_.nodes[entry.node];
    if (node.op != "null") {
      const std::vector<Operand>& outputs = values_[entry.node];
      if (static_cast<size_t>(entry.output) < outputs.size()) return outputs[entry.output];
      if (!outputs.empty()) gaps_.push_back(cat({"further outputs of ", node.op}));
      return {};
    }
    if (is_stored(node.name) || is_named_as_weight(node.name)) {
      const Tensor& weight = stored(node.name);
      if (graph_.weights.count(node.name) == 0)
        graph_.weights[node.name] =
            is_float(weight.dtype()) ? weight : weight.converted(DType::f32);
      return {node.name, weight.rank()};
    }
    if (inputs_.insert(node.name).second)
      graph_.inputs.push_back({node.name, DType::f32, std::nullopt});
    return {node.name, std::nullopt};
  }

  int64_t version() const { return symbol_.version; }
  bool is_ambiguous() const { return is_ambiguous_; }
  bool is_stored(const std::string& name) const { return params_.count(name) > 0; }

  bool rounds_old_pooling_up() {
    is_ambiguous_ = true;
    return rounds_up_;
  }

  const SymbolNode& source(Entry entry) const { return symbol_.nodes[entry.node]; }

  const Tensor& stored(const std::string& name) const {
    const auto found = params_.find(name);
    if (found == params_.end()) {
      fail(ErrorKind::format, {"The weight ", quote(name), " is missing from the .params file."},
           kMismatchRemedy);
    }
    return found->second;
  }

  std::string add_weight(const std::string& name, const Tensor& value) {
    return graph_.weights.emplace(claim_name(name), value).first->first;
  }

  std::vector<std::string> add_node(Node node, size_t outputs) {
    check_count(made_ += outputs, "nodes");
    while (node.outputs.size() < outputs) node.outputs.push_back(claim_name(node.name + "_value"));
    return graph_.nodes.emplace_back(std::move(node)).outputs;
  }

  void add_output(const Operand& output) { further_outputs_.push_back(output); }

  static constexpr int64_t kOpset = 20;

 private:
  // A loss layer's label is not among them.
  static std::vector<Entry> inputs_read_by(const SymbolNode& node) {
    return takes_label(node.op) && !node.inputs.empty() ? std::vector{node.inputs[0]} : node.inputs;
  }

  // Leaves out those that need a label, as a loss does, unless that is all of them.
  std::vector<Entry> heads_for_predicting() const {
    std::vector<bool> needs_label;
    for (const SymbolNode& node : symbol_.nodes) {
      bool needs = node.op == "null" && ends_with(node.name, "label") && !is_stored(node.name);
      for (const Entry& input : inputs_read_by(node)) needs = needs || needs_label[input.node];
      needs_label.push_back(needs);
    }
    std::vector<Entry> heads;
    std::copy_if(symbol_.heads.begin(), symbol_.heads.end(), std::back_inserter(heads),
                 [&](const Entry& head) { return !needs_label[head.node]; });
    return heads.empty() ? symbol_.heads : heads;
  }

  std::vector<bool> needed_nodes(const std::vector<Entry>& heads) const {
    std::vector<bool> needed(symbol_.nodes.size(), false);
    for (const Entry& head : heads) needed[head.node] = true;
    for (size_t i = needed.size(); i-- > 0;) {
      for (const Entry& input : inputs_read_by(symbol_.nodes[i]))
        needed[input.node] = needed[input.node] || needed[i];
    }
    return needed;
  }

  // Carries on past what ferry lacks, so that one error can list it all.
  void translate() {
    const SymbolNode& node = symbol_.nodes[current_];
    const Translator* translator = find_translator(node.op);
    if (translator == nullptr) return gaps_.push_back(node.op);
    further_outputs_.clear();
    try {
      values_[current_] = {in_layer(cat({quote(node.name), " (", node.op, ")"}),
                                    [&] { return (*translator)(Layer(*this, node)); })};
      values_[current_].insert(values_[current_].end(), further_outputs_.begin(),
                               further_outputs_.end());
    } catch (const Error& error) {
      if (error.kind != ErrorKind::unsupported) throw;
      gaps_.push_back(error.message);
    }
    progress::beat();
  }

  // Gluon gives many nodes the same name.
  std::string claim_name(const std::string& wanted) {
    std::string name = wanted;
    while (!names_.insert(name).second) name = cat({wanted, ++uses_[wanted] + 1});
    return name;
  }

  const Symbol& symbol_;
  const NamedTensors& params_;
  bool rounds_up_;
  bool is_ambiguous_ = false;
  size_t current_ = 0;
  size_t made_ = 0;
  std::vector<std::vector<Operand>> values_;  // by node, then by output
  std::vector<Operand> further_outputs_;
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

Operand Layer::input(size_t i) const { return translation_.value(entry_of(node_, i)); }

bool Layer::is_variable(size_t i) const {
  return translation_.source(entry_of(node_, i)).op == "null";
}

Operand Layer::parameter(size_t i) const {
  if (is_variable(i)) stored(i);
  return input(i);
}

const Tensor& Layer::stored(size_t i) const {
  if (!is_variable(i)) lack({"computed parameters"});
  return stored(translation_.source(entry_of(node_, i)).name);
}

const Tensor& Layer::stored(const std::string& name) const { return translation_.stored(name); }

int64_t Layer::version() const { return translation_.version(); }

bool Layer::rounds_old_pooling_up() const { return translation_.rounds_old_pooling_up(); }

int64_t Layer::stored_count(size_t i) const {
  constexpr int kMostSteps = 100'000;
  std::vector<Entry> pending{entry_of(node_, i)};
  int64_t count = 0;
  for (int step = 0; !pending.empty(); ++step) {
    const SymbolNode& node = translation_.source(pending.back());
    pending.pop_back();
    const auto keepers =
        split("null Reshape reshape Concat concat _rnn_param_concat BlockGrad Cast amp_cast", ' ');
    if (step == kMostSteps || std::find(keepers.begin(), keepers.end(), node.op) == keepers.end())
      lack({"computed parameters"});
    if (node.op == "null") count += stored(node.name).count();
    pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
  }
  return count;
}

void Layer::check_outputs(const char* key) const {
  if (!is_variable(1)) return;
  const Shape& shape = stored(1).shape();
  if (!shape.empty() && shape[0] == settings.integer(key, shape[0])) return;
  fail(ErrorKind::format,
       {"Its stored weight has shape ", format_shape(shape), ", which does not match ", key, "."},
       kMismatchRemedy);
}

bool Layer::is_unset_state(size_t i) const {
  const SymbolNode& node = translation_.source(entry_of(node_, i));
  return node.op == "_zeros" || (node.op == "null" && !translation_.is_stored(node.name) &&
                                 node.name.find("state") != std::string::npos);
}

void Layer::add_output(const Operand& output) const { translation_.add_output(output); }

Operand Layer::constant(const Tensor& value) const {
  return {translation_.add_weight(node_.name + "_constant", value), value.rank()};
}

Operand Layer::scalar(double value) const {
  return constant(Tensor::of_reals(DType::f32, {}, {value}));
}

Operand Layer::emit(const char* op, const std::vector<Operand>& inputs,
                    Attributes attributes) const {
  return emit_several(op, inputs, 1, std::move(attributes))[0];
}

std::vector<Operand> Layer::emit_several(const char* op, const std::vector<Operand>& inputs,
                                         size_t outputs, Attributes attributes) const {
  Node node{node_.name, op, Translation::kOpset, {}, {}, std::move(attributes)};
  for (const Operand& input : inputs) node.inputs.push_back(input.name);
  std::vector<Operand> results;
  for (std::string& name : translation_.add_node(std::move(node), outputs))
    results.push_back({std::move(name), inputs.empty() ? std::nullopt : inputs[0].rank});
  return results;
}

void Layer::lack(Pieces what) const {
  fail(ErrorKind::unsupported, {node_.op, " with ", cat(what)});
}

std::vector<Model> import_symbol(const Symbol& symbol, const NamedTensors& params) {
  Translation today(symbol, params, false);
  std::vector<Model> readings{today.run()};
  if (today.is_ambiguous()) readings.push_back(Translation(symbol, params, true).run());
  return readings;
}

}  // namespace ferry::formats::mxnet
