// Whether a model's first axis is one of independent rows, and which batches it takes.
#pragma once

#include "passes/row_proof.h"

namespace ferry::runtime {

constexpr std::string_view kRunRemedy = "Use `ferry_run()`, which runs inputs exactly as given.";

// How a model treats its first axis, for one shape of example.
struct RowModel {
  std::vector<Shape> examples;  // one for each input, without the first axis
  // An input that is shared takes one number for the whole batch. It arrives as a column like any
  // other, and the first row is used.
  std::vector<bool> shared;
  std::vector<bool> is_scalar;  // shared, and without even an axis of size 1

  std::vector<TensorType> outputs;  // without the first axis
  Ints output_runs;                 // how many positions on that axis each example has

  int64_t fixed_batch = 0;   // 0 if any size runs
  bool is_declared = false;  // the fixed batch, so that no other size may be given
  int64_t preferred_batch = 1;
  int64_t preferred_gpu_batch = 1;
  int64_t widest = 1;       // the most elements that one example has in any value
  int64_t least_batch = 1;  // fewer rows are padded to this
  bool is_staged = false;   // its shapes depend on data, so `outputs` is known only from a run

  // For the smallest batches. A model whose outputs have no rows counts as mixed.
  passes::Proof proof;
  std::shared_ptr<const passes::Program> base;  // what other batch sizes are compared with

  int64_t base_batch() const { return fixed_batch > 0 ? fixed_batch : 2; }
  std::vector<Shape> input_shapes(int64_t batch) const;

  // The same elements, with one position on the first axis for each example.
  Tensor by_rows(size_t output, const Tensor& tensor) const;
};

// Gives an input error if the examples do not suit the graph. Inputs that are declared as scalars
// are always shared.
RowModel study_rows(const Graph& graph, std::vector<Shape> examples, int threads,
                    std::vector<bool> shared = {});

// The proof for a batch of another size, since a model may treat that differently. Nothing if the
// model does not run at that size.
std::optional<passes::Proof> prove_batch(const Graph& graph, const RowModel& rows, int64_t batch);

// Completes a staged model with what it gave for its least batch.
void learn_outputs(RowModel& rows, const Graph& graph, const std::vector<Tensor>& outputs);

// Gives an input error unless the output has the shape that was studied or learnt.
void check_row_shape(const RowModel& rows, size_t output, const Shape& shape, int64_t batch);

// For examples that study_rows() refused: whether some whole input might suit the graph even so.
bool may_run_whole(const Graph& graph, const std::vector<Shape>& examples);

}  // namespace ferry::runtime
