#include <thread>

#include "channel/batch_cursor.h"
#include "core/limits.h"
#include "support.h"
#include "worker/tiled_run.h"

using namespace ferry;
using namespace ferry::test;

namespace {

std::optional<runtime::Tiling> tiling_of(runtime::Engine& engine, const Shape& example,
                                         int64_t count) {
  const runtime::RowModel rows = runtime::study_rows(engine.graph(), {example}, 1);
  if (!runtime::may_tile(engine, rows, count)) return std::nullopt;
  return runtime::plan_tiles(engine, rows, runtime::least_tile(engine, rows), count);
}

// Plays R's part for a run with one matrix in and one out, until the worker's last word.
Tensor exchange(channel::Channel& channel, const Tensor& x, int64_t columns, int64_t batch) {
  const int64_t rows = x.shape()[0];
  Tensor y(DType::f32, {rows, columns});
  channel::BatchCursor sending({{rows, x.shape()[1]}}, batch);
  channel::BatchCursor receiving({{rows, columns}}, batch);
  const auto each_element = [](const Tensor& matrix, auto visit) {
    return [&matrix, visit](channel::Patch p) mutable {
      for (int64_t i = 0; i < p.columns * p.rows; ++i)
        visit(
            matrix.data<float>()[(p.row + i % p.rows) * matrix.shape()[1] + p.column + i / p.rows]);
    };
  };
  while (!channel.take_message()) {
    channel.pump();
    for (std::string_view in = channel.readable(); !in.empty(); in = channel.readable()) {
      const auto* next = reinterpret_cast<const float*>(in.data());
      channel.consumed(4 * receiving.advance(static_cast<int64_t>(in.size()) / 4,
                                             each_element(y, [&](float& v) { v = *next++; })));
    }
    const channel::Room room = channel.writable(4);
    auto* next = reinterpret_cast<float*>(room.data);
    if (!sending.is_done() && room.bytes > 0)
      channel.wrote(
          4 * sending.advance(room.bytes / 4, each_element(x, [&](float& v) { *next++ = v; })));
    channel.flush();
  }
  return y;
}

}  // namespace

TEST_CASE("tiles give the reference's rows in order, on any number of threads") {
  GraphBuilder g;
  const std::string hidden = g.node("MatMul", {g.input({1, 30}), g.weight({30, 70})});
  // Atan has no fast kernel, so both back ends run side by side.
  const Graph graph = g.finish({g.node("MatMul", {g.node("Atan", {hidden}), g.weight({70, 3})})});
  const Tensor x = random_tensor({9001, 30});
  const Tensor expected = reference_engine(graph).run({x})[0];
  for (const int threads : {1, 3, 16}) {
    CAPTURE(threads);
    runtime::Engine engine = fast_engine(graph, *cpu::usable_kernels().front(), threads);
    const runtime::Tiling tiling = tiling_of(engine, {30}, 9001).value();
    CHECK(9001 % tiling.tile != 0);
    CHECK(9001 / tiling.batch >= tiling.slots);
    auto ends = parent_and_worker();
    std::thread worker([&] {
      channel::Link link(ends.second);
      worker::run_in_tiles(engine, runtime::study_rows(graph, {{30}}, 1), tiling, 9001, link,
                           nullptr);
      link.send(Json::object());
    });
    const Tensor actual = exchange(ends.first, x, 3, tiling.batch);
    worker.join();
    CHECK(relative_error(actual, expected) < 1e-5);
  }
}

TEST_CASE("rows are tiled only if there are enough, and memory for them") {
  GraphBuilder g;
  const Graph graph = g.finish({g.node("MatMul", {g.input({1, 500}), g.weight({500, 500})})});
  runtime::Engine engine = fast_engine(graph, cpu::kPortableKernels, 2);
  CHECK_FALSE(tiling_of(engine, {500}, 100));
  const int64_t needed = engine.memory_for(*tiling_of(engine, {500}, 10000).value().plan);
  runtime::MemoryBudget budget;
  budget.limit = needed - 1;
  runtime::Engine tight = fast_engine(graph, cpu::kPortableKernels, 2, budget);
  CHECK_FALSE(tiling_of(tight, {500}, 10000));
}

TEST_CASE("the memory of a huge plan does not wrap round when many threads each need it") {
  // 2^54 bytes are alive at once, which 1024 threads would make 2^64.
  constexpr int kValues = 1 << 14;
  GraphBuilder g;
  const std::string x = g.input({1});
  std::vector<std::string> outputs;
  while (outputs.size() < kValues) outputs.push_back(g.node("Neg", {x}));
  runtime::Engine engine = fast_engine(g.finish(outputs), cpu::kPortableKernels, 1);
  const auto plan = engine.plan({{limits::kElements}}, {1024, 0});
  CHECK(plan->needs().workspace >= kValues * limits::kElements * 4);
  CHECK_FALSE(engine.fits(*plan));
}
