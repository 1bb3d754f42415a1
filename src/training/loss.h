// A loss, as nodes at the end of a graph, and the metric that goes with it.
#pragma once

#include "training/tail.h"

namespace ferry::training {

class Loss {
 public:
  // `link` is the one that the model states, if any. It counts where the graph ends with none.
  Loss(LossKind kind, Target target, const Lineage& lineage, const Tail& tail,
       std::string_view link);

  // Makes the one output of a copy of the lineage's graph the scores that the loss takes.
  void bare_scores(Graph& graph, const Lineage& lineage, const Tail& tail) const;

  // The graph's one output is such scores. It gains the two inputs that fill_inputs() fills, and
  // its outputs become the loss and the scores.
  void add_to(Graph& graph) const;

  // What each score is to be, and each row's share of the loss. The `targets` are some rows of a
  // batch of `batch`. Any further rows of the inputs are padding, and have no share.
  void fill_inputs(const Tensor& targets, int64_t batch, const Tensor& wanted,
                   const Tensor& shares) const;

  // The shapes of one row of each.
  std::vector<Shape> input_examples() const { return {example_, Shape(example_.size(), 1)}; }

  // The sum of the metric over the first `rows`.
  double measure(const Tensor& scores, const Tensor& wanted, int64_t rows) const;

  // What turns the model's output into probabilities: "identity", "softmax" or "sigmoid"; or null.
  const char* link() const;
  const char* metric() const;

 private:
  // The scores of a row are [outer][width][inner], with classes in the middle.
  int64_t strands() const { return outer_ * inner_; }

  LossKind kind_;
  Target target_;
  Shape example_;  // one row of the scores
  size_t class_axis_;
  int64_t outer_ = 1;
  int64_t width_ = 1;
  int64_t inner_ = 1;
  bool uses_sigmoid_ = false;
  bool gives_probabilities_ = false;
};

}  // namespace ferry::training
