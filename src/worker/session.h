// The worker's one model, and the commands that R may give about it.
// docs/architecture.md lists each command's fields.
#pragma once

#include "channel/link.h"
#include "passes/rewrite.h"
#include "worker/placer.h"
#include "worker/plan_table.h"
#include "worker/tokenizing.h"
#include "worker/training.h"

namespace ferry::worker {

class Session {
 public:
  Session(channel::Link& link, os::Descriptor model_file, std::string executable)
      : link_(link), model_file_(std::move(model_file)), executable_(std::move(executable)) {}

  // The result of a command. Throws an Error, or StalePlan.
  Json handle(const Json& command);

  // Whether some outputs wait for `fetch`, and so their strings must stay.
  bool has_unfetched() const { return !unfetched_.empty(); }

 private:
  Json open(const Json& command);
  Json place(const Json& command);
  Json plan_whole(const Json& command);
  Json plan_rows(const Json& command);
  Json plan_texts(const Json& command);
  Json tokenize(const Json& command);
  Json run(const Json& command);
  Json run_texts(const TextCall& call, bool profiles);
  Json run_whole(const Workload& workload);
  std::shared_ptr<runtime::Plan> run_rows(const runtime::RowModel& rows, const Division& division,
                                          runtime::Stopwatch* stopwatch);
  Json fetch();
  Json forecast(const Json& command);
  Json verify(const Json& command);
  Json save(const Json& command);
  Json train(const std::string& name, const Json& command);

  Training& begun_training() const;
  int64_t default_batch(const runtime::RowModel& rows) const;
  Json ran(const runtime::Plan& plan);
  Json planned(const runtime::Plan& plan) const;

  // From the stream: the texts of the string inputs that follow.
  void read_strings(int64_t bytes);

  // From the stream, which has the first `rows` of each in float64 or int64.
  std::vector<Tensor> read_inputs(const Workload& workload, const std::vector<Shape>& shapes,
                                  int64_t rows);

  // From the stream, as the command's `text` describes them.
  std::vector<text::Encoding> read_texts(const Json& command, bool keeps_origins);

  channel::Link& link_;
  os::Descriptor model_file_;
  std::string executable_;
  Model model_;
  std::shared_ptr<const Graph> graph_;  // simplified
  passes::Tally simplified_;
  std::unique_ptr<Placer> placer_;
  std::unique_ptr<ShapeReader> shapes_;
  Tokenizers tokenizers_;
  std::shared_ptr<TextModel> text_model_;
  PlanTable plans_;
  std::unique_ptr<Training> training_;
  std::vector<Tensor> unfetched_;  // the outputs of a staged run, or tokens
};

}  // namespace ferry::worker
