// Whole graphs on the GPU: splits, batches that overlap, errors and memory.
#include <iostream>

#include "core/strided.h"
#include "formats/load.h"
#include "gpu_support.h"
#include "os/child.h"
#include "os/files.h"
#include "processes.h"
#include "runtime/comparison.h"

using namespace ferry;
using namespace ferry::test;

namespace {

// A residual block, a depthwise convolution and a dense head.
std::string small_network(GraphBuilder& b, int64_t batch) {
  const Attributes padded{{"pads", Attribute::of_ints({1, 1, 1, 1})}};
  const std::string stem = b.node(
      "Relu", {b.node("Conv", {b.input({batch, 3, 30, 22}), b.weight({16, 3, 3, 3})}, padded)});
  const std::string branch =
      b.batch_norm(b.node("Conv", {stem, b.weight({16, 16, 3, 3})}, padded), 16);
  const std::string spatial =
      b.node("Conv", {b.node("Relu", {b.node("Add", {branch, stem})}), b.weight({16, 1, 3, 3})},
             {{"group", Attribute::of_int(16)}});
  return b.node("MatMul",
                {b.node("Flatten", {b.node("GlobalAveragePool", {spatial})}), b.weight({16, 5})});
}

// Feeds batch after batch, and keeps what comes back.
class ListFeed final : public runtime::Feed {
 public:
  void fill_input(size_t /*index*/, const Tensor& input, char* /*spare*/) override {
    input.assign(inputs.at(filled++));
    most_under_way = std::max(most_under_way, filled - outputs.size());
  }

  void take_output(size_t /*index*/, const Tensor& output, char* /*spare*/) override {
    outputs.emplace_back(output.dtype(), output.shape()).assign(output);
  }

  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  size_t filled = 0;
  size_t most_under_way = 0;
};

// Returns the outputs. A smaller batch follows, as at the end of a prediction.
std::vector<Tensor> check_planned_memory(const Graph& graph, const std::vector<Tensor>& inputs,
                                         const std::string& name) {
  emulated_peak();
  const int64_t before = emulated_peak();
  GpuEngine gpu(graph);
  const int64_t planned = gpu.engine.plan(runtime::shapes_of(inputs))->needs().device();
  std::vector<Tensor> outputs = gpu.engine.run(inputs);
  Shape one = inputs[0].shape();
  one[0] = 1;
  gpu.engine.run({random_tensor(one)});
  const int64_t peak = emulated_peak() - before;
  if (!name.empty())
    std::cout << name << ": planned " << planned << " bytes, peak " << peak << "\n";
  CHECK(planned >= peak);
  CHECK(static_cast<double>(planned) <= 1.15 * static_cast<double>(peak));
  return outputs;
}

// As tools/peers/case_files.py writes it.
Tensor read_case_array(const std::string& path) {
  const Bytes bytes = file_bytes(path);
  const int64_t rank = Tensor::view(DType::i32, {}, bytes.view.data()).to_ints()[0];
  const Shape shape = Tensor::view(DType::i32, {rank}, bytes.view.data() + 4).to_ints();
  const Ints reversed = row_major_strides({shape.rbegin(), shape.rend()});
  Tensor array(DType::f32, shape);
  gather_strided(bytes.view.data() + 4 * (rank + 1), {reversed.rbegin(), reversed.rend()},
                 array.data(), shape, 4);
  return array;
}

}  // namespace

TEST_CASE("a graph can be split between GPU and CPU at any layer", "[gpu]") {
  NEED_GPU();
  GraphBuilder b;
  const Graph graph = b.finish({small_network(b, 2)});
  const Tensor expected = reference_engine(graph).run(b.inputs)[0];
  const size_t count = GpuEngine(graph).graph->nodes.size();
  for (size_t cut = 0; cut <= count; ++cut) {
    for (const runtime::LayerRange layers :
         {runtime::LayerRange{0, cut}, runtime::LayerRange{cut, count}}) {
      CAPTURE(layers.first, layers.last);
      GpuEngine gpu(graph, layers);
      CHECK(is_wholly_on_gpu(*gpu.engine.plan(runtime::shapes_of(b.inputs))) ==
            (layers.size() == count));
      CHECK(relative_error(gpu.engine.run(b.inputs)[0], expected) < 1e-5);
    }
  }
}

TEST_CASE("an operator without a GPU kernel runs on the CPU in the same graph", "[gpu]") {
  NEED_GPU();
  GraphBuilder b;
  const std::string before = b.node("Relu", {b.input({3, 5})});
  const std::string between = b.node("Atan", {b.node("Transpose", {b.node("Atan", {before})})});
  const Graph graph = b.finish({b.node("MatMul", {before, between})});
  GpuEngine gpu(graph);
  std::vector<bool> on_gpu;
  for (const runtime::Layer& layer : gpu.engine.plan({{3, 5}})->layers())
    on_gpu.push_back(layer.on_gpu);
  // The lone Transpose is not worth two copies.
  CHECK(on_gpu == std::vector{true, false, false, false, true});
  CHECK(relative_error(gpu.engine.run(b.inputs)[0], reference_engine(graph).run(b.inputs)[0]) <
        1e-5);
}

TEST_CASE("batches overlap on the GPU, and keep their order", "[gpu]") {
  NEED_GPU();
  GraphBuilder b;
  const Graph graph = b.finish({small_network(b, 2)});
  GpuEngine gpu(graph);
  ListFeed feed;
  for (int i = 0; i < 5; ++i) feed.inputs.push_back(random_tensor(b.inputs[0].shape()));
  gpu.engine.run(*gpu.engine.plan(runtime::shapes_of(b.inputs)), feed, 5);
  CHECK(feed.most_under_way == 2);
  for (size_t i = 0; i < 5; ++i)
    CHECK(relative_error(feed.outputs.at(i), reference_engine(graph).run({feed.inputs[i]})[0]) <
          1e-5);
}

TEST_CASE("a bad index on the GPU is an input error, and the next run is sound", "[gpu]") {
  NEED_GPU();
  GraphBuilder b;
  const Graph graph = b.finish({b.node("Gather", {b.weight({6, 8}), b.input({2}, DType::i64)})});
  GpuEngine gpu(graph);
  ListFeed feed;
  feed.inputs = {Tensor::of_ints({0, 1}), Tensor::of_ints({5, 6}), Tensor::of_ints({2, 3})};
  CHECK(error_of([&] { gpu.engine.run(*gpu.engine.plan({{2}}), feed, 3); }) ==
        "input: \"v0\" (Gather): The index 6 is outside a table of 6 entries.");
  const std::vector<Tensor> good{Tensor::of_ints({-6, 5})};
  CHECK(relative_error(gpu.engine.run(good)[0], reference_engine(graph).run(good)[0]) == 0);
}

TEST_CASE("TF32 is used only when it is allowed", "[gpu]") {
  NEED_GPU();
  GraphBuilder b;
  const Graph graph = b.finish({b.node("MatMul", {b.input({256, 256}), b.weight({256, 256})})});
  const Tensor expected = reference_engine(graph).run(b.inputs)[0];
  GpuEngine gpu(graph);
  CHECK(relative_error(gpu.engine.run(b.inputs)[0], expected) < 1e-5);
  gpu.backend->allow_tf32(true);
  const double error = relative_error(gpu.engine.run(b.inputs)[0], expected);
  CHECK(error < 5e-3);
  // A real GPU before compute capability 8.0 has no TF32.
  if (is_emulated()) CHECK(error > 2e-5);
}

TEST_CASE("comparing layers finds the first that differs", "[gpu]") {
  NEED_EMULATOR();
  GraphBuilder b;
  GpuEngine gpu(b.finish({small_network(b, 1)}));
  runtime::Engine reference(gpu.graph, {}, Precision::float64);
  set_variable("FERRY_EMULATED_FAULT", "wrong-product:144");
  const std::vector<runtime::LayerError> layers =
      runtime::compare_layers(gpu.engine, reference, b.inputs);
  set_variable("FERRY_EMULATED_FAULT", nullptr);
  CHECK(layers.at(0).error < 1e-5);
  CHECK(layers.at(1).error > 1e-2);
  CHECK(layers.at(1).layer.nodes.size() == 4);
}

TEST_CASE("planned GPU memory is at least the peak, and within 15% of it", "[gpu]") {
  NEED_EMULATOR();
  for (const int64_t batch : {1, 7, 100}) {
    GraphBuilder b;
    const Graph graph = b.finish({small_network(b, batch)});
    check_planned_memory(graph, b.inputs, "");
  }
}

TEST_CASE("the benchmark's models run wholly on the GPU, with their peers' answers", "[gpu]") {
  NEED_GPU();
  const char* folder = std::getenv("FERRY_MODELS");
  if (folder == nullptr) SKIP("FERRY_MODELS names no folder of exported models.");
  for (const char* name : {"mlp", "lenet", "resnet18", "resnet50", "mobilenet-v2", "encoder"}) {
    CAPTURE(name);
    const std::string stem = cat({folder, "/", name});
    const Graph graph = formats::read_model({stem + ".onnx"}).graph;
    const std::vector<Tensor> inputs{read_case_array(stem + ".input")};
    CHECK(is_wholly_on_gpu(*GpuEngine(graph).engine.plan(runtime::shapes_of(inputs))));
    const Tensor actual = (is_emulated() ? check_planned_memory(graph, inputs, name)
                                         : GpuEngine(graph).engine.run(inputs))[0];
    const double error = relative_error(actual, read_case_array(stem + ".expected"));
    std::cout << name << ": relative error " << error << "\n";
    CHECK(error < 1e-4);
  }
}

TEST_CASE("the emulator catches planted bugs", "[gpu]") {
  NEED_EMULATOR();
  const auto succeeds = [](const char* bug) {
    const std::string program =
        os::folder_of(std::getenv("FERRY_EMULATOR")) + "/ferry-planted-bugs";
    return os::Child({program, bug}, {}).ending(60).value().status == 0;
  };
  CHECK(succeeds("none"));
  for (const char* bug : {"host-dereference", "host-operand", "missing-synchronise",
                          "missing-barrier", "missing-bounds-check", "wrong-stream",
                          "illegal-leading-dimension", "wrong-leading-dimension", "misaligned",
                          "uninitialised", "empty-grid", "divergent-shuffle"}) {
    CAPTURE(bug);
    CHECK_FALSE(succeeds(bug));
  }
}
