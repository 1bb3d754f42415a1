// Walks a graph with the shapes of its inputs, and turns it into a program.
#include <algorithm>
#include <set>
#include <unordered_map>

#include "core/progress.h"
#include "ops/expansion.h"
#include "passes/folding.h"
#include "passes/stopping.h"
#include "passes/storage.h"

namespace ferry::passes {

// A graph that is being walked, or what takes the place of a node in the scope before it.
struct Scope {
  const Graph* graph;
  size_t next_node;
  std::unordered_map<std::string_view, ValueId> ids;
};

struct Continuation {
  std::vector<Scope> scopes;
  ValueId needed;
};

namespace {

class Specializer {
 public:
  Specializer(const Graph& graph, const std::vector<Shape>& input_shapes, Precision precision)
      : scopes_{{&graph, 0, {}}} {
    program_.precision = precision;
    for (size_t i = 0; i < graph.inputs.size(); ++i)
      program_.inputs.push_back(define(
          graph.inputs[i].name, Tensor::placeholder({graph.inputs[i].dtype, input_shapes[i]})));
    define_weights();
  }

  Specializer(const Program& stopped, const std::vector<Tensor>& outputs)
      : scopes_(stopped.rest->scopes) {
    program_.precision = stopped.precision;
    program_.expansions = stopped.expansions;
    for (const Value& value : stopped.values) add_value(value.tensor);
    program_.inputs = stopped.outputs;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (stopped.outputs[i] != stopped.rest->needed) continue;
      // The constant is a new value, so that the input is still there to be filled.
      const ValueId known = add_value(outputs[i]);
      for (Scope& scope : scopes_) {
        for (auto& entry : scope.ids)
          entry.second = entry.second == stopped.outputs[i] ? known : entry.second;
      }
    }
  }

  Program run() {
    while (!program_.rest && (scopes_.size() > 1 || !is_finished(scopes_[0]))) {
      is_finished(scopes_.back()) ? leave()
                                  : visit(scopes_.back().graph->nodes[scopes_.back().next_node]);
      progress::beat();
    }
    for (size_t i = 0; !program_.rest && i < scopes_[0].graph->outputs.size(); ++i)
      program_.outputs.push_back(find(scopes_[0].graph->outputs[i].name));
    keep_what_is_needed();
    return std::move(program_);
  }

 private:
  static bool is_finished(const Scope& scope) {
    return scope.next_node == scope.graph->nodes.size();
  }

  ValueId add_value(Tensor tensor) {
    const DType stored = storage_type(tensor.dtype(), program_.precision);
    program_.values.push_back({std::move(tensor), stored});
    return static_cast<ValueId>(program_.values.size() - 1);
  }

  ValueId define(const std::string& name, Tensor tensor) {
    return scopes_.back().ids[name] = add_value(std::move(tensor));
  }

  void define_weights() {
    for (const auto& [name, weight] : scopes_.back().graph->weights) define(name, weight);
  }

  // Among the scopes below `depth`. kNoValue for a name that is empty or not yet defined.
  ValueId find(const std::string& name, size_t depth = SIZE_MAX) const {
    for (depth = std::min(depth, scopes_.size()); depth-- > 0 && !name.empty();) {
      const auto found = scopes_[depth].ids.find(name);
      if (found != scopes_[depth].ids.end()) return found->second;
    }
    return kNoValue;
  }

  void visit(const Node& node) {
    Operation operation{&node, node.label(), {}, {}};
    for (const std::string& name : node.inputs) operation.inputs.push_back(find(name));
    const ops::Call call = program_.call(operation);
    try {
      in_layer(operation.label, [&] {
        const ops::Kind kind = ops::operator_of(node).kind;
        if (kind == ops::Kind::branches) return enter_branch(call);
        if (kind != ops::Kind::expands) return add(operation, call);
        ops::check_strings(call);
        enter(*program_.expansions.emplace_back(ops::expand(call)));
      });
    } catch (const ops::NeedsData& lack) {
      stop_for(operation.inputs[lack.input]);
    }
  }

  void add(Operation& operation, const ops::Call& call) {
    const ops::Types types = ops::infer(call);
    const std::optional<ops::Outputs> values =
        ops::is_foldable(call) ? fold(call, types) : std::nullopt;
    const bool shares = ops::operator_of(call.node).kind == ops::Kind::views;
    for (size_t i = 0; i < types.size(); ++i) {
      operation.outputs.push_back(
          define(call.node.outputs[i], values ? (*values)[i] : Tensor::placeholder(types[i])));
      if (values && !shares) program_.folded_bytes += (*values)[i].bytes();
    }
    if (!values) program_.operations.push_back(operation);
    program_.history.push_back({operation.node, {}, operation.inputs, operation.outputs});
    ++scopes_.back().next_node;
  }

  void enter_branch(const ops::Call& call) {
    if (call.inputs[0].count() != 1) ops::misfit({"Its condition must be a single value."});
    const char* branch = call.constant(0).to_reals()[0] != 0 ? "then_branch" : "else_branch";
    enter(*call.node.attribute(branch, Attribute::Type::graph).graph);
  }

  void enter(const Graph& inner) {
    scopes_.push_back({&inner, 0, {}});
    define_weights();
  }

  void leave() {
    Scope& outer = scopes_[scopes_.size() - 2];
    const Node& node = outer.graph->nodes[outer.next_node++];
    std::vector<ValueId> results;
    for (const Port& output : scopes_.back().graph->outputs) results.push_back(find(output.name));
    for (size_t i = 0; i < node.outputs.size(); ++i) outer.ids[node.outputs[i]] = results[i];
    scopes_.pop_back();
  }

  void stop_for(ValueId needed) {
    std::set<ValueId> live;
    for (size_t depth = 1; depth <= scopes_.size(); ++depth) {
      const auto keep = [&](const std::string& name) {
        const ValueId id = find(name, depth);
        if (id != kNoValue && !program_.tensor(id).has_data()) live.insert(id);
      };
      const Scope& scope = scopes_[depth - 1];
      for (const Port& output : scope.graph->outputs) keep(output.name);
      for (size_t i = scope.next_node; i < scope.graph->nodes.size(); ++i) {
        for (const std::string& name : scope.graph->nodes[i].inputs) keep(name);
        for (const std::string& name : captured_names(scope.graph->nodes[i])) keep(name);
      }
    }
    program_.outputs.assign(live.begin(), live.end());
    program_.rest = std::make_shared<Continuation>(Continuation{scopes_, needed});
  }

  // An operation may have mattered only for its shape, or only to the branch that was not taken.
  void keep_what_is_needed() {
    std::vector<bool> needed(program_.values.size(), false);
    for (const ValueId id : program_.outputs) needed[id] = program_.values[id].is_output = true;
    std::vector<Operation> kept;
    for (auto operation = program_.operations.rbegin(); operation != program_.operations.rend();
         ++operation) {
      if (std::none_of(operation->outputs.begin(), operation->outputs.end(),
                       [&](ValueId id) { return needed[id]; }))
        continue;
      for (const ValueId id : operation->inputs) {
        if (id != kNoValue) needed[id] = true;
      }
      kept.push_back(std::move(*operation));
    }
    program_.operations.assign(std::make_move_iterator(kept.rbegin()),
                               std::make_move_iterator(kept.rend()));
    for (size_t i = 0; i < program_.operations.size(); ++i) {
      for (const ValueId id : program_.operations[i].inputs) {
        if (id != kNoValue) program_.values[id].readers.push_back(i);
      }
    }
  }

  Program program_;
  std::vector<Scope> scopes_;
};

}  // namespace

Program specialize(const Graph& graph, const std::vector<Shape>& input_shapes,
                   Precision precision) {
  return Specializer(graph, input_shapes, precision).run();
}

std::optional<Program> try_specialize(const Graph& graph, const std::vector<Shape>& shapes) {
  try {
    return specialize(graph, shapes);
  } catch (const Error& error) {
    if (error.kind != ErrorKind::input) throw;
    return std::nullopt;
  }
}

const Node& stopping_node(const Program& stopped) {
  const Scope& scope = stopped.rest->scopes.back();
  return scope.graph->nodes[scope.next_node];
}

Program resume(const Program& stopped, const std::vector<Tensor>& outputs) {
  return Specializer(stopped, outputs).run();
}

}  // namespace ferry::passes
