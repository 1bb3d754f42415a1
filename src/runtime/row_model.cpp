#include "runtime/row_model.h"

#include <algorithm>
#include <set>

#include "core/limits.h"
#include "runtime/engine.h"
#include "runtime/row_mixing.h"

namespace ferry::runtime {
namespace {

int64_t declared_batch(const Graph& graph) {
  for (const Port& input : graph.inputs) {
    if (input.shape && !input.shape->empty() && input.shape->front() > 0)
      return input.shape->front();
  }
  return 0;
}

// One example's share of an output, if the output has a row for each of `batch` examples.
std::optional<Shape> row_of(const passes::Program& program, size_t output, int64_t batch) {
  const Shape& shape = program.tensor(program.outputs[output]).shape();
  if (shape.empty() || shape[0] != batch) return std::nullopt;
  return Shape(shape.begin() + 1, shape.end());
}

std::string lacks_rows(size_t output) {
  return cat({"Output ", output + 1, " does not have one row for each example."});
}

// Why the first axis is not one of independent rows, judged from two batch sizes; or "".
std::string obstacle_to_rows(const passes::Program& program, int64_t batch,
                             const std::optional<passes::Program>& larger) {
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    const std::optional<Shape> row = row_of(program, i, batch);
    if (row && (!larger || row == row_of(*larger, i, batch + 1))) continue;
    return lacks_rows(i);
  }
  const Node* mixer = larger ? first_to_mix_rows(program, *larger) : nullptr;
  return mixer == nullptr ? ""
                          : cat({"Layer ", mixer->label(),
                                 " combines examples, so answers would depend on the batch."});
}

bool reshapes(const Graph& graph) {
  return std::any_of(graph.nodes.begin(), graph.nodes.end(),
                     [](const Node& node) { return node.op == "Reshape"; });
}

// For a model that declares no batch size but has one baked into a Reshape. 1 if none is found.
int64_t baked_batch(const Graph& graph, const RowModel& rows) {
  constexpr size_t kMostTried = 32;
  std::set<int64_t> sizes{1};
  for (const Node& node : graph.nodes) {
    const auto shape =
        node.op == "Reshape" ? graph.weights.find(node.inputs[1]) : graph.weights.end();
    if (shape == graph.weights.end() || shape->second.count() > limits::kRank) continue;
    for (const int64_t size : shape->second.to_ints()) {
      if (size > 1 && size <= limits::kWindow && sizes.size() < kMostTried) sizes.insert(size);
    }
  }
  for (const int64_t size : sizes) {
    const std::optional<passes::Program> program =
        passes::try_specialize(graph, rows.input_shapes(size));
    if (program && (program->rest || obstacle_to_rows(*program, size, std::nullopt).empty()))
      return size;
  }
  return 1;
}

// The most elements that one example has in any value.
int64_t widest_value(const passes::Program& program, int64_t batch) {
  int64_t widest = 1;
  for (const passes::Value& value : program.values) {
    if (!value.tensor.has_data()) widest = std::max(widest, value.tensor.count() / batch);
  }
  return widest;
}

// Enough to fill a large GPU, and few enough that long jobs have copies to overlap.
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

}  // namespace

std::vector<Shape> RowModel::input_shapes(int64_t batch) const {
  std::vector<Shape> shapes = examples;
  for (Shape& shape : shapes) shape.insert(shape.begin(), batch);
  return shapes;
}

RowModel study_rows(const Graph& graph, std::vector<Shape> examples, int threads) {
  RowModel rows;
  rows.examples = std::move(examples);
  rows.fixed_batch = declared_batch(graph);
  // A second size shows which axes follow the batch, and which merely happen to match it.
  std::optional<passes::Program> program;
  std::optional<passes::Program> larger;
  if (rows.fixed_batch == 0) {
    program = passes::try_specialize(graph, rows.input_shapes(2));
    larger = program ? passes::try_specialize(graph, rows.input_shapes(3)) : std::nullopt;
    // A staged model cannot be compared so. One row at a time is safe whatever it does.
    if (larger && (program->rest || larger->rest)) larger.reset();
    if (!larger || !row_of(*program, 0, 2) || !row_of(*larger, 0, 3)) {
      const int64_t baked = baked_batch(graph, rows);
      if (!larger || baked > 1) {
        rows.fixed_batch = baked;
        larger.reset();
      }
    }
  } else if (rows.fixed_batch > 1 && !reshapes(graph)) {
    // A Reshape may have the fixed size baked in, and would then mislead.
    larger = passes::try_specialize(graph, rows.input_shapes(rows.fixed_batch + 1));
  }
  const int64_t batch = rows.fixed_batch > 0 ? rows.fixed_batch : 2;
  if (!program || rows.fixed_batch > 0)
    program = passes::specialize(graph, rows.input_shapes(batch));
  rows.least_batch = rows.preferred_batch = rows.preferred_gpu_batch = batch;
  rows.is_staged = program->rest != nullptr;
  if (rows.is_staged) return rows;
  if (larger && larger->rest) larger.reset();
  rows.obstacle = obstacle_to_rows(*program, batch, larger);
  for (size_t i = 0; i < program->outputs.size(); ++i) {
    rows.outputs.push_back({program->tensor(program->outputs[i]).dtype(),
                            row_of(*program, i, batch).value_or(Shape{})});
  }
  rows.widest = widest_value(*program, batch);
  if (rows.fixed_batch == 0) {
    // Squeeze without axes drops a batch axis of size 1.
    const std::optional<passes::Program> one = passes::try_specialize(graph, rows.input_shapes(1));
    if (one && !one->rest && obstacle_to_rows(*one, 1, program).empty()) rows.least_batch = 1;
    int64_t weights = 0;
    for (const auto& [name, weight] : graph.weights) weights += weight.count();
    rows.preferred_batch = preferred_batch(rows.widest, weights, threads);
    rows.preferred_gpu_batch = preferred_gpu_batch(rows.widest);
  }
  return rows;
}

void learn_outputs(RowModel& rows, const Graph& graph, const std::vector<Tensor>& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Shape& shape = outputs[i].shape();
    if (shape.empty() || shape[0] != rows.fixed_batch) rows.obstacle = lacks_rows(i);
    rows.outputs.push_back({output_type(graph.outputs[i], outputs[i]),
                            Shape(shape.begin() + (shape.empty() ? 0 : 1), shape.end())});
  }
}

void check_row_shape(const RowModel& rows, size_t output, const Shape& shape) {
  Shape expected = rows.outputs[output].shape;
  expected.insert(expected.begin(), rows.fixed_batch);
  if (shape != expected)
    fail(ErrorKind::input, {"The shape of output ", output + 1, " depends on the data."},
         kRunRemedy);
}

void check_planned_rows(const RowModel& rows, const passes::Program& program, int64_t batch) {
  for (size_t i = 0; i < rows.outputs.size() && rows.obstacle.empty() && !rows.is_staged; ++i) {
    if (row_of(program, i, batch) == rows.outputs[i].shape) continue;
    fail(ErrorKind::input, {"Output ", i + 1, " changes its shape in a batch of ", batch, "."},
         kRunRemedy);
  }
}

bool may_run_whole(const Graph& graph, const std::vector<Shape>& examples) {
  // First axes that differ, or a single signal, are beyond guessing.
  if (examples.size() != 1 || examples[0].empty()) return true;
  constexpr int64_t kDivisibleByMany = 6720;
  Shape shape = examples[0];
  shape.insert(shape.begin(), kDivisibleByMany);
  return declared_batch(graph) == 0 && passes::try_specialize(graph, {shape});
}

}  // namespace ferry::runtime
