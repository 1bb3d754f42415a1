// Serves bench/gpu_speed.py: runs a model on the GPU once for each line on standard input, and
// prints the seconds that it took, from rows in ordinary host memory to results there.
//
// Usage: ferry-gpu-timer PLUGIN MODEL.onnx ROWS
#include <cstring>
#include <iostream>

#include "cuda/cuda_backend.h"
#include "formats/load.h"
#include "passes/simplify.h"
#include "runtime/batching.h"
#include "worker/example.h"

namespace {

using namespace ferry;

class RowFeed final : public runtime::Feed {
 public:
  RowFeed(const Tensor& input, const Tensor& output)
      : next_input_(input.data()), next_output_(output.data()) {}

  void fill_input(size_t /*index*/, const Tensor& input, char* /*spare*/) override {
    std::memcpy(input.data(), std::exchange(next_input_, next_input_ + input.bytes()),
                input.bytes());
  }

  void take_output(size_t /*index*/, const Tensor& output, char* /*spare*/) override {
    std::memcpy(std::exchange(next_output_, next_output_ + output.bytes()), output.data(),
                output.bytes());
  }

 private:
  const char* next_input_;
  char* next_output_;
};

void serve(const char* plugin, const char* path, int64_t count) {
  const Model model = formats::read_model({path});
  const auto graph = std::make_shared<Graph>(passes::simplify(model.graph));
  const auto backend =
      std::make_shared<cuda::CudaBackend>(*graph, runtime::LayerRange{0, graph->nodes.size()});
  backend->use(std::make_shared<cuda::Device>(cuda::load_plugin(plugin), 0));
  runtime::Engine engine(graph, {backend}, Precision::float32);
  const Shape declared = graph->inputs.at(0).shape.value();
  const runtime::RowModel rows =
      runtime::study_rows(*graph, {Shape(declared.begin() + 1, declared.end())}, 1);
  const Tensor input = worker::example_inputs(model, rows.input_shapes(count)).at(0);
  const Tensor output(DType::f32, {count, element_count(rows.outputs.at(0).shape)});
  const int64_t batch = std::min(count, rows.preferred_gpu_batch);
  for (std::string line; std::getline(std::cin, line);) {
    runtime::Stopwatch whole;
    RowFeed feed(input, output);
    engine.run(*runtime::plan_rows(engine, rows, batch), feed, count / batch);
    if (count % batch != 0) engine.run(*runtime::plan_rows(engine, rows, count % batch), feed);
    whole.lap(nullptr);
    std::cout << whole.seconds_for(nullptr) << '\n' << std::flush;
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 4) fail(ErrorKind::input, {"Usage: ferry-gpu-timer PLUGIN MODEL.onnx ROWS"});
    serve(argv[1], argv[2], parse_integer(argv[3]).value());
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return EXIT_FAILURE;
  }
}
