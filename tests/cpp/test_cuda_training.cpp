// Training with the weights on the GPU, against the reference path in double precision.
#include <cmath>

#include "cuda/platform.h"
#include "gpu_support.h"
#include "processes.h"
#include "training_support.h"

namespace ferry::test {
namespace {

TrainingSetup on_gpu(training::Method method, int64_t room = int64_t{1} << 30) {
  runtime::Gpu gpu;
  gpu.free_bytes = runtime::with_margin(room);
  const auto backend = cuda::kPlatform.make_backend({}, {});
  backend->use(test_gpu());
  TrainingSetup setup{method};
  setup.gpu = {gpu, &cuda::kPlatform, test_gpu(), backend, 1e-3};
  return setup;
}

// Its last two biases have one gradient between them.
Graph regressor(int64_t hidden, const char* activation = "Tanh") {
  GraphBuilder b;
  std::string y = b.input({1, 5});
  y = b.node("Gemm", {y, b.weight(wave({5, hidden}, 1)), b.weight(wave({hidden}, 2))});
  y = b.node("MatMul", {b.node(activation, {y}), b.weight(wave({hidden, 3}, 3))});
  y = b.node("Add", {y, b.weight(wave({3}, 4))});
  return b.finish({b.node("Add", {y, b.weight(wave({3}, 5))})});
}

training::Rows numbers_for(int64_t count, double phase) {
  return {wave({count, 5}, phase), wave({count, 3}, phase + 1)};
}

const training::Aim& regression() {
  static const training::Aim aim = aim_at_numbers({5}, {3});
  return aim;
}

}  // namespace

TEST_CASE("each optimiser takes the reference path's steps on the GPU", "[gpu]") {
  NEED_GPU();
  using training::Method;
  // Atan has no kernel, so with it some values go by way of the host.
  for (const char* activation : {"Tanh", "Atan"}) {
    for (const Method method :
         {Method::adamw(), Method::sgd(), Method{Method::Kind::sgd, 0.1, 0.9}}) {
      CAPTURE(activation, method.moments());
      const Graph graph = regressor(70, activation);
      TrainingRun gpu(graph, regression(), 6, on_gpu(method));
      TrainingRun plain(graph, regression(), 6, {method, nullptr});
      for (const int64_t count : {6, 6, 5}) {
        const training::Rows rows = numbers_for(count, static_cast<double>(count));
        CHECK(std::fabs(gpu.step(rows, 0.01).loss / plain.step(rows, 0.01).loss - 1) < 1e-5);
      }
      CHECK(largest_error(gpu.weights(), plain.weights()) < 1e-5);
      CHECK(largest_error(gpu.weights(), graph.weights) > 1e-3);
      const training::Rows rows = numbers_for(4, 9);
      CHECK(std::fabs(gpu.evaluate(rows).loss / plain.evaluate(rows).loss - 1) < 1e-5);
    }
  }
}

TEST_CASE("a step moves only its rows, its scores and a few numbers", "[gpu]") {
  NEED_EMULATOR();
  GraphBuilder b;
  const std::string hidden = b.node("MatMul", {b.input({1, 5}), b.weight(wave({5, 4000}, 1))});
  const Graph graph = b.finish({b.node("MatMul", {hidden, b.weight(wave({4000, 3}, 2))})});
  TrainingRun run(graph, regression(), 6, on_gpu(training::Method::adamw()));
  run.step(numbers_for(6, 0), 1e-4);
  emulated_counts();
  run.step(numbers_for(6, 1), 1e-4);
  const emulator::Counts counts = emulated_counts();
  CHECK(counts.pinned_up + counts.pageable_up < 1024);
  CHECK(counts.pinned_down + counts.pageable_down < 1024);
  CHECK(counts.launches <= 16);
  CHECK(counts.busy_waits == 0);
}

TEST_CASE("a GPU's memory must hold gradients and moments, and then parts of a batch", "[gpu]") {
  NEED_GPU();
  const Graph graph = regressor(512);
  const training::Method method = training::Method::sgd();
  TrainingRun plain(graph, regression(), 301, {method, nullptr});
  TrainingRun divided(graph, regression(), 301, on_gpu(method, 600'000));
  CHECK(divided.outlook.part < 151);
  for (TrainingRun* run : {&plain, &divided}) {
    for (const int64_t count : {301, 200}) run->step(numbers_for(count, 1), 1e-3);
  }
  CHECK(largest_error(divided.weights(), plain.weights()) < 1e-5);

  constexpr int64_t kWeightBytes = 4 * (9 * 512 + 6);
  const auto error_with = [&](int64_t room) {
    return error_of(
        [&] { TrainingRun(graph, regression(), 1, on_gpu(training::Method::adamw(), room)); });
  };
  CHECK(starts_with(error_with(4 * kWeightBytes - 100), "memory: Holding the weights, their"));
  CHECK(starts_with(error_with(4 * kWeightBytes + 100), "memory: Training on one example"));
  CHECK(error_with(7 * kWeightBytes) == "no error");
}

TEST_CASE("a checkpoint goes from the GPU to the CPU and back", "[gpu]") {
  NEED_GPU();
  const Graph graph = regressor(9);
  const training::Method method = training::Method::adamw();
  TrainingRun unbroken(graph, regression(), 6, {method, nullptr});
  std::optional<training::Checkpoint> checkpoint;
  for (const bool uses_gpu : {true, false, true}) {
    TrainingRun run(graph, regression(), 6, uses_gpu ? on_gpu(method) : TrainingSetup{method});
    if (checkpoint) run.trainer.restore(*checkpoint);
    const training::Rows rows = numbers_for(6, static_cast<double>(run.trainer.steps()));
    for (TrainingRun* each : {&run, &unbroken}) each->step(rows, 0.05);
    checkpoint = run.trainer.checkpoint();
  }
  CHECK(checkpoint->step == 3);
  CHECK(largest_error(checkpoint->tensors, unbroken.trainer.checkpoint().tensors) < 1e-5);
}

TEST_CASE("a weight that overflows on the GPU stops the training", "[gpu]") {
  NEED_GPU();
  TrainingRun run(regressor(9), regression(), 6, on_gpu(training::Method::sgd()));
  run.step(numbers_for(6, 0), 0.01);
  CHECK(
      starts_with(error_of([&] { run.step(numbers_for(6, 0), HUGE_VAL); }), "training: A weight"));
}

TEST_CASE("a GPU whose first batch is wrong does not train", "[gpu]") {
  NEED_EMULATOR();
  const auto error_with = [](const char* fault) {
    TrainingRun run(regressor(9), regression(), 7, on_gpu(training::Method::sgd()));
    set_variable("FERRY_EMULATED_FAULT", fault);
    std::string error = error_of([&] { run.step(numbers_for(7, 0), 0.01); });
    set_variable("FERRY_EMULATED_FAULT", nullptr);
    return error;
  };
  CHECK(contains(error_with("wrong-product:9"), "answer on the first batch:"));
  // Only the products that make gradients are as deep as the batch.
  CHECK(contains(error_with("wrong-product:7,wrong-by:50"), "the first batch's gradients"));
  CHECK(error_with(nullptr) == "no error");
}

}  // namespace ferry::test
