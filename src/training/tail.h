// The layers between a graph's last dense layer and its one output.
#pragma once

#include "training/lineage.h"
#include "training/target.h"

namespace ferry::training {

struct TailStep {
  enum class Kind {
    moves,    // the scores, to another shape
    pools,    // or enlarges them, each class on its own
    link,     // a final softmax, log-softmax or sigmoid
    wraps,    // what a link gives, as a cast or a table of labels does
    adjusts,  // as a bias or a temperature does
  };

  const Node* node;
  Kind kind;
  size_t input = 0;       // that has the scores
  size_t class_axis = 1;  // of its output
};

// It points into the graph.
struct Tail {
  // Without a dense layer or a softmax to show it, the axis of classes is one that suits `target`.
  // A link is looked for only if the loss `takes_link`.
  Tail(const Lineage& lineage, const Target& target, bool takes_link);

  // Whether the scores can be compared with the target, one for one or class by class.
  bool suits(const Target& target) const;

  // Whether one score stands for the second of two classes.
  bool is_binary(const Target& target) const;

  // How many scores lie along the axis of classes.
  int64_t width() const { return class_axis < scores.size() ? scores[class_axis] : 1; }

  const Node* head = nullptr;  // a dense layer or a convolution, if the output comes from one
  size_t head_axis = 1;        // of classes, in its output
  int64_t head_width = 0;
  const Node* link = nullptr;
  bool gives_logarithms = false;  // of what the link gives
  std::vector<TailStep> steps;    // in running order
  std::string end;                // the last value that has a row for each example

  Shape scores;  // as they are there, with the axis of examples, if a link's wrappers are left out
  size_t class_axis = 1;
};

}  // namespace ferry::training
