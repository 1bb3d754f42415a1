#include "worker_support.h"

#include "channel/request.h"
#include "formats/ferry/ferry_file.h"
#include "os/environment.h"
#include "support.h"

namespace ferry::test {
namespace {

os::Descriptor squaring_model_file() {
  GraphBuilder b;
  const std::string x = b.input({1, 3});
  Model model;
  model.graph = b.finish({b.node("Mul", {x, x})});
  model.graph.inputs[0].shape = Shape{-1, 3};
  os::Descriptor file = os::create_memory_file("ferry-model");
  formats::FerryLayout(model).write_to(file);
  os::seal(file);
  return file;
}

}  // namespace

Worker::Worker(const os::Descriptor& model_file, const Json& source, const char* device)
    : supervisor({os::variable("FERRY_TEST_WORKER").value_or(FERRY_WORKER)}, model_file) {
  const Json reply = ask(Json::object({{"command", "open"},
                                       {"source", source},
                                       {"device", device},
                                       {"precision", "single"},
                                       {"threads", 1},
                                       {"probe_timeout", 30}}));
  if (!reply["error"].is_null()) throw std::runtime_error(reply.dump());
  description = reply["result"]["description"];
}

Json Worker::ask(const Json& command, std::unique_ptr<channel::Transfer> transfer) {
  supervisor.send(command, std::move(transfer));
  if (std::optional<Json> reply = supervisor.await(60)) return std::move(*reply);
  throw std::runtime_error(supervisor.state().dump() + join(supervisor.log_tail(), "\n"));
}

SquaringWorker::SquaringWorker() : Worker(squaring_model_file()) {}

Json SquaringWorker::plan_command() {
  Json examples = Json::array();
  examples.push(Ints{3});
  return Json::object({{"command", "plan_rows"}, {"examples", examples}});
}

Json SquaringWorker::plan(int64_t rows) {
  Json command = plan_command();
  command.add("rows", rows);
  return ask(command).at("result");
}

std::optional<Tensor> SquaringWorker::run(const Json& plan, const Tensor& input) {
  channel::StackedTransfer::Arrays outputs;
  const Json reply = ask(Json::object({{"command", "run"}, {"plan", plan.at("id")}}),
                         std::make_unique<channel::StackedTransfer>(
                             channel::StackedTransfer::Arrays{{input}}, outputs, plan));
  if (reply["error"]["is_stale"].is_true()) return std::nullopt;
  return outputs.at(0).at(0);
}

bool SquaringWorker::answers() {
  const Tensor input = Tensor::of_reals(DType::f32, {3, 2}, {1, -2, 3, 0.5, 5, 6});
  return is_square_of(run(plan(2), input).value(), input);
}

bool is_square_of(const Tensor& output, const Tensor& input) {
  std::vector<double> squares = input.to_reals();
  for (double& value : squares) value *= value;
  return relative_error(output, Tensor::of_reals(DType::f64, input.shape(), squares)) < 1e-6;
}

}  // namespace ferry::test
