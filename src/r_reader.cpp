// The reader's end of the channel. A reader is a second R process, which decodes users' files so
// that a decoder's crash cannot reach their own.
#include "channel/link.h"
#include "os/subordinate.h"
#include "r_values.h"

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
  return ferry::os::become_subordinate(parent, ferry::channel::kImageFd);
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
      link.write({reinterpret_cast<const char*>(REAL(values)), sizeof(double) * Rf_xlength(values)},
                 sizeof(double));
    link.send(ferry::bridge::to_json(reply));
    return Rcpp::RObject(R_NilValue);
  });
}

// Says what is being read, for the parent to find after a crash.
// [[Rcpp::export(rng = false)]]
void reader_note(const std::string& item) { ferry::progress::set_layer(item); }
