// Dividing a graph into a frozen front, whose outputs never change, and the back that trains.
#pragma once

#include "runtime/row_model.h"
#include "training/lineage.h"

namespace ferry::training {

// A graph, and the batches that it takes.
struct Stage {
  Graph graph;
  runtime::RowModel rows;
};

// A batch size that the graph declares is ignored if its layers are proved not to need it.
runtime::RowModel study_batches(const Graph& graph, const std::vector<Shape>& examples,
                                int threads);

// The values that change with the `trained` weights, and those that a dropout makes for a layer
// which trains.
Names changing_values(const Graph& graph, const std::vector<std::string>& trained);

// Takes out each dropout whose result is not among those values.
void still_dropouts(Graph& graph, const Names& changing);

struct Division {
  Stage front;  // simplified
  Stage back;
};

// Nothing unless all that passes from one to the other has a row for each example. Those rows must
// keep their shapes for `other_examples`, if there are any.
std::optional<Division> divide(const Stage& whole, const Names& changing,
                               const std::vector<Shape>& other_examples, int threads);

}  // namespace ferry::training
