// Dividing rows into batches that the model accepts and that fit in memory.
#pragma once

#include "runtime/engine.h"

namespace ferry::runtime {

constexpr std::string_view kRunRemedy = "Use `ferry_run()`, which runs inputs exactly as given.";

// Nothing if the shapes do not suit the graph.
std::optional<passes::Program> try_specialize(const Graph& graph, const std::vector<Shape>& shapes);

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

// The largest batch that fits, halving from `wanted`; a memory error if even one example does not.
int64_t fit_batch(Engine& engine, const RowModel& rows, int64_t wanted);

// The plan for a batch of `count` rows. Its inputs may have more, which are padding.
std::shared_ptr<Plan> plan_rows(Engine& engine, const RowModel& rows, int64_t count,
                                SideBySide side_by_side = {});

// For examples that study_rows() refused: whether some whole input might suit the graph even so.
bool may_run_whole(const Graph& graph, const std::vector<Shape>& examples);

// For a model with one input whose last two sizes are open: the sides of square images that run,
// as text ("28 to 31"), or "" if none is found.
std::string square_sides_that_run(const Graph& graph, const Shape& pattern);

}  // namespace ferry::runtime
