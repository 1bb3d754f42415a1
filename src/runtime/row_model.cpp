#include "runtime/row_model.h"

#include <algorithm>
#include <set>

#include "core/limits.h"
#include "runtime/engine.h"

namespace ferry::runtime {
namespace {

using passes::Program;
using passes::Proof;

int64_t declared_batch(const Graph& graph, const std::vector<bool>& shared) {
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const std::optional<Shape>& shape = graph.inputs[i].shape;
    if (!shared[i] && shape && !shape->empty() && shape->front() > 0) return shape->front();
  }
  return 0;
}

// Whether every output has exactly one position on its first axis for each example.
bool has_plain_rows(const Program& program, int64_t batch) {
  return program.rest ||
         std::all_of(program.outputs.begin(), program.outputs.end(), [&](passes::ValueId id) {
           const Shape& shape = program.tensor(id).shape();
           return !shape.empty() && shape[0] == batch;
         });
}

Proof lacks_rows(size_t output) {
  return {Proof::Verdict::mixed,
          cat({"Output ", output + 1, " does not have one row for each example."})};
}

// An output may be flattened, as scikit-learn's [batch * 3, 1] is. Each example then gets a row of
// 3. False if the shape does not divide among the examples.
bool add_output(RowModel& rows, DType type, const Shape& shape, int64_t batch) {
  const int64_t run = shape.empty() || shape[0] % batch != 0 ? 0 : shape[0] / batch;
  Shape row(shape.begin() + (shape.empty() ? 0 : 1), shape.end());
  if (run > 1) row.insert(row == Shape{1} ? row.erase(row.begin()) : row.begin(), run);
  rows.outputs.push_back({type, row});
  rows.output_runs.push_back(run);
  return run > 0;
}

bool has_studied_shape(const RowModel& rows, size_t output, const Shape& shape, int64_t batch) {
  RowModel found;
  return add_output(found, rows.outputs[output].dtype, shape, batch) &&
         found.output_runs[0] == rows.output_runs[output] &&
         found.outputs[0].shape == rows.outputs[output].shape;
}

Proof prove_shapes(const RowModel& rows, const Program& program, int64_t batch) {
  for (size_t i = 0; i < rows.outputs.size() && !program.rest; ++i) {
    if (!has_studied_shape(rows, i, program.tensor(program.outputs[i]).shape(), batch))
      return lacks_rows(i);
  }
  return {};
}

Proof prove_twin(const RowModel& rows, const Program& twin, int64_t batch) {
  if (Proof shapes = prove_shapes(rows, twin, batch); !shapes.holds()) return shapes;
  if (rows.base_batch() > 1)
    return passes::prove_rows({*rows.base, rows.base_batch()}, {twin, batch}, rows.shared);
  // One example has no other to depend on.
  if (batch == 1) return {};
  return {Proof::Verdict::unknown, "The model runs on some numbers of examples, and not others."};
}

// For a model that declares no batch size but has one baked into a Reshape. 0 if none is found.
int64_t baked_batch(const Graph& graph, const RowModel& rows) {
  constexpr size_t kMostTried = 32;
  std::set<int64_t> sizes{1};
  for (const Node& node : graph.nodes) {
    const auto shape = ops::operator_of(node).states_shape ? graph.weights.find(node.inputs[1])
                                                           : graph.weights.end();
    if (shape == graph.weights.end() || shape->second.count() > limits::kRank) continue;
    for (const int64_t size : shape->second.to_ints()) {
      if (size > 1 && size <= limits::kWindow && sizes.size() < kMostTried) sizes.insert(size);
    }
  }
  for (const int64_t size : sizes) {
    const std::optional<Program> program = passes::try_specialize(graph, rows.input_shapes(size));
    if (program && has_plain_rows(*program, size)) return size;
  }
  return 0;
}

// The most elements that one example has in any value.
int64_t widest_value(const Program& program, int64_t batch) {
  int64_t widest = 1;
  for (const passes::Value& value : program.values) {
    if (!value.tensor.has_data()) widest = std::max(widest, value.tensor.count() / batch);
  }
  return widest;
}

// Enough to fill a large GPU, and few enough that long inputs have copies to overlap.
int64_t preferred_gpu_batch(int64_t widest) {
  int64_t batch = 1 << 14;
  while (batch > 1 && batch * widest > 1 << 26) batch /= 2;
  return batch;
}

// Small batches stay in cache, and large ones spread the cost of reading the weights.
int64_t preferred_batch(int64_t widest, int64_t weights, int threads) {
  constexpr int64_t kCachedElements = 1 << 18;  // for each thread
  const int64_t most_elements =
      std::min<int64_t>(std::max(weights / 8, 8 * kCachedElements * threads), 1 << 24);
  const int64_t cached =
      std::clamp<int64_t>(std::max(kCachedElements * threads, 2 * weights) / widest, 16, 8192);
  return std::clamp<int64_t>(most_elements / widest, 1, cached);
}

// Squeeze without axes drops a batch axis of size 1. Such a model's single rows are padded.
void study_single_rows(RowModel& rows, const Graph& graph) {
  const std::optional<Program> one = passes::try_specialize(graph, rows.input_shapes(1));
  if (!one || !prove_shapes(rows, *one, 1).holds()) return;
  const Proof proof = prove_twin(rows, *one, 1);
  const bool differs_in_shapes_alone =
      proof.verdict == Proof::Verdict::unknown && passes::take_same_branches(*rows.base, *one);
  if (rows.proof.holds() && differs_in_shapes_alone) return;
  rows.least_batch = 1;
  if (proof.verdict > rows.proof.verdict) rows.proof = proof;
}

// A model may have a largest batch, as one with a table of positions has.
void choose_batches(RowModel& rows, const Graph& graph, int threads) {
  int64_t weights = 0;
  for (const auto& [name, weight] : graph.weights) weights += weight.count();
  const int64_t on_cpu = preferred_batch(rows.widest, weights, threads);
  const int64_t on_gpu = preferred_gpu_batch(rows.widest);
  const auto runs_alike = [&](int64_t batch) {
    const std::optional<Proof> proof = prove_batch(graph, rows, batch);
    return proof && proof->verdict <= rows.proof.verdict;
  };
  int64_t most = std::max(on_cpu, on_gpu);
  while (most > 3 && !runs_alike(most)) most /= 2;
  rows.preferred_batch = std::min(on_cpu, most);
  rows.preferred_gpu_batch = std::min(on_gpu, most);
}

}  // namespace

std::vector<Shape> RowModel::input_shapes(int64_t batch) const {
  std::vector<Shape> shapes = examples;
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (!is_scalar[i]) shapes[i].insert(shapes[i].begin(), shared[i] ? 1 : batch);
  }
  return shapes;
}

Tensor RowModel::by_rows(size_t output, const Tensor& tensor) const {
  if (output_runs[output] == 1) return tensor;
  Shape shape = outputs[output].shape;
  shape.insert(shape.begin(), tensor.shape()[0] / output_runs[output]);
  return tensor.reshaped(shape);
}

RowModel study_rows(const Graph& graph, std::vector<Shape> examples, int threads,
                    std::vector<bool> shared) {
  RowModel rows;
  rows.examples = std::move(examples);
  shared.resize(graph.inputs.size());
  for (size_t i = 0; i < shared.size(); ++i) {
    rows.is_scalar.push_back(graph.inputs[i].shape == Shape{});
    rows.shared.push_back(shared[i] || rows.is_scalar[i]);
  }
  rows.fixed_batch = declared_batch(graph, rows.shared);
  rows.is_declared = rows.fixed_batch > 0;
  // A second size shows which axes follow the batch, and which merely happen to match it.
  std::optional<Program> base;
  std::optional<Program> twin;
  if (!rows.is_declared) {
    base = passes::try_specialize(graph, rows.input_shapes(2));
    twin = base ? passes::try_specialize(graph, rows.input_shapes(3)) : std::nullopt;
    if (!twin || !has_plain_rows(*base, 2) || !has_plain_rows(*twin, 3)) {
      const int64_t baked = baked_batch(graph, rows);
      if (!twin || baked > 1) rows.fixed_batch = std::max<int64_t>(baked, 1);
    }
  }
  const int64_t batch = rows.base_batch();
  const bool is_open = rows.fixed_batch == 0;
  rows.base = std::make_shared<Program>(
      base && is_open ? std::move(*base) : passes::specialize(graph, rows.input_shapes(batch)));
  rows.least_batch = rows.preferred_batch = rows.preferred_gpu_batch = batch;
  rows.is_staged = rows.base->rest != nullptr;
  rows.widest = widest_value(*rows.base, batch);
  for (size_t i = 0; i < rows.base->outputs.size() && !rows.is_staged; ++i) {
    const Tensor& output = rows.base->tensor(rows.base->outputs[i]);
    add_output(rows, output.dtype(), output.shape(), batch);
    // A flattened output is divided among the examples only if the batch size is known for sure.
    if (!is_open && !rows.is_declared && rows.output_runs[i] > 1) rows.output_runs[i] = 0;
  }
  rows.proof = twin && is_open ? prove_twin(rows, *twin, 3) : prove_twin(rows, *rows.base, batch);
  if (is_open) {
    study_single_rows(rows, graph);
    choose_batches(rows, graph, threads);
  }
  return rows;
}

std::optional<Proof> prove_batch(const Graph& graph, const RowModel& rows, int64_t batch) {
  if (batch <= rows.least_batch || batch == rows.base_batch()) return rows.proof;
  if (rows.is_declared) return std::nullopt;
  // A batch too large ever to run is proved at the largest size that could.
  batch = std::min(batch, std::max<int64_t>(limits::kElements / 4 / rows.widest, 3));
  try {
    const Program twin = passes::specialize(graph, rows.input_shapes(batch));
    if (rows.proof.verdict == Proof::Verdict::mixed) return rows.proof;
    // If a batch size is baked in, other sizes may give outputs without one row for each example.
    if (rows.fixed_batch > 0 && !prove_shapes(rows, twin, batch).holds()) return std::nullopt;
    const Proof proof = prove_twin(rows, twin, batch);
    return proof.verdict > rows.proof.verdict ? proof : rows.proof;
  } catch (const Error& error) {
    // A value that grows with the square of the batch may pass the limit on elements.
    if (error.kind != ErrorKind::input && error.kind != ErrorKind::format) throw;
    return std::nullopt;
  }
}

void learn_outputs(RowModel& rows, const Graph& graph, const std::vector<Tensor>& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    add_output(rows, output_type(graph.outputs[i], outputs[i]), outputs[i].shape(),
               rows.least_batch);
    if (rows.output_runs.back() != 1) rows.proof = lacks_rows(i);
  }
}

void check_row_shape(const RowModel& rows, size_t output, const Shape& shape, int64_t batch) {
  if (has_studied_shape(rows, output, shape, batch)) return;
  fail(ErrorKind::input,
       {rows.is_staged
            ? cat({"The shape of output ", output + 1, " depends on the data."})
            : cat({"Output ", output + 1, " changes its shape in a batch of ", batch, "."})},
       kRunRemedy);
}

bool may_run_whole(const Graph& graph, const std::vector<Shape>& examples) {
  // With several inputs, or a single vector, the shapes cannot show which axis holds examples.
  if (examples.size() != 1 || examples[0].empty()) return true;
  constexpr int64_t kDivisibleByMany = 6720;
  Shape shape = examples[0];
  shape.insert(shape.begin(), kDivisibleByMany);
  return declared_batch(graph, {false}) == 0 && passes::try_specialize(graph, {shape});
}

}  // namespace ferry::runtime
