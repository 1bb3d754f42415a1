// The real worker, as the bridge uses it: plans by id, and the queue's thread.
#include "channel/request_queue.h"
#include "processes.h"
#include "support.h"
#include "worker_support.h"

using namespace ferry;
using namespace ferry::test;
using channel::RequestQueue;

namespace {

RequestQueue::Ticket request_for(const Tensor& input) {
  auto request = std::make_shared<channel::Request>();
  request->plan_command = SquaringWorker::plan_command();
  request->rows = input.shape()[1];
  request->inputs = {input};
  return request;
}

}  // namespace

TEST_CASE("plans run by their ids, in any order") {
  SquaringWorker worker;
  // The last is large enough to run in tiles.
  std::vector<std::pair<Json, Tensor>> calls;
  for (const int64_t rows : {1, 5, 100000}) {
    const auto& [plan, input] = calls.emplace_back(worker.plan(rows), random_tensor({3, rows}));
    CHECK(is_square_of(worker.run(plan, input).value(), input));
  }
  worker.ask(Json::object({{"command", "layers"}}));
  for (const size_t i : {0, 2, 1, 1, 0})
    CHECK(is_square_of(worker.run(calls[i].first, calls[i].second).value(), calls[i].second));
}

TEST_CASE("a plan that has been dropped is stale, and the worker goes on") {
  SquaringWorker worker;
  const Tensor input = random_tensor({3, 100000});
  const Json first = worker.plan(100000);
  REQUIRE(worker.run(first, input));
  // The engine keeps 24 compiled plans, and the table 64 ids.
  const int64_t later = GENERATE(30, 70);
  for (int64_t rows = 1; rows <= later; ++rows)
    worker.run(worker.plan(rows), random_tensor({3, rows}));
  CHECK(!worker.run(first, input));
  CHECK(is_square_of(worker.run(worker.plan(100000), input).value(), input));
}

TEST_CASE("requests that are added and cancelled while the queue runs get their own rows") {
  SquaringWorker worker;
  const std::shared_ptr<RequestQueue> queue = RequestQueue::make();
  std::optional<SquaringWorker> replacement;
  // Cancelling all that is running ends the worker, and the owner then starts another.
  channel::Supervisor* supervisor = &worker.supervisor;
  const auto tend = [&] {
    const Json status = queue->status();
    if (status["is_serving"].is_true() || status["open"].integer() == 0) return;
    if (supervisor->is_busy()) supervisor = &replacement.emplace().supervisor;
    queue->serve(*supervisor, std::nullopt);
  };
  std::vector<std::pair<RequestQueue::Ticket, Tensor>> wanted;
  for (int64_t i = 0; i < 200; ++i) {
    const Tensor input = random_tensor({3, i % 7 == 0 ? 300 : i % 4 + 1});
    const RequestQueue::Ticket request = request_for(input);
    queue->add(request);
    tend();
    if (i % 10 == 9) {
      queue->cancel(request);
    } else {
      wanted.emplace_back(request, input);
    }
  }
  for (const auto& [request, input] : wanted) {
    while (!queue->wait(request, 0.05)) tend();
    REQUIRE(request->outputs.size() == 1);
    CHECK(is_square_of(request->outputs[0], input));
  }
  queue->stop();
}

TEST_CASE("a queue that loses its worker keeps its requests for the next") {
  SquaringWorker lost;
  const std::shared_ptr<RequestQueue> queue = RequestQueue::make();
  const Tensor input = random_tensor({3, 300});
  const RequestQueue::Ticket first = request_for(input);
  const RequestQueue::Ticket second = request_for(input);
  first->stall_limit = 0.1;
  queue->add(first);
  queue->add(second);
  freeze(lost.supervisor.pid());
  queue->serve(lost.supervisor, std::nullopt);
  REQUIRE(queue->wait(nullptr, 60));
  CHECK(queue->status()["failure"]["state"]["stopped"].is_true() == !is_windows());
  CHECK(queue->status()["open"].integer() == 2);

  queue->end_first({});
  CHECK(first->outputs.empty());
  SquaringWorker next;
  queue->serve(next.supervisor, std::nullopt);
  REQUIRE(queue->wait(second, 60));
  CHECK(is_square_of(second->outputs.at(0), input));
  queue->stop();
}
