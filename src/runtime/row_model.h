// Whether a model's first axis is one of independent rows, and which batches it takes.
#pragma once

#include "passes/program.h"

namespace ferry::runtime {

constexpr std::string_view kRunRemedy = "Use `ferry_run()`, which runs inputs exactly as given.";

// How a model treats its first axis, for one shape of example.
struct RowModel {
  std::vector<Shape> examples;      // one for each input, without the first axis
  std::vector<TensorType> outputs;  // likewise
  int64_t fixed_batch = 0;          // 0 if any size runs
  int64_t preferred_batch = 1;
  int64_t preferred_gpu_batch = 1;
  int64_t widest = 1;       // the most elements that one example has in any value
  int64_t least_batch = 1;  // fewer rows are padded to this
  bool is_staged = false;   // its shapes depend on data, so `outputs` is known only from a trial
  std::string obstacle;     // why rows cannot be run in batches, or ""

  std::vector<Shape> input_shapes(int64_t batch) const;
};

// Gives an input error if the examples do not suit the graph.
RowModel study_rows(const Graph& graph, std::vector<Shape> examples, int threads);

// Completes a staged model with what it gave for one batch.
void learn_outputs(RowModel& rows, const Graph& graph, const std::vector<Tensor>& outputs);

// Every later batch of a staged model must have the shapes that were learnt.
void check_row_shape(const RowModel& rows, size_t output, const Shape& shape);

// So must the program for any batch of another model have those that were studied.
void check_planned_rows(const RowModel& rows, const passes::Program& program, int64_t batch);

// For examples that study_rows() refused: whether some whole input might suit the graph even so.
bool may_run_whole(const Graph& graph, const std::vector<Shape>& examples);

}  // namespace ferry::runtime
