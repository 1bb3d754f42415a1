#include "passes/differentiate.h"

#include "passes/differentiating/backward_pass.h"
#include "passes/differentiating/slabs.h"
#include "passes/rewrite_table.h"
#include "passes/rewriter.h"
#include "passes/specializing/specializer.h"
#include "passes/stopping.h"

namespace ferry::passes {
namespace {

// `result.graph` is the forward pass until finish() adds the backward one.
class Differentiator {
 public:
  Differentiator(Graph graph, const std::vector<Shape>& input_shapes,
                 const std::vector<std::string>& trained)
      : stored_(graph.weights), first_weight_(input_shapes.size()), weights_(trained.size()) {
    result_.graph = std::move(graph);
    result_.input_shapes = input_shapes;
    for (const std::string& name : trained) make_input_of(name);
  }

  // Writing a program out bares the layers in its branches, loops and expansions, and so does
  // writing an operator in another form. Those are then rewritten in their turn.
  Differentiated run() {
    for (bool is_flat = false;; is_flat = true) {
      rewrite();
      const Program program = specialized();
      Graph next;
      Transcript transcript(program, result_.graph.inputs, next);
      const bool is_final = !write_forward_pass(program, transcript) && is_flat;
      if (is_final) finish(program, transcript);
      result_.graph = std::move(next);
      if (is_final) return std::move(result_);
    }
  }

 private:
  void make_input_of(const std::string& name) {
    const auto weight = result_.graph.weights.find(name);
    if (weight == result_.graph.weights.end() || !is_float(weight->second.dtype()))
      fail(ErrorKind::input, {quote(name), " is not a weight of floats, or is listed twice."});
    result_.graph.inputs.push_back({name, weight->second.dtype(), weight->second.shape()});
    result_.input_shapes.push_back(weight->second.shape());
    result_.graph.weights.erase(weight);
  }

  void rewrite() {
    Rewrites rewrites = rewrites_for(RewriteStage::train);
    for (const Rewrite* other : rewrites_for(RewriteStage::simplify)) rewrites.push_back(other);
    for (const auto& [fired, count] : rewrite_graph(result_.graph, rewrites))
      result_.rewrites[fired] += count;
    std::map<std::string, int64_t> readers;
    for_each_node(result_.graph, [&](const Node& node) {
      for (const std::string& name : node.inputs) ++readers[name];
    });
    NetworkBuilder names(result_.graph);
    for (Node& node : result_.graph.nodes) {
      // With more outputs, an earlier round has seen to it.
      if (node.outputs.size() > 1) continue;
      for (const size_t input : ops::operator_of(node).statistics) {
        const std::string& name = node.inputs[input];
        if (readers[name] > 1 || !is_stored(name)) refuse_statistic(node);
        make_input_of(name);
        result_.statistics.push_back(name);
        node.outputs.push_back(names.unused_name(name + "/renewed"));
        result_.graph.outputs.push_back({node.outputs.back(), DType::f32, std::nullopt});
      }
    }
  }

  // Whether that is a weight of the graph that was given, and not one that folding made.
  bool is_stored(const std::string& name) const {
    return stored_.count(name) > 0 && result_.graph.weights.count(name) > 0;
  }

  [[noreturn]] static void refuse_statistic(const Node& node) {
    fail(ErrorKind::unsupported,
         {"The running statistics of layer ", quote(node.shown_name()),
          " are computed or shared, so ferry cannot renew them."},
         "Leave that layer out of those that train.");
  }

  Program specialized() const {
    Program program =
        specializing::Specializer(result_.graph, result_.input_shapes, Precision::float32)
            .run_without_nests();
    if (program.rest) {
      fail(ErrorKind::unsupported,
           {"ferry cannot train through layer ", stopping_node(program).label(),
            stopped_in_loop(program)
                ? cat({", in a loop that the data end, or that is too long. Loops may take ",
                       specializing::kMostNodesUnnested, " steps in all."})
                : ", where a shape or a branch depends on the data."});
    }
    const Tensor& loss = program.tensor(program.outputs.at(0));
    if (loss.count() != 1 || !is_float(loss.dtype()))
      fail(ErrorKind::input, {"The loss must be a single float."});
    return program;
  }

  std::vector<ValueId> weights_in(const Program& program) const {
    const auto first = program.inputs.begin() + static_cast<std::ptrdiff_t>(first_weight_);
    return {first, first + static_cast<std::ptrdiff_t>(weights_)};
  }

  // True if an operator was written in another form.
  bool write_forward_pass(const Program& program, Transcript& transcript) const {
    const std::vector<bool> varies = varying_with(program, weights_in(program));
    SlabCutter slabs(program, transcript);
    bool has_changed = false;
    for (const Operation& operation : program.operations) {
      Node node = transcript.node_for(operation);
      const auto is_replaced = [&] {
        std::optional<Graph> form =
            ops::differentiable_form_of({node, program.call(operation).inputs});
        if (form) transcript.replace_outputs(operation, transcript.splice(std::move(*form)));
        return form || slabs.take_over(operation);
      };
      if (varies[operation.outputs[0]] && in_layer(operation.label, is_replaced)) {
        has_changed = true;
      } else {
        transcript.add(std::move(node));
      }
    }
    transcript.add_program_outputs();
    return has_changed;
  }

  void finish(const Program& program, Transcript& transcript) {
    const std::vector<ValueId> weights = weights_in(program);
    std::vector<std::string> gradients =
        add_backward_pass(program, weights, transcript, result_.rewrites);
    for (size_t i = 0; i < weights.size(); ++i) {
      const TensorType& type = program.tensor(weights[i]).type();
      result_.is_reached.push_back(!gradients[i].empty());
      if (gradients[i].empty())
        gradients[i] = transcript.step("ConstantOfShape", {transcript.integers(type.shape)});
      transcript.add_output(gradients[i], type, result_.statistics.size());
    }
  }

  const NamedTensors stored_;
  const size_t first_weight_;  // among the inputs
  const size_t weights_;
  Differentiated result_;
};

}  // namespace

Differentiated differentiate(Graph graph, const std::vector<Shape>& input_shapes,
                             const std::vector<std::string>& trained) {
  return Differentiator(std::move(graph), input_shapes, trained).run();
}

}  // namespace ferry::passes
