// The worker's one model, and the commands that R may give about it.
// docs/architecture.md lists each command's fields.
#pragma once

#include "runtime/batching.h"
#include "worker/link.h"

namespace ferry::worker {

class Session {
 public:
  Session(Link& link, os::Descriptor image) : link_(link), image_(std::move(image)) {}

  Json handle(const Json& request);

 private:
  // What `plan` decided, for the `run` that follows it.
  struct Job {
    std::shared_ptr<runtime::Plan> whole;  // for one run as given; otherwise rows go in batches
    int64_t rows = 0;
    int64_t batch = 0;
  };

  Json open(const Json& request);
  Json place(const Json& request);
  Json plan_whole(const Json& request);
  Json plan_rows(const Json& request);
  Json run();
  Json layers(const Json& request);
  Json save(const Json& request);

  void renew_example(Model& model, const Json& request, bool given);
  std::vector<Shape> shapes_in(const Json& list) const;
  const runtime::RowModel& study(const std::vector<Shape>& examples);

  // Null if the request has no examples. Unless the user stated them, also if the model may simply
  // have no axis of examples.
  const runtime::RowModel* known_rows(const Json& request);

  // The smallest inputs that are sure to suit the model; nothing if some size is unknown.
  std::optional<std::vector<Shape>> known_shapes(const Json& request);

  Link& link_;
  os::Descriptor image_;
  Model model_;
  std::shared_ptr<const Graph> graph_;  // simplified
  runtime::MemoryBudget budget_;
  std::unique_ptr<runtime::Engine> engine_;
  int threads_ = 1;
  std::optional<runtime::RowModel> rows_;  // for the latest shape of example
  std::optional<Job> job_;
};

}  // namespace ferry::worker
