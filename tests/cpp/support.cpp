#include "support.h"

#include <cmath>
#include <filesystem>
#include <fstream>
#include <utility>

#include "core/graph_check.h"
#include "cpu/cpu_backend.h"
#include "os/child.h"
#include "os/files.h"
#include "passes/simplify.h"

namespace ferry::test {

Tensor random_tensor(const Shape& shape, DType dtype) {
  // Test cases run in random order, and each must see the same values wherever it comes.
  static std::mt19937 generator;
  static std::string seeded_for;
  const std::string test = is_playing ? "" : Catch::getResultCapture().getCurrentTestName();
  if (std::exchange(seeded_for, test) != test) generator.seed(1);
  std::vector<double> values(element_count(shape));
  for (double& value : values) value = std::uniform_real_distribution<double>(-1, 1)(generator);
  return Tensor::of_reals(dtype, shape, values);
}

std::string error_of(const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    return cat(
        {name_of(error.kind), ": ", error.layer, error.layer.empty() ? "" : ": ", error.message});
  }
  return "no error";
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string operators_in(const Graph& graph) {
  std::vector<std::string> names;
  names.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) names.push_back(node.op);
  return join(names, " ");
}

std::string GraphBuilder::input(const Shape& shape, DType dtype) {
  inputs.push_back(random_tensor(shape, dtype));
  graph_.inputs.push_back({cat({"x", graph_.inputs.size()}), dtype, std::nullopt});
  return graph_.inputs.back().name;
}

std::string GraphBuilder::weight(const Tensor& value) {
  return graph_.weights.emplace(cat({"w", graph_.weights.size()}), value).first->first;
}

std::string GraphBuilder::node(const char* op, std::vector<std::string> operands,
                               Attributes attributes) {
  std::string name = cat({"v", graph_.nodes.size()});
  graph_.nodes.push_back({name, op, 24, std::move(operands), {name}, std::move(attributes)});
  return name;
}

std::string GraphBuilder::batch_norm(const std::string& x, int64_t channels) {
  const std::string variance = node("Exp", {weight({channels})});
  return node("BatchNormalization",
              {x, weight({channels}), weight({channels}), weight({channels}), variance});
}

Graph GraphBuilder::finish(const std::vector<std::string>& outputs) const {
  Graph graph = graph_;
  for (const std::string& name : outputs) graph.outputs.push_back({name, DType::f32, std::nullopt});
  sort_and_check(graph);
  ops::check_support(graph);
  return graph;
}

runtime::Engine fast_engine(const Graph& graph, const cpu::Kernels& kernels, int threads,
                            runtime::MemoryBudget budget) {
  return {std::make_shared<Graph>(passes::simplify(graph)),
          {std::make_shared<cpu::CpuBackend>(kernels, threads)},
          Precision::float32,
          std::move(budget)};
}

runtime::Engine reference_engine(const Graph& graph) {
  return {std::make_shared<Graph>(graph), {}, Precision::float64};
}

void check_fast_path(const GraphBuilder& builder, const std::vector<std::string>& outputs) {
  const Graph graph = builder.finish(outputs);
  const std::vector<Tensor> expected = reference_engine(graph).run(builder.inputs);
  std::vector<const cpu::Kernels*> sets = cpu::usable_kernels();
  sets.push_back(&kWideKernels);
  const auto simplified = std::make_shared<Graph>(passes::simplify(graph));
  const auto check = [&](const cpu::Kernels* kernels, int threads, cpu::Packing packing) {
    runtime::Engine engine(simplified,
                           {std::make_shared<cpu::CpuBackend>(*kernels, threads, packing)},
                           Precision::float32);
    // The second run finds the first one's leavings in the arena.
    engine.run(builder.inputs);
    const std::vector<Tensor> actual = engine.run(builder.inputs);
    for (size_t i = 0; i < expected.size(); ++i) {
      CAPTURE(kernels->name, threads, packing, i);
      CHECK(relative_error(actual[i], expected[i]) < 1e-5);
    }
  };
  for (const cpu::Kernels* kernels : sets) {
    for (const int threads : {1, 3}) check(kernels, threads, cpu::Packing::roomy);
  }
  check(sets.front(), 2, cpu::Packing::each_run);
}

std::pair<channel::Channel, channel::Channel> parent_and_worker() {
  using channel::Channel;
  const os::Descriptor shared = os::create_memory_file("test");
  os::fix_size(shared, Channel::kSharedBytes);
  const auto map = [&] {
    return os::map_file(shared, Channel::kSharedBytes, os::Access::shared_write);
  };
  auto sockets = os::socket_pair();
  return {Channel(std::move(sockets.first), map(), channel::Side::parent),
          Channel(std::move(sockets.second), map(), channel::Side::worker)};
}

Bytes bytes_of(std::string_view text) {
  const auto copy = std::make_shared<Tensor>(DType::u8, Shape{static_cast<int64_t>(text.size())});
  text.copy(copy->data(), text.size());
  return {{copy->data(), text.size()}, copy};
}

Bytes file_bytes(const std::string& path) { return os::map_whole(os::open_regular_file(path)); }

ScratchFolder::ScratchFolder() {
  std::filesystem::path folder;
  for (int i = 0; folder.empty() || !std::filesystem::create_directory(folder); ++i)
    folder = std::filesystem::temp_directory_path() / cat({"ferry-test-", os::own_pid(), "-", i});
  path_ = folder.generic_u8string();
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(std::filesystem::u8path(path_), ignored);
}

std::string ScratchFolder::write(const std::string& name, std::string_view contents) const {
  const std::filesystem::path file = std::filesystem::u8path(cat({path_, "/", name}));
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << contents;
  return cat({path_, "/", name});
}

}  // namespace ferry::test
