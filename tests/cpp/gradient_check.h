// Checks a differentiated graph against finite differences, and the fast path against that.
#pragma once

#include <cmath>

#include "core/noise.h"
#include "cpu/cpu_backend.h"
#include "gpu_support.h"
#include "passes/differentiate.h"

namespace ferry::test {

// A graph with the sum of its float outputs, each weighed at random, as a new first output.
inline Graph with_loss(Graph graph, const std::vector<Shape>& shapes) {
  const passes::Program program = passes::specialize(graph, shapes);
  NetworkBuilder net(graph);
  std::string loss = net.number(0);
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const Tensor& output = program.tensor(program.outputs[i]);
    if (!is_float(output.dtype())) continue;
    const std::string weighed =
        net.step("Mul", {graph.outputs[i].name, net.constant(random_tensor(output.shape()))});
    loss = net.step("Add",
                    {net.step("ReduceSum", {weighed}, {{"keepdims", Attribute::of_int(0)}}), loss});
  }
  graph.outputs = {{loss, DType::f32, std::nullopt}};
  return graph;
}

// One training step's graph, with values for all its inputs.
struct GradientTrial {
  GradientTrial(const Graph& model, const std::vector<Tensor>& data,
                const std::vector<std::string>& trained)
      : source(with_loss(model, runtime::shapes_of(data))),
        result(passes::differentiate(source, runtime::shapes_of(data), trained)),
        inputs(data),
        first_weight(data.size()),
        weights(trained.size()) {
    for (size_t i = data.size(); i < result.graph.inputs.size(); ++i)
      inputs.push_back(source.weights.at(result.graph.inputs[i].name));
  }

  static std::vector<Tensor> run(runtime::Engine& engine, const std::vector<Tensor>& values,
                                 int64_t seed = 1) {
    const noise::Seeding seeding({seed});
    return engine.run(values);
  }

  // The loss, the gradients and the new statistics, on the reference path.
  std::vector<Tensor> outputs(int64_t seed = 1) const {
    runtime::Engine engine = reference_engine(result.graph);
    return run(engine, inputs, seed);
  }

  // Each weight is moved in a random direction, along which any wrong element would show.
  void check_differences() const {
    constexpr double kStep = 1e-6;
    runtime::Engine engine = reference_engine(result.graph);
    const std::vector<Tensor> at_start = run(engine, inputs);
    for (size_t i = 0; i < weights; ++i) {
      const Tensor& weight = inputs[first_weight + i];
      REQUIRE(at_start[1 + i].shape() == weight.shape());
      const std::vector<double> direction = random_tensor(weight.shape()).to_reals();
      const auto loss_at = [&](double distance) {
        std::vector<double> moved = weight.to_reals();
        for (size_t j = 0; j < moved.size(); ++j) moved[j] += distance * direction[j];
        std::vector<Tensor> values = inputs;
        values[first_weight + i] = Tensor::of_reals(DType::f64, weight.shape(), moved);
        return run(engine, values)[0].to_reals()[0];
      };
      const std::vector<double> gradient = at_start[1 + i].to_reals();
      double slope = 0;
      double size = 0;
      for (size_t j = 0; j < gradient.size(); ++j) {
        slope += gradient[j] * direction[j];
        size += std::fabs(gradient[j] * direction[j]);
      }
      const double measured = (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep);
      CAPTURE(i, slope, measured);
      CHECK(std::fabs(slope - measured) <= 1e-6 * size + 1e-8);
    }
  }

  void check_kernels(const cpu::Kernels& kernels, int threads) const {
    const std::vector<Tensor> expected = outputs();
    runtime::Engine engine = fast_engine(result.graph, kernels, threads);
    run(engine, inputs, 2);  // leaves other values in the arena
    const std::vector<Tensor> actual = run(engine, inputs);
    for (size_t i = 1; i < expected.size(); ++i) {
      CAPTURE(kernels.name, threads, i);
      CHECK(relative_error(actual[i], expected[i]) < 2e-5);
    }
  }

  // Twice, to the same bits, with an allocation for each tensor.
  void check_gpu() const {
    const std::vector<Tensor> expected = outputs();
    GpuEngine gpu(result.graph);
    gpu.backend->separate_buffers();
    const std::vector<Tensor> actual = run(gpu.engine, inputs);
    run(gpu.engine, inputs, 2);
    const std::vector<Tensor> again = run(gpu.engine, inputs);
    for (size_t i = 1; i < expected.size(); ++i) {
      CAPTURE(i);
      CHECK(relative_error(actual[i], expected[i]) < 2e-5);
      CHECK(again[i].to_reals() == actual[i].to_reals());
    }
  }

  // The operators that the CPU's back end would leave to the reference path.
  std::string slow_operators() const {
    const cpu::CpuBackend backend(kWideKernels, 1);
    const passes::Program program = passes::specialize(result.graph, result.input_shapes);
    std::vector<std::string> names;
    for (const passes::Operation& operation : program.operations) {
      if (!backend.supports(program.call(operation))) names.push_back(operation.node->op);
    }
    return join(names, " ");
  }

  Graph source;
  passes::Differentiated result;
  std::vector<Tensor> inputs;
  size_t first_weight;
  size_t weights;
};

}  // namespace ferry::test
