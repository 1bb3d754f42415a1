// The reader's end of the channel. A reader is a second R process, which decodes users' files so
// that a decoder's crash cannot reach their own.
#include <thread>

#include "channel/link.h"
#include "os/subordinate.h"
#include "r_model_file.h"
#include "r_values.h"
#include "r_worker.h"

namespace {

struct Reader {
  Reader() : channel(ferry::channel::Channel::inherited()), link(channel) {
    ferry::progress::publish_to(&channel.record());
  }

  ferry::channel::Channel channel;
  ferry::channel::Link link;
};

ferry::channel::Link& reader_link() {
  static Reader reader;
  return reader.link;
}

// Runs `body` with the link. There is nothing left to do once the parent has gone.
template <class Body>
Rcpp::RObject with_link(Body body) {
  try {
    return body(reader_link());
  } catch (const ferry::channel::ParentGone&) {
    return R_NilValue;
  }
}

}  // namespace

// [[Rcpp::export(rng = false)]]
bool reader_start(int parent) {
  return ferry::os::become_subordinate(parent, ferry::channel::kModelFileFd);
}

// NULL if the parent has gone.
// [[Rcpp::export(rng = false)]]
SEXP reader_receive() {
  return with_link([](ferry::channel::Link& link) { return ferry::bridge::to_r(link.receive()); });
}

// `values` are doubles for the stream, or NULL.
// [[Rcpp::export(rng = false)]]
SEXP reader_reply(SEXP reply, SEXP values) {
  return with_link([&](ferry::channel::Link& link) {
    if (TYPEOF(values) == REALSXP)
      link.write(ferry::DType::f64, reinterpret_cast<const char*>(REAL(values)),
                 Rf_xlength(values));
    link.send(ferry::bridge::to_json(reply));
    return Rcpp::RObject(R_NilValue);
  });
}

// Says what is being read, for the parent to find after a crash.
// [[Rcpp::export(rng = false)]]
void reader_note(const std::string& item) { ferry::progress::set_layer(item); }

// [[Rcpp::export(rng = false)]]
void reader_count(double rows) {
  ferry::progress::set_rows(static_cast<int64_t>(rows));
  ferry::progress::beat();
}

// The model that the reader was started with. Call it once.
// [[Rcpp::export(rng = false)]]
SEXP reader_model_file() {
  return ferry::bridge::wrap_model_file(
      ferry::os::Descriptor::inherited(ferry::channel::kModelFileFd));
}

// Calls `chores`, while a thread keeps the arrays of the worker's command moving.
// [[Rcpp::export(rng = false)]]
void worker_stream_during(SEXP worker, SEXP chores) {
  struct Streaming {
    std::atomic<bool> stop{false};
    std::thread thread;

    ~Streaming() {
      stop = true;
      if (thread.joinable()) thread.join();
    }
  } streaming;
  ferry::channel::Supervisor& supervisor = *ferry::bridge::worker_of(worker).supervisor;
  streaming.thread = std::thread([&] { supervisor.stream(streaming.stop); });
  const Rcpp::Function run(chores);
  run();
}
