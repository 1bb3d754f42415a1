#include "runtime/batching.h"

#include <algorithm>

namespace ferry::runtime {
namespace {

std::optional<passes::Program> try_specialize(const Graph& graph,
                                              const std::vector<Shape>& shapes) {
  try {
    return passes::specialize(graph, shapes);
  } catch (const Error& error) {
    if (error.kind != ErrorKind::input) throw;
    return std::nullopt;
  }
}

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

// Small batches stay in cache, and large ones spread the cost of reading the weights.
int64_t preferred_batch(const passes::Program& program, int64_t batch, int threads) {
  int64_t widest = 1;
  for (const passes::Value& value : program.values) {
    if (!value.tensor.has_data()) widest = std::max(widest, value.tensor.count() / batch);
  }
  constexpr int64_t kCachedElements = 1 << 18;  // for each thread
  constexpr int64_t kMostElements = 1 << 24;
  const int64_t cached = std::clamp<int64_t>(kCachedElements * threads / widest, 16, 8192);
  return std::clamp<int64_t>(kMostElements / widest, 1, cached);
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
  // Two sizes are tried, so that an axis which merely happens to match one is not taken for rows.
  std::optional<passes::Program> two;
  std::optional<passes::Program> three;
  if (rows.fixed_batch == 0) {
    two = try_specialize(graph, rows.input_shapes(2));
    three = try_specialize(graph, rows.input_shapes(3));
    if (!two || !three) rows.fixed_batch = 1;
  }
  const int64_t batch = rows.fixed_batch > 0 ? rows.fixed_batch : 2;
  const passes::Program program =
      rows.fixed_batch > 0 ? passes::specialize(graph, rows.input_shapes(batch)) : std::move(*two);
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    const std::optional<Shape> row = row_of(program, i, batch);
    if (!row || (rows.fixed_batch == 0 && row != row_of(*three, i, 3)))
      rows.output_without_rows = i;
    rows.outputs.push_back({program.tensor(program.outputs[i]).dtype(), row.value_or(Shape{})});
  }
  rows.preferred_batch =
      rows.fixed_batch > 0 ? rows.fixed_batch : preferred_batch(program, batch, threads);
  return rows;
}

std::shared_ptr<Plan> plan_rows(Engine& engine, const RowModel& rows, int64_t count) {
  const int64_t batch = rows.fixed_batch > 0 ? rows.fixed_batch : count;
  std::shared_ptr<Plan> plan = engine.plan(rows.input_shapes(batch));
  for (size_t i = 0; i < rows.outputs.size() && !rows.output_without_rows; ++i) {
    if (plan->program().tensor(plan->program().outputs[i]).count() ==
        batch * element_count(rows.outputs[i].shape))
      continue;
    fail(ErrorKind::input, {"Output ", i + 1, " does not have one row for each example."},
         "Use `ferry_run()` for this model.");
  }
  return plan;
}

int64_t fit_batch(Engine& engine, const RowModel& rows, int64_t wanted) {
  int64_t batch = rows.fixed_batch > 0 ? rows.fixed_batch : wanted;
  for (; batch > 1 && rows.fixed_batch == 0; batch /= 2) {
    if (engine.fits(*plan_rows(engine, rows, batch))) return batch;
  }
  engine.require_fit(*plan_rows(engine, rows, batch),
                     batch == 1 ? "Predicting one example"
                                : cat({"Predicting the model's fixed batch of ", batch}));
  return batch;
}

std::string square_sides_that_run(const Graph& graph, const Shape& pattern) {
  constexpr int64_t kLargestSide = 1024;
  constexpr size_t kMostNodes = 1000;  // keeps the search to about a second
  if (graph.inputs.size() != 1 || graph.nodes.size() > kMostNodes || pattern.size() != 4 ||
      pattern[1] == kOpenSize || pattern[2] != kOpenSize || pattern[3] != kOpenSize) {
    return "";
  }
  const auto runs = [&](int64_t side) {
    return try_specialize(graph, {{std::max<int64_t>(pattern[0], 1), pattern[1], side, side}})
        .has_value();
  };
  int64_t first = 1;
  while (first <= kLargestSide && !runs(first)) ++first;
  if (first > kLargestSide) return "";
  int64_t last = first;
  constexpr int64_t kWidestRange = 64;
  while (last < first + kWidestRange && runs(last + 1)) ++last;
  if (last == first + kWidestRange) return cat({first, " or more"});
  return last == first ? cat({first}) : cat({first, " to ", last});
}

}  // namespace ferry::runtime
