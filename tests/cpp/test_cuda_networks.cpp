// The benchmark's networks, as tools/peers/torch_models.py exports them into FERRY_MODELS.
#include <cmath>
#include <filesystem>
#include <iostream>

#include "formats/load.h"
#include "gpu_rules_support.h"

using namespace ferry;
using namespace ferry::test;

TEST_CASE("no benchmark network leaves the GPU, or takes more launches than it did", "[gpu]") {
  NEED_EMULATOR();
  const char* folder = std::getenv("FERRY_MODELS");
  if (folder == nullptr) SKIP("FERRY_MODELS names no folder of exported models.");
  struct Network {
    const char* name;
    int launches[2];  // for one example, in single and in half precision
  };
  int found = 0;
  for (const Network& network : {Network{"mlp", {4, 9}},
                                 {"lenet", {13, 18}},
                                 {"resnet18", {44, 63}},
                                 {"resnet50", {77, 122}},
                                 {"mobilenet-v2", {74, 98}},
                                 {"encoder", {66, 104}},
                                 {"densenet121", {845, 963}},
                                 {"efficientnet-b0", {169, 208}},
                                 {"convnext-tiny", {124, 148}},
                                 {"shufflenet-v2", {122, 132}},
                                 {"unet", {33, 43}},
                                 {"narrow-unet", {23, 23}},
                                 {"lstm", {407, 412}},
                                 {"odd-widths", {10, 16}},
                                 {"vgg11", {24, 34}},
                                 {"googlenet", {129, 163}},
                                 {"regnet-y", {174, 219}},
                                 {"squeezenet", {56, 68}},
                                 {"deeplab", {122, 150}},
                                 {"detector", {142, 160}},
                                 {"local-response", {15, 20}},
                                 {"signals", {14, 20}},
                                 {"volumes", {16, 19}},
                                 {"generator", {10, 15}}}) {
    CAPTURE(network.name);
    const std::string path = cat({folder, "/", network.name, ".onnx"});
    if (!std::filesystem::exists(path)) continue;
    ++found;
    const Graph graph = formats::read_model({path}).graph;
    Shape shape = graph.inputs[0].shape.value();
    shape[0] = 1;
    // With the variance for which the networks' batch norms were settled.
    std::vector<double> values = random_tensor(shape).to_reals();
    for (double& value : values) value *= std::sqrt(3);
    const std::vector<Tensor> inputs{Tensor::of_reals(DType::f32, shape, values)};
    const Tensor expected = fast_engine(graph, *cpu::usable_kernels().front(), 1).run(inputs)[0];
    for (const bool half : {false, true}) {
      GpuEngine gpu(graph);
      if (half) gpu.backend->use_half();
      CHECK(is_wholly_on_gpu(*gpu.engine.plan({shape})));
      const double error = relative_error(gpu.engine.run(inputs)[0], expected);
      emulated_counts();
      gpu.engine.run(inputs);
      const double launches = emulated_counts().launches;
      std::cout << network.name << (half ? ", half: " : ": ") << launches
                << " launches, relative error " << error << "\n";
      CHECK(error < (half ? 1e-2 : 1e-4));
      CHECK(launches <= network.launches[half ? 1 : 0]);
    }
  }
  CHECK(found > 0);
}
