// The functions that R calls. None waits for long, so waiting,
// interrupts, time limits and progress are all handled in R.
#include "r_worker.h"

#include "channel/attachment.h"
#include "os/host.h"
#include "r_model_file.h"
#include "r_transfer.h"
#include "r_values.h"

using ferry::Json;
using ferry::bridge::guarded;
using ferry::bridge::to_json;
using ferry::bridge::to_r;
using ferry::bridge::Worker;
using ferry::bridge::worker_of;

namespace {

// Finalised when R exits too, so that no zombie is left where nothing else would reap it.
using WorkerPointer =
    Rcpp::XPtr<Worker, Rcpp::PreserveStorage, Rcpp::standard_delete_finalizer<Worker>, true>;

}  // namespace

// With a NULL `bytes`, the worker gets an empty file to import into.
// [[Rcpp::export(rng = false)]]
SEXP worker_start(SEXP command, SEXP bytes) {
  return guarded([&]() -> Rcpp::RObject {
    ferry::os::Descriptor own;
    const ferry::os::Descriptor* file = ferry::bridge::model_file_of(bytes);
    if (Rf_isNull(bytes) != 0) {
      own = ferry::os::create_memory_file("ferry-model");
    } else if (file == nullptr) {
      own = ferry::bridge::sealed_file_of(bytes);
    }
    const WorkerPointer worker(
        new Worker(to_json(command).strings(), file != nullptr ? *file : own));
    if (Rf_isNull(bytes) != 0) worker->imported_file = std::move(own);
    return Rcpp::List::create(Rcpp::Named("worker") = worker);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP worker_take_model_file(SEXP worker) {
  return guarded([&]() -> Rcpp::RObject {
    ferry::os::Descriptor file = std::move(worker_of(worker).imported_file);
    // The worker has done so already, but R's safety must not rest on that.
    ferry::os::seal(file);
    return Rcpp::List::create(Rcpp::Named("bytes") =
                                  ferry::bridge::wrap_model_file(std::move(file)));
  });
}

// [[Rcpp::export(rng = false)]]
void worker_end(SEXP worker) { WorkerPointer(worker).release(); }

// NA unless the worker is this process's own, alive, and either free or serving a queue.
// [[Rcpp::export(rng = false)]]
int worker_ready_pid(SEXP worker) {
  if (R_ExternalPtrAddr(worker) == nullptr) return NA_INTEGER;
  const Worker& self = worker_of(worker);
  ferry::channel::Supervisor& supervisor = *self.supervisor;
  if (self.is_lent()) return self.borrower->is_ours() ? supervisor.pid() : NA_INTEGER;
  return supervisor.is_running() && !supervisor.is_busy() ? supervisor.pid() : NA_INTEGER;
}

// [[Rcpp::export(rng = false)]]
SEXP worker_log(SEXP worker) {
  return guarded([&] {
    const Worker& self = worker_of(worker);
    if (!self.is_lent()) return to_r(Json::object({{"log", self.supervisor->log_tail()}}));
    return to_r(self.borrower->is_ours() ? self.borrower->status()["state"] : Json::object());
  });
}

// Starts a command. With a `layout`, the `arrays` follow it, and the `results` and `misfit` that
// are returned fill as worker_await() is called. A raw vector in their place is an attachment.
// [[Rcpp::export(rng = false)]]
SEXP worker_send(SEXP worker, SEXP command, SEXP arrays, SEXP layout) {
  return guarded([&]() -> Rcpp::RObject {
    Worker& self = worker_of(worker);
    if (self.is_lent()) ferry::fail(ferry::ErrorKind::crash, {"The worker is serving a request."});
    if (TYPEOF(arrays) == RAWSXP) {
      self.supervisor->send(to_json(command), std::make_unique<ferry::channel::Attachment>(
                                                  ferry::bridge::bytes_copy(arrays)));
      return R_NilValue;
    }
    if (Rf_isNull(layout) != 0) {
      self.supervisor->send(to_json(command));
      return R_NilValue;
    }
    auto transfer = std::make_unique<ferry::bridge::ArrayTransfer>(arrays, layout);
    const Rcpp::List results = transfer->results();
    const Rcpp::NumericVector misfit = transfer->misfit();
    const ferry::Bytes strings = transfer->strings();
    ferry::channel::send_arrays(*self.supervisor, to_json(command), strings, std::move(transfer));
    return Rcpp::List::create(Rcpp::Named("results") = results, Rcpp::Named("misfit") = misfit);
  });
}

// Gives list(result = ) or list(error = ) for a reply, and otherwise list(state = ).
// [[Rcpp::export(rng = false)]]
SEXP worker_await(SEXP worker, double seconds) {
  return guarded([&] {
    ferry::channel::Supervisor& supervisor = *worker_of(worker).supervisor;
    if (const std::optional<Json> reply = supervisor.await(seconds)) return to_r(*reply);
    return to_r(Json::object({{"state", supervisor.state()}}));
  });
}

// R itself looks only every so many evaluations, which is seconds in a loop that mostly waits.
// [[Rcpp::export(rng = false)]]
void check_interrupt() {
  Rcpp::unwindProtect([] {
    R_CheckUserInterrupt();
    return R_NilValue;
  });
}

// Which of a list's elements are `rows` numbers with no class. In R, this would be most of the time
// that one row of a wide data frame takes.
// [[Rcpp::export(rng = false)]]
SEXP are_plain_numbers(SEXP columns, double rows) {
  SEXP answers = Rf_allocVector(LGLSXP, Rf_xlength(columns));
  for (R_xlen_t i = 0; i < Rf_xlength(columns); ++i) {
    SEXP column = VECTOR_ELT(columns, i);
    const int type = TYPEOF(column);
    LOGICAL(answers)
    [i] = static_cast<int>((type == REALSXP || type == INTSXP || type == LGLSXP) &&
                           Rf_isObject(column) == 0 &&
                           XLENGTH(column) == static_cast<R_xlen_t>(rows));
  }
  return answers;
}

// [[Rcpp::export(rng = false)]]
int host_cores() { return ferry::os::Host().usable_cores(); }

// [[Rcpp::export(rng = false)]]
double host_free_memory() { return static_cast<double>(ferry::os::Host().free_memory()); }

// Unlike Sys.time(), this never jumps.
// [[Rcpp::export(rng = false)]]
double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}
