#include "training/loss.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/network_builder.h"
#include "ops/operator.h"
#include "ops/ranges.h"
#include "passes/uses.h"

namespace ferry::training {
namespace {

// The nodes have an opset of their own, since this graph is never exported.
template <class Build>
void extend(Graph& graph, Build build) {
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  NetworkBuilder builder(graph);
  for (const Node& node : nodes) {
    for (const std::string& name : node.outputs) builder.reserve(name);
  }
  graph.nodes = std::move(nodes);
  builder.begin_part("loss");
  build(builder);
}

template <class Real>
double errors_in(const Real* scores, const Real* wanted, int64_t count, bool squares) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double error = std::fabs(scores[i] - wanted[i]);
    sum += squares ? error * error : error;
  }
  return sum;
}

template <class Real>
int64_t place_of_largest(const Real* values, int64_t count, int64_t stride) {
  int64_t best = 0;
  for (int64_t i = 1; i < count; ++i) best = values[i * stride] > values[best * stride] ? i : best;
  return best;
}

template <class Real>
double hits_in(const Real* scores, const Real* wanted, int64_t count, int64_t width,
               int64_t inner) {
  int64_t hits = 0;
  for (int64_t first = 0; first < count; first += width * inner) {
    for (int64_t i = first; i < first + inner; ++i) {
      const bool is_hit = width == 1 ? (scores[i] > 0) == (wanted[i] > Real{0.5})
                                     : place_of_largest(scores + i, width, inner) ==
                                           place_of_largest(wanted + i, width, inner);
      hits += is_hit ? 1 : 0;
    }
  }
  return static_cast<double>(hits);
}

void set_element(const Tensor& tensor, int64_t index, double value) {
  if (tensor.dtype() == DType::f64) {
    tensor.data<double>()[index] = value;
  } else {
    tensor.data<float>()[index] = static_cast<float>(value);
  }
}

}  // namespace

Loss::Loss(LossKind kind, Target target, const Lineage& lineage, const Tail& tail,
           std::string_view link)
    : kind_(kind),
      target_(std::move(target)),
      example_(tail.scores.begin() + 1, tail.scores.end()),
      class_axis_(tail.class_axis),
      outer_(element_count(example_)) {
  if (kind != LossKind::cross_entropy) return;
  gives_probabilities_ =
      tail.link != nullptr
          ? !tail.gives_logarithms
          : link == "identity" || ops::output_meanings(lineage.graph())[0] != ops::Meaning::scores;
  uses_sigmoid_ =
      tail.is_binary(target_) || tail.width() == 1 ||
      (tail.link != nullptr ? ops::is_one_of(*tail.link, "Sigmoid") : link == "sigmoid");
  // With a sigmoid each, probabilities are so many separate questions.
  if (tail.is_binary(target_) || (uses_sigmoid_ && !target_.has_indices)) return;
  width_ = tail.width();
  outer_ = size_between(tail.scores, 1, class_axis_);
  inner_ = size_between(tail.scores, class_axis_ + 1, tail.scores.size());
}

void Loss::bare_scores(Graph& graph, const Lineage& lineage, const Tail& tail) const {
  std::string scores = tail.end;
  bool is_past_link = false;
  for (const TailStep& step : tail.steps) {
    is_past_link = is_past_link || step.node == tail.link;
    if (is_past_link && step.kind != TailStep::Kind::moves)
      bypass(graph.nodes[step.node - lineage.graph().nodes.data()], step.input);
  }
  if (gives_probabilities_ && tail.link == nullptr) {
    extend(graph, [&](NetworkBuilder& net) {
      const auto logarithm = [&](const std::string& x) {
        constexpr double kLeast = 1e-30;
        return net.step("Log", {net.step("Add", {x, net.number(kLeast)})});
      };
      const std::string odds =
          uses_sigmoid_ ? logarithm(net.step("Sub", {net.number(1), scores})) : "";
      scores = odds.empty() ? logarithm(scores) : net.step("Sub", {logarithm(scores), odds});
    });
  }
  graph.outputs = {{scores, DType::f32, std::nullopt}};
  passes::prune(graph);
}

void Loss::add_to(Graph& graph) const {
  extend(graph, [&](NetworkBuilder& net) {
    const std::string scores = graph.outputs[0].name;
    const std::string wanted = net.input("loss/wanted", DType::f32, std::nullopt);
    const std::string shares = net.input("loss/shares", DType::f32, std::nullopt);
    std::string terms;
    if (kind_ != LossKind::cross_entropy) {
      const std::string error = net.step("Sub", {scores, wanted});
      terms = kind_ == LossKind::mse ? net.step("Mul", {error, error}) : net.step("Abs", {error});
    } else if (uses_sigmoid_) {
      terms = net.step("Sub", {net.step("Softplus", {scores}), net.step("Mul", {scores, wanted})});
    } else {
      const Attributes axis{{"axis", Attribute::of_int(static_cast<int64_t>(class_axis_))}};
      terms = net.step("Mul", {net.step("LogSoftmax", {scores}, axis), wanted});
    }
    const std::string loss = net.step("ReduceSum", {net.step("Mul", {terms, shares})});
    graph.outputs.insert(graph.outputs.begin(), {loss, DType::f32, std::nullopt});
  });
}

void Loss::fill_inputs(const Tensor& targets, int64_t batch, const Tensor& wanted,
                       const Tensor& shares) const {
  const int64_t rows = targets.shape()[0];
  // The shares have the sign that the logarithms of a softmax lack.
  const bool uses_softmax = kind_ == LossKind::cross_entropy && !uses_sigmoid_;
  const auto terms = static_cast<double>(batch * strands() * (uses_softmax ? -1 : width_));
  for (int64_t row = 0; row < shares.count(); ++row)
    set_element(shares, row, row < rows ? 1 / terms : 0);
  std::memset(wanted.data(), 0, wanted.bytes());
  if (!target_.has_indices || width_ == 1)
    convert_elements(targets.dtype(), targets.data(), wanted.dtype(), wanted.data(),
                     targets.count());
  const int64_t classes = std::max<int64_t>(width_, 2);
  for (int64_t i = 0; target_.has_indices && i < targets.count(); ++i) {
    const int64_t index = targets.data<int64_t>()[i];
    if (index < 0 || index >= classes) {
      fail(ErrorKind::input,
           {"An outcome is class ", index, ", but the model's are 0 to ", classes - 1, "."},
           "Give the outcome as a factor, or count its classes from 0.");
    }
    if (width_ > 1) set_element(wanted, (i / inner_ * width_ + index) * inner_ + i % inner_, 1);
  }
}

double Loss::measure(const Tensor& scores, const Tensor& wanted, int64_t rows) const {
  const int64_t count = rows * strands() * width_;
  const auto sum = [&](const auto* given, const auto* truth) {
    return kind_ == LossKind::cross_entropy
               ? hits_in(given, truth, count, width_, inner_)
               : errors_in(given, truth, count, kind_ == LossKind::mae);
  };
  return (scores.dtype() == DType::f64 ? sum(scores.data<double>(), wanted.data<double>())
                                       : sum(scores.data<float>(), wanted.data<float>())) /
         static_cast<double>(strands());
}

const char* Loss::link() const {
  if (kind_ != LossKind::cross_entropy) return nullptr;
  return gives_probabilities_ ? "identity" : uses_sigmoid_ ? "sigmoid" : "softmax";
}

const char* Loss::metric() const {
  return kind_ == LossKind::cross_entropy ? "accuracy" : kind_ == LossKind::mse ? "mae" : "mse";
}

}  // namespace ferry::training
