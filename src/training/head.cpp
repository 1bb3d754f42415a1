#include "training/head.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/limits.h"
#include "core/network_builder.h"
#include "ops/operator.h"
#include "passes/uses.h"

namespace ferry::training {
namespace {

class HeadBuilder : public NetworkBuilder {
 public:
  HeadBuilder(Graph& graph, const Lineage& lineage, const Tail& tail)
      : NetworkBuilder(graph), lineage_(lineage), tail_(tail) {}

  // Takes the graph's nodes out, and puts them back around a new head. So those that read the shape
  // of its scores read that of the new ones.
  void replace(int64_t width, bool keeps_link) {
    width_ = width;
    graph().nodes.clear();
    for (const Node& old : lineage_.graph().nodes) {
      Node node = old;
      for (std::string& name : node.inputs) name = now(name);
      const auto step = std::find_if(tail_.steps.begin(), tail_.steps.end(),
                                     [&](const TailStep& one) { return one.node == &old; });
      if (&old == tail_.head) {
        renamed_[old.outputs[0]] = remade(node);
      } else if (step == tail_.steps.end()) {
        graph().nodes.push_back(std::move(node));
      } else if (is_kept(*step)) {
        add_resized(std::move(node), *step);
      } else {
        renamed_[old.outputs[0]] = node.inputs[step->input];
      }
    }
    Value scores = now(tail_.end);
    Shape shape = scores_shape();
    size_t axis = tail_.class_axis;
    if (shape.size() != 2 && size_between(shape, 1, shape.size()) == width) {
      scores = step("Flatten", {scores});
      shape = {shape[0], width};
      axis = 1;
    }
    if (keeps_link && tail_.link != nullptr) scores = linked(scores, axis, shape.size());
    finish(scores, lineage_.graph().outputs[0].name, shape, axis);
  }

  void append(int64_t width, const Target& target, bool takes_text) {
    width_ = width;
    begin_part("head");
    Value x = tail_.end;
    Shape shape = lineage_.shape(x);
    const DType type = lineage_.type(x).dtype;
    const bool is_for_whole = element_count(target.shape) == (target.has_indices ? 1 : width);
    if (is_for_whole && shape.size() != 2) {
      if (shape.size() == 3 && takes_text) {
        x = step("Gather", {x, integer(0)}, {{"axis", Attribute::of_int(1)}});
        shape = {shape[0], shape[2]};
      } else if (shape.size() > 3) {
        x = step("GlobalAveragePool", {x});
        shape.resize(2);
      }
      x = step("Flatten", {x});
      shape = {shape[0], size_between(shape, 1, shape.size())};
    }
    const Value scores = dense("head", x, {type, {shape.back(), width}}, shape.size() == 2);
    shape.back() = width;
    finish(scores, "", shape, shape.size() - 1);
  }

 private:
  const Value& now(const Value& name) const {
    const auto found = renamed_.find(name);
    return found == renamed_.end() ? name : found->second;
  }

  Value zeros(const std::string& name, DType type, Shape shape) {
    const Tensor tensor(type, std::move(shape));
    std::memset(tensor.data(), 0, tensor.bytes());
    return constant(name, tensor);
  }

  // `kernel` is inputs by outputs.
  Value dense(const std::string& name, const Value& x, const TensorType& kernel, bool has_rows) {
    const Value bias = zeros(name + ".bias", kernel.dtype, {width_});
    if (has_rows) {
      return layer(name, "Gemm",
                   {x, zeros(name + ".weight", kernel.dtype, {width_, kernel.shape[0]}), bias},
                   {{"transB", Attribute::of_int(1)}});
    }
    const Value weight = zeros(name + ".weight", kernel.dtype, kernel.shape);
    return step("Add", {layer(name, "MatMul", {x, weight}), bias});
  }

  // The layer keeps its name.
  Value remade(const Node& old) {
    const std::string name = old.shown_name();
    const size_t place = graph().nodes.size();
    TensorType kernel = lineage_.type(tail_.head->inputs[1]);
    Value scores;
    if (ops::is_one_of(old, "Gemm MatMul")) {
      kernel.shape = {kernel.shape[old.integer("transB", 0) != 0 ? 1 : 0], width_};
      scores =
          dense(name, old.inputs[0], kernel, lineage_.shape(tail_.head->inputs[0]).size() == 2);
    } else {
      kernel.shape[ops::is_one_of(old, "Conv") ? 0 : 1] = width_;
      scores = layer(name, old.op.c_str(),
                     {old.inputs[0], zeros(name + ".weight", kernel.dtype, kernel.shape),
                      zeros(name + ".bias", kernel.dtype, {width_})},
                     old.attributes);
    }
    graph().nodes[place].name = name;
    return scores;
  }

  // What a single score was squeezed by would not suit several.
  bool is_kept(const TailStep& step) const {
    const bool lost_axis =
        tail_.class_axis >= tail_.scores.size() || tail_.width() != tail_.head_width;
    if (lost_axis && ops::is_one_of(*step.node, "Squeeze Reshape")) return false;
    return step.kind == TailStep::Kind::moves || step.kind == TailStep::Kind::pools;
  }

  // A node that lists the sizes of its output gets the new width among them.
  void add_resized(Node node, const TailStep& step) {
    const size_t sizes = ops::is_one_of(node, "Reshape") ? 1 : 3;
    if (sizes < node.inputs.size() && !node.inputs[sizes].empty() && !node.has("axes")) {
      const auto axis = static_cast<int64_t>(step.class_axis);
      const Value old = node.inputs[sizes];
      node.inputs[sizes] = concat(
          {slice(old, 0, 0, axis), integers({width_}), slice(old, 0, axis + 1, limits::kRank)}, 0);
    }
    renamed_[step.node->outputs[0]] = node.outputs[0] = unused_name(node.outputs[0]);
    graph().nodes.push_back(std::move(node));
  }

  Shape scores_shape() const {
    const auto last = std::find_if(tail_.steps.rbegin(), tail_.steps.rend(),
                                   [&](const TailStep& step) { return is_kept(step); });
    const bool is_plain = last == tail_.steps.rend();
    Shape shape = lineage_.shape((is_plain ? tail_.head : last->node)->outputs[0]);
    const size_t axis = is_plain ? tail_.head_axis : last->class_axis;
    if (axis < shape.size()) shape[axis] = width_;
    return shape;
  }

  // Before opset 13, a softmax could not take an inner axis alone. The scores then stay as they
  // are.
  Value linked(const Value& scores, size_t axis, size_t rank) {
    if (width_ == 1) return step("Sigmoid", {scores});
    if (tail_.link->opset < 13 && axis + 1 < rank) return scores;
    return step(tail_.gives_logarithms ? "LogSoftmax" : "Softmax", {scores},
                {{"axis", Attribute::of_int(static_cast<int64_t>(axis))}});
  }

  // The output gets the `name` of the old one, if that is given.
  void finish(const Value& scores, const std::string& name, Shape shape, size_t class_axis) {
    const Port& old = lineage_.graph().outputs[0];
    const bool has_old_sizes = old.shape && old.shape->size() == shape.size();
    for (size_t i = 0; i < shape.size(); ++i) {
      const bool is_known = has_old_sizes || (i == 0 && old.shape && !old.shape->empty());
      if (i != class_axis) shape[i] = is_known ? (*old.shape)[i] : kOpenSize;
    }
    const std::string& typed = tail_.head != nullptr ? tail_.head->outputs[0] : tail_.end;
    graph().outputs = {{scores, lineage_.type(typed).dtype, std::move(shape)}};
    passes::prune(graph());
    // Nothing that is left reads the scores, and the last node makes them.
    graph().nodes.back().outputs[0] = graph().outputs[0].name =
        name.empty() ? unused_name("scores") : name;
  }

  const Lineage& lineage_;
  const Tail& tail_;
  int64_t width_ = 0;
  std::unordered_map<std::string, std::string> renamed_;
};

// What the target leaves for the axis of classes, beside the scores' other axes.
int64_t width_for(const Tail& tail, const Target& target) {
  if (target.has_indices)
    return tail.head != nullptr && tail.is_binary(target) ? 1 : target.classes;
  if (tail.head == nullptr) return target.shape.empty() ? 1 : target.shape.back();
  const int64_t others =
      size_between(tail.scores, 1, tail.scores.size()) / std::max<int64_t>(tail.head_width, 1);
  return std::max<int64_t>(element_count(target.shape) / std::max<int64_t>(others, 1), 1);
}

}  // namespace

Graph with_new_head(const Lineage& lineage, const Tail& tail, const Target& target, bool keeps_link,
                    bool takes_text) {
  Graph graph = lineage.graph();
  HeadBuilder builder(graph, lineage, tail);
  const int64_t width = width_for(tail, target);
  if (tail.head != nullptr) {
    builder.replace(width, keeps_link);
  } else {
    builder.append(width, target, takes_text);
  }
  return graph;
}

}  // namespace ferry::training
