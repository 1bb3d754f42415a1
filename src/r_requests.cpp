// Requests and their queue, as R holds them. R checks that both are this process's own.
#include "os/host.h"
#include "r_inputs.h"
#include "r_outputs.h"
#include "r_values.h"
#include "r_worker.h"

using ferry::Json;
using ferry::bridge::guarded;
using ferry::bridge::to_json;
using ferry::bridge::to_r;
using ferry::channel::RequestQueue;

namespace {

// A request that R drops is cancelled.
struct Submitted {
  explicit Submitted(std::shared_ptr<RequestQueue> own_queue) : queue(std::move(own_queue)) {}
  Submitted(const Submitted&) = delete;
  Submitted& operator=(const Submitted&) = delete;
  ~Submitted() {
    if (queue->is_ours()) queue->cancel(ticket);
  }

  std::shared_ptr<RequestQueue> queue;
  RequestQueue::Ticket ticket = std::make_shared<ferry::channel::Request>();
  std::vector<bool> missing;
};

using QueuePointer = Rcpp::XPtr<std::shared_ptr<RequestQueue>>;
using RequestPointer = Rcpp::XPtr<Submitted>;

const std::shared_ptr<RequestQueue>& queue_of(SEXP queue) { return *QueuePointer(queue); }

ferry::channel::Patch whole_of(const ferry::Tensor& array) {
  return {0, array.shape()[0], 0, array.shape()[1]};
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP queue_new() { return QueuePointer(new std::shared_ptr(RequestQueue::make())); }

// Copies the `inputs`, the first of which may have an `attachment` for the command. `limits` has
// `time`, `stall`, and the `memory` for open requests.
// [[Rcpp::export(rng = false)]]
SEXP queue_add(SEXP queue, SEXP plan_command, SEXP inputs, SEXP limits) {
  return guarded([&]() -> Rcpp::RObject {
    ferry::bridge::InputArrays arrays(inputs, true);
    const Json limit = to_json(limits);
    auto submitted = std::make_unique<Submitted>(queue_of(queue));
    ferry::channel::Request& request = *submitted->ticket;
    request.plan_command = to_json(plan_command);
    request.rows = arrays.rows().value();
    SEXP attachment = ferry::bridge::field(VECTOR_ELT(inputs, 0), "attachment");
    if (Rf_isNull(attachment) == 0) request.attachment = ferry::bridge::bytes_copy(attachment);
    request.strings = arrays.strings();
    request.may_join = !request.attachment && request.strings.view.empty() &&
                       request.plan_command["seed"].is_null() &&
                       request.plan_command["shared"].items().empty();
    request.time_limit = limit.at("time").real();
    request.stall_limit = limit.at("stall").real();
    const auto& extents = arrays.extents();
    int64_t bytes = request.input_bytes();
    for (size_t i = 0; i < extents.size(); ++i)
      bytes += extents[i].columns * request.rows * size_of(arrays.stored(i));
    submitted->queue->check_room(bytes, limit["memory"].integer_or(ferry::os::kUnlimited));
    for (size_t i = 0; i < extents.size(); ++i) {
      const ferry::Tensor& input = request.inputs.emplace_back(
          arrays.stored(i), ferry::Shape{extents[i].columns, request.rows});
      if (input.count() > 0) arrays.copy(i, whole_of(input), input.data());
    }
    submitted->missing = arrays.missing();
    submitted->queue->add(submitted->ticket);
    return Rcpp::List::create(Rcpp::Named("handle") = RequestPointer(submitted.release()),
                              Rcpp::Named("misfit") = arrays.misfit());
  });
}

// [[Rcpp::export(rng = false)]]
SEXP queue_status(SEXP queue) { return to_r(queue_of(queue)->status()); }

// [[Rcpp::export(rng = false)]]
SEXP queue_serve(SEXP queue, SEXP worker, SEXP most_batch) {
  return guarded([&] {
    ferry::bridge::Worker& lender = ferry::bridge::worker_of(worker);
    lender.borrower = queue_of(queue);
    lender.borrower->serve(*lender.supervisor, to_json(most_batch).optional_integer());
    return Rcpp::RObject(R_NilValue);
  });
}

// [[Rcpp::export(rng = false)]]
void queue_retry_first(SEXP queue) { queue_of(queue)->retry_first(); }

// With NULL, the first request ends with the failure that stopped the queue.
// [[Rcpp::export(rng = false)]]
void queue_end_first(SEXP queue, SEXP failure) { queue_of(queue)->end_first(to_json(failure)); }

// [[Rcpp::export(rng = false)]]
void queue_cancel_all(SEXP queue) { queue_of(queue)->cancel_all(); }

// Whether the request has ended, or with NULL, whether the queue has stopped.
// [[Rcpp::export(rng = false)]]
bool queue_wait(SEXP queue, SEXP request, double seconds) {
  return queue_of(queue)->wait(Rf_isNull(request) != 0 ? nullptr : RequestPointer(request)->ticket,
                               seconds);
}

// False for one that was read back, or that a fork inherited.
// [[Rcpp::export(rng = false)]]
bool request_is_ours(SEXP request) {
  return R_ExternalPtrAddr(request) != nullptr && RequestPointer(request)->queue->is_ours();
}

// Once it has ended, nothing else writes to a request.
// [[Rcpp::export(rng = false)]]
SEXP request_outcome(SEXP request) { return to_r(RequestPointer(request)->ticket->outcome); }

// [[Rcpp::export(rng = false)]]
SEXP request_results(SEXP request, SEXP inputs, SEXP layout) {
  return guarded([&]() -> Rcpp::RObject {
    const RequestPointer submitted(request);
    const std::vector<ferry::Tensor>& outputs = submitted->ticket->outputs;
    // The plan may be that of a larger batch.
    ferry::channel::Planned planned =
        ferry::channel::read_plan(submitted->ticket->outcome["plan"], std::nullopt);
    for (ferry::channel::PlannedOutput& output : planned.outputs)
      output.shape.at(0) = output.extent.rows = submitted->ticket->rows;
    ferry::bridge::OutputArrays arrays(layout, inputs, planned);
    for (size_t i = 0; i < outputs.size(); ++i)
      arrays.fill(i, whole_of(outputs[i]), outputs[i].data(), submitted->missing);
    return Rcpp::List::create(Rcpp::Named("results") = arrays.results());
  });
}

// Cancels it if it is open, and frees its arrays.
// [[Rcpp::export(rng = false)]]
void request_release(SEXP request) { RequestPointer(request).release(); }
