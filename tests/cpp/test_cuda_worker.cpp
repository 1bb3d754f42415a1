// The real worker and its probes on a GPU: one that is free, one that is full, and after a kill.
#include <iostream>
#include <thread>

#include "channel/request.h"
#include "formats/ferry/ferry_file.h"
#include "gpu_support.h"
#include "processes.h"
#include "worker_support.h"

using namespace ferry;
using namespace ferry::test;

namespace {

constexpr int64_t kMebibyte = 1 << 20;
constexpr int64_t kDenseWidth = 300;

// Workers that start while it lasts use the plug-in under test.
class GpuForWorkers {
 public:
  GpuForWorkers() { set_variable("FERRY_CUDA_PLUGIN", plugin_.c_str()); }
  GpuForWorkers(const GpuForWorkers&) = delete;
  GpuForWorkers& operator=(const GpuForWorkers&) = delete;
  ~GpuForWorkers() {
    if (!is_emulated_) return;
    for (const char* name : {"FERRY_CUDA_PLUGIN", "FERRY_EMULATED_FAULT"})
      set_variable(name, nullptr);
    set_variable("FERRY_EMULATED_GPUS", "8192:8.0");
  }

  // Takes all but so much of its memory. Each process has an emulated GPU of its own, which is
  // instead made that small, with a cuBLAS that needs room to start.
  void leave(int64_t mebibytes) {
    held_.clear();
    if (!is_emulated_) return take_all_but(mebibytes * kMebibyte);
    set_variable("FERRY_EMULATED_GPUS", cat({mebibytes, ":8.0"}).c_str());
    set_variable("FERRY_EMULATED_FAULT", "library:250");
  }

  void take_all_but(int64_t bytes) {
    for (int64_t block = 1024 * kMebibyte; block >= 2 * kMebibyte; block /= 2) {
      const auto take = [&] { held_.push_back(test_gpu()->allocate(block)); };
      while (test_gpu()->free_bytes() - block >= bytes && error_of(take) == "no error") continue;
    }
  }

 private:
  bool is_emulated_ = is_emulated();
  std::string plugin_ = plugin_under_test();
  std::vector<cuda::Memory> held_;
};

// Its model is one dense layer.
class DenseWorker : public Worker {
 public:
  explicit DenseWorker(const char* device) : Worker(model_file(), {}, device) {}

  // The device that gave the right answer, with any fall-back's status; or the kind of error.
  std::string predict(int64_t rows) {
    const Json planned = plan(rows);
    if (planned["result"].is_null()) return failure_in(planned);
    const Tensor input = random_tensor({kDenseWidth, rows});
    send_run(planned["result"], input);
    const Json reply = supervisor.await(120).value();
    if (reply["result"].is_null()) return failure_in(reply);
    CHECK(relative_error(outputs_.at(0).at(0), expected_for(input)) < 1e-5);
    const Json& placement = planned["result"]["placement"];
    return placement["device"].string() +
           (placement["fallback"].is_true() ? " for " + placement["status"].string() : "");
  }

  Json plan(int64_t rows) {
    Json examples = Json::array();
    examples.push(Ints{kDenseWidth});
    return ask(Json::object(
        {{"command", "plan_rows"}, {"examples", examples}, {"rows", rows}, {"batch_size", 400}}));
  }

  void send_run(const Json& planned, const Tensor& input) {
    supervisor.send(Json::object({{"command", "run"}, {"plan", planned.at("id")}}),
                    std::make_unique<channel::StackedTransfer>(
                        channel::StackedTransfer::Arrays{{input}}, outputs_, planned));
  }

 private:
  static const Tensor& weights() {
    static const Tensor only = random_tensor({kDenseWidth, 20});
    return only;
  }

  static os::Descriptor model_file() {
    GraphBuilder b;
    Model model;
    model.graph = b.finish({b.node("MatMul", {b.input({1, kDenseWidth}), b.weight(weights())})});
    model.graph.inputs[0].shape = Shape{kOpenSize, kDenseWidth};
    os::Descriptor file = os::create_memory_file("ferry-model");
    formats::FerryLayout(model).write_to(file);
    os::seal(file);
    return file;
  }

  // Both have a row for each of R's columns.
  static Tensor expected_for(const Tensor& input) {
    GraphBuilder b;
    const std::string y = b.node("Gemm", {b.weight(weights()), b.input(input.shape())},
                                 {{"transA", Attribute::of_int(1)}});
    return reference_engine(b.finish({y})).run({input})[0];
  }

  static std::string failure_in(const Json& reply) {
    const Json& error = reply.at("error");
    return error["on_gpu"].is_true() && error["kind"].string() == "memory" ? "memory error"
                                                                           : error.dump();
  }

  channel::StackedTransfer::Arrays outputs_;
};

}  // namespace

TEST_CASE("a worker finds the GPU by a probe, and predicts on it", "[gpu-worker]") {
  NEED_GPU();
  const bool is_real = !is_emulated();
  const GpuForWorkers gpu;
  DenseWorker worker("auto");
  const Json survey = worker.ask(Json::object({{"command", "survey"}})).at("result");
  CHECK(survey.at("gpus").at(0).at("usable").is_true());
  for (const int64_t rows : {1, 37, 1000}) CHECK(starts_with(worker.predict(rows), "gpu:"));
  const std::string log = join(worker.supervisor.log_tail(), "\n");
  CHECK_FALSE(contains(log, "would not pin"));
  if (is_real) std::cout << survey.dump() << "\n" << log << "\n";
}

TEST_CASE("however full the GPU is, a worker answers or says that memory is short",
          "[gpu-worker]") {
  NEED_GPU();
  const bool is_real = !is_emulated();
  GpuForWorkers gpu;
  // A real context takes some hundreds, and then cuBLAS and its kernels take more.
  const Ints amounts = is_real ? Ints{0, 200, 400, 500, 550, 600, 650, 700, 800, 1000, 3000}
                               : Ints{0, 100, 200, 3000};
  for (const int64_t mebibytes : amounts) {
    gpu.leave(mebibytes);
    const std::string automatic = DenseWorker("auto").predict(500);
    const std::string strict = DenseWorker("gpu:0").predict(500);
    if (is_real) std::cout << mebibytes << " MiB left: " << automatic << "; " << strict << "\n";
    CAPTURE(mebibytes, automatic, strict);
    // After that error R starts a worker on the CPU.
    CHECK((starts_with(automatic, "gpu:") || automatic == "cpu for memory" ||
           automatic == "memory error"));
    CHECK((strict == "gpu:0" || strict == "memory error"));
    if (mebibytes == 0) CHECK(strict == "memory error");
    if (mebibytes == amounts.back()) CHECK(strict == "gpu:0");
  }
}

TEST_CASE("a GPU that fills after a model is placed leaves its worker sound", "[gpu-worker]") {
  NEED_GPU();
  const bool is_real = !is_emulated();
  std::optional<GpuForWorkers> gpu(std::in_place);
  if (!is_real) set_variable("FERRY_EMULATED_FAULT", "oom:3");
  DenseWorker worker("gpu:0");
  REQUIRE(worker.predict(1) == "gpu:0");
  // The emulated memory is really the host's, so little of it is taken.
  const int64_t left = is_real ? 0 : test_gpu()->free_bytes() - 22 * kMebibyte;
  gpu->take_all_but(left);
  CHECK(test_gpu()->free_bytes() < left + 16 * kMebibyte);
  const std::string outcome = worker.predict(400);
  CAPTURE(outcome);
  CHECK((outcome == "memory error" || (is_real && outcome == "gpu:0")));
  gpu.reset();
  CHECK(worker.predict(400) == "gpu:0");
}

TEST_CASE("a worker that is killed in a run gives the GPU back to the next", "[gpu-worker]") {
  NEED_GPU();
  const GpuForWorkers gpu;
  const int64_t before = test_gpu()->free_bytes();
  DenseWorker killed("gpu:0");
  REQUIRE(killed.predict(400) == "gpu:0");
  // It is far more than the ring holds, so the worker is still waiting for most of it.
  const Tensor input(DType::f32, {kDenseWidth, 20000});
  std::fill_n(input.data<float>(), input.count(), 1.0F);
  killed.send_run(killed.plan(20000).at("result"), input);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  destroy(killed.supervisor.pid());
  CHECK_FALSE(killed.supervisor.await(60));
  CHECK(killed.supervisor.failure());
  const auto is_back = [&] { return test_gpu()->free_bytes() > before - 32 * kMebibyte; };
  for (int i = 0; i < 100 && !is_back(); ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  CHECK(is_back());
  CHECK(DenseWorker("gpu:0").predict(400) == "gpu:0");
}
