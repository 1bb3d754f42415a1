#include "gpu_support.h"

#include <algorithm>

#include "core/graph_check.h"
#include "cpu/cpu_backend.h"
#include "os/library.h"
#include "passes/simplify.h"
#include "processes.h"

namespace ferry::test {
namespace {

// A segment's inputs and outputs share an allocation, which would hide an overrun. Negating each
// twice moves the values under test into buffers of their own.
Graph with_inner_borders(Graph graph) {
  const auto negate_twice = [&](const std::string& from, const std::string& to) {
    graph.nodes.push_back({"", "Neg", 20, {from}, {to + "-"}, {}});
    graph.nodes.push_back({"", "Neg", 20, {to + "-"}, {to}, {}});
  };
  for (Port& port : graph.inputs) {
    const std::string inner = std::exchange(port.name, port.name + "-outer");
    negate_twice(port.name, inner);
  }
  for (Port& port : graph.outputs) {
    const std::string inner = std::exchange(port.name, port.name + "-result");
    negate_twice(inner, port.name);
  }
  sort_and_check(graph);
  return graph;
}

}  // namespace

bool is_emulated() {
  return std::getenv("FERRY_CUDA_PLUGIN") == nullptr && std::getenv("FERRY_EMULATOR") != nullptr;
}

const char* plugin_under_test() {
  return std::getenv(is_emulated() ? "FERRY_EMULATOR" : "FERRY_CUDA_PLUGIN");
}

std::shared_ptr<cuda::Device> test_gpu() {
  // It is never closed, since CUDA may have unloaded by the time that statics are destroyed.
  static const auto& gpu =
      *new std::shared_ptr<cuda::Device>([]() -> std::shared_ptr<cuda::Device> {
        if (plugin_under_test() == nullptr) return nullptr;
        set_variable("FERRY_EMULATED_GPUS", "8192:8.0");
        return std::make_shared<cuda::Device>(cuda::load_plugin(plugin_under_test()), 0);
      }());
  return gpu;
}

emulator::Counts emulated_counts() {
  return std::exchange(*reinterpret_cast<emulator::Counts* (*)()>(os::find_symbol(
                           std::getenv("FERRY_EMULATOR"), "ferry_emulated_counts"))(),
                       {});
}

int64_t emulated_peak() {
  return reinterpret_cast<int64_t (*)()>(
      os::find_symbol(std::getenv("FERRY_EMULATOR"), "ferry_emulated_peak"))();
}

GpuEngine::GpuEngine(const Graph& source, std::optional<runtime::LayerRange> layers)
    : graph(std::make_shared<Graph>(passes::simplify(source))),
      backend(std::make_shared<cuda::CudaBackend>(
          *graph, layers.value_or(runtime::LayerRange{0, graph->nodes.size()}))),
      engine(graph, {backend, std::make_shared<cpu::CpuBackend>(*cpu::usable_kernels().front(), 1)},
             Precision::float32) {
  backend->use(test_gpu());
}

bool is_wholly_on_gpu(const runtime::Plan& plan) {
  const std::vector<runtime::Layer> layers = plan.layers();
  return std::all_of(layers.begin(), layers.end(),
                     [](const runtime::Layer& layer) { return layer.on_gpu; });
}

void check_gpu_path(const GraphBuilder& builder, const std::vector<std::string>& outputs) {
  const Graph graph = builder.finish(outputs);
  const std::vector<Tensor> expected = reference_engine(graph).run(builder.inputs);
  for (const bool separate : {false, true}) {
    GpuEngine gpu(separate ? with_inner_borders(graph) : graph);
    if (separate) gpu.backend->separate_buffers();
    CHECK((separate || is_wholly_on_gpu(*gpu.engine.plan(runtime::shapes_of(builder.inputs)))));
    // The second run has the other slot, and finds the first one's leavings in the arena.
    for (int run = 0; run < (separate ? 1 : 2); ++run) {
      const std::vector<Tensor> actual = gpu.engine.run(builder.inputs);
      for (size_t i = 0; i < expected.size(); ++i) {
        CAPTURE(separate, run, i);
        CHECK(relative_error(actual[i], expected[i]) < 1e-5);
      }
    }
  }
}

}  // namespace ferry::test
