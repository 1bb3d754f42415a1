#include "training/tail.h"

#include <algorithm>

#include "ops/operator.h"

namespace ferry::training {
namespace {

using StepKind = TailStep::Kind;

// Axes of size 1 do not change how the elements lie.
Shape without_ones(Shape shape) {
  shape.erase(std::remove(shape.begin(), shape.end(), 1), shape.end());
  return shape;
}

Shape without_axis(Shape shape, size_t axis) {
  shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis));
  return shape;
}

bool is_head(const Lineage& lineage, const Node& node) {
  if (!ops::is_one_of(node, "Gemm MatMul Conv ConvTranspose") || lineage.has_data(node.inputs[1]))
    return false;
  const TensorType* kernel = lineage.find_type(node.inputs[1]);
  return kernel != nullptr && node.integer("group", 1) == 1 && node.integer("transA", 0) == 0 &&
         (kernel->shape.size() == 2 || !ops::is_one_of(node, "MatMul"));
}

size_t softmax_axis(const Node& node, const Shape& shape) {
  return ops::resolve_axis(node.integer("axis", node.opset < 13 ? 1 : -1),
                           static_cast<int64_t>(shape.size()));
}

bool is_link(const Lineage& lineage, const Node& node) {
  if (!ops::is_one_of(node, "Softmax LogSoftmax")) return ops::is_one_of(node, "Sigmoid");
  // Before opset 13, a softmax takes all the later axes together.
  const Shape& shape = lineage.shape(node.inputs[0]);
  const size_t axis = softmax_axis(node, shape);
  return axis > 0 && (node.opset >= 13 || size_between(shape, axis + 1, shape.size()) == 1);
}

// The input that has the probabilities, if the node only presents them in another way.
std::optional<size_t> wrapped_input(const Lineage& lineage, const Node& node) {
  if (ops::is_one_of(node, "Identity Cast ai.onnx.ml.ZipMap")) return 0;
  if (ops::is_one_of(node, "Log") && lineage.maker(node.inputs[0], "Softmax") != nullptr) return 0;
  // nnet cuts its sigmoid off, and scikit-learn puts 1 - p beside p.
  if (ops::is_one_of(node, "Where") && lineage.stored(node.inputs[1]) != nullptr) return 2;
  const Node* rest = ops::is_one_of(node, "Concat") && node.inputs.size() == 2
                         ? lineage.maker(node.inputs[0], "Sub")
                         : nullptr;
  if (rest != nullptr && rest->inputs[1] == node.inputs[1] && !lineage.has_data(rest->inputs[0]))
    return 1;
  return std::nullopt;
}

std::optional<TailStep> step_for(const Lineage& lineage, const Node& node) {
  if (ops::is_one_of(node, "Reshape Flatten Squeeze Unsqueeze Transpose"))
    return TailStep{&node, StepKind::moves};
  if (ops::is_one_of(node,
                     "GlobalAveragePool GlobalMaxPool AveragePool ReduceMean Resize Upsample"))
    return TailStep{&node, StepKind::pools};
  if (is_link(lineage, node)) return TailStep{&node, StepKind::link};
  if (const auto input = wrapped_input(lineage, node))
    return TailStep{&node, StepKind::wraps, *input};
  if (ops::is_one_of(node, "Dropout Relu")) return TailStep{&node, StepKind::adjusts};
  for (size_t side = 0; side < 2 && ops::is_one_of(node, "Add Sub Mul Div"); ++side) {
    if (!lineage.has_data(node.inputs[1 - side])) return TailStep{&node, StepKind::adjusts, side};
  }
  return std::nullopt;
}

// Goes back from the output. Only a link that is final counts as one.
void walk_back(const Lineage& lineage, bool takes_link, Tail& tail) {
  bool is_final = takes_link;
  bool is_pooled = false;
  for (const Node* node = lineage.maker(tail.end); node != nullptr;) {
    if (is_head(lineage, *node)) tail.head = node;
    std::optional<TailStep> step = step_for(lineage, *node);
    if (tail.link != nullptr && !is_pooled && ops::is_one_of(*node, "BatchNormalization"))
      step = TailStep{node, StepKind::adjusts};
    // SqueezeNet rectifies its scores before it pools them. Elsewhere, that marks features.
    if (!step || (ops::is_one_of(*node, "Relu") && !is_pooled)) break;
    if (step->kind == StepKind::link && !is_final) step->kind = StepKind::adjusts;
    if (step->kind == StepKind::link) tail.link = node;
    if (is_final && ops::is_one_of(*node, "Log LogSoftmax")) tail.gives_logarithms = true;
    is_final = is_final && (step->kind == StepKind::moves || step->kind == StepKind::wraps);
    is_pooled = is_pooled || step->kind == StepKind::pools;
    tail.steps.insert(tail.steps.begin(), *step);
    node = lineage.maker(node->inputs[step->input]);
  }
}

size_t axis_after(const Node& node, size_t axis, const Shape& before, const Shape& after) {
  if (ops::is_one_of(node, "Softmax LogSoftmax")) return softmax_axis(node, before);
  if (ops::is_one_of(node, "Transpose")) {
    const Ints order = node.integers("perm");
    if (order.empty()) return before.size() - 1 - axis;
    return std::find(order.begin(), order.end(), static_cast<int64_t>(axis)) - order.begin();
  }
  const bool is_last = axis + 1 >= before.size();
  return is_last && before.size() != after.size() ? std::max<size_t>(after.size(), 2) - 1 : axis;
}

// Follows the scores and their axis of classes forwards.
void walk_forth(const Lineage& lineage, Tail& tail) {
  const std::string& first =
      tail.steps.empty() ? tail.end : tail.steps[0].node->inputs[tail.steps[0].input];
  tail.scores = lineage.shape(first);
  if (tail.head == nullptr || ops::is_one_of(*tail.head, "Gemm MatMul"))
    tail.class_axis = std::max<size_t>(tail.scores.size(), 2) - 1;
  tail.head_axis = tail.class_axis;
  tail.head_width = tail.width();
  for (TailStep& step : tail.steps) {
    const bool is_left_out = tail.link != nullptr && step.kind == StepKind::wraps;
    const Shape after = is_left_out ? tail.scores : lineage.shape(step.node->outputs[0]);
    step.class_axis = tail.class_axis = axis_after(*step.node, tail.class_axis, tail.scores, after);
    tail.scores = after;
  }
}

}  // namespace

Tail::Tail(const Lineage& lineage, const Target& target, bool takes_link)
    : end(lineage.graph().outputs[0].name) {
  const int64_t rows = lineage.shape(lineage.graph().inputs[0].name).at(0);
  const auto has_rows = [&] {
    return !lineage.shape(end).empty() && lineage.shape(end)[0] == rows;
  };
  // scikit-learn gives several outcomes as one long column.
  while (!has_rows() && lineage.maker(end, "Reshape Identity Cast") != nullptr)
    end = lineage.maker(end)->inputs[0];
  if (!has_rows() || !is_float(lineage.type(end).dtype)) {
    fail(ErrorKind::input,
         {"The output ", quote(lineage.graph().outputs[0].name),
          " does not have a row of floats for each example."},
         "Choose another `output` with `ferry_annotate()`.");
  }
  walk_back(lineage, takes_link, *this);
  walk_forth(lineage, *this);
  const bool is_shown = head != nullptr || (link != nullptr && !ops::is_one_of(*link, "Sigmoid"));
  // Images have their classes first, and sequences have them last.
  if (!is_shown && (scores.size() > 3 || !suits(target))) class_axis = 1;
}

bool Tail::is_binary(const Target& target) const {
  return target.has_indices && (target.classes == 0 || target.classes == 2) &&
         without_ones(without_axis(scores, 0)) == without_ones(target.shape);
}

bool Tail::suits(const Target& target) const {
  if (!target.has_indices)
    return without_ones(without_axis(scores, 0)) == without_ones(target.shape);
  if (is_binary(target)) return true;
  return class_axis > 0 && class_axis < scores.size() &&
         (target.classes == 0 || target.classes == width()) &&
         without_ones(without_axis(without_axis(scores, class_axis), 0)) ==
             without_ones(target.shape);
}

}  // namespace ferry::training
