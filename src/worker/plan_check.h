// Compares a GPU's plans with the CPU before they first run, since another batch size or precision
// takes other kernels.
//
// The CPU answers three rows, and the GPU runs a whole batch of copies of them. So every batch size
// is checked. Inputs of other shapes need a new answer from the CPU, which is slow, and so are
// checked once for each power of two of their sizes.
#pragma once

#include <set>

#include "runtime/engine.h"
#include "runtime/row_model.h"

namespace ferry::worker {

class PlanCheck {
 public:
  using Shapes = std::vector<Shape>;
  using Sampler = std::function<std::vector<Tensor>(const Shapes&)>;
  using Judge = std::function<std::unique_ptr<runtime::Engine>()>;

  // `judge` makes an engine on the CPU, for one run. See trust.h for `rounds`.
  PlanCheck(runtime::Engine& tested, Judge judge, bool rounds)
      : tested_(tested), judge_(std::move(judge)), rounds_(rounds) {}

  void note_passed(const Shapes& shapes);

  // The relative error, if it is too large. `rows` is null if the inputs have none.
  std::optional<double> failure_of(runtime::Plan& plan, const runtime::RowModel* rows,
                                   const Sampler& sample);

 private:
  struct Answer {
    Shapes shapes;  // that were asked for
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
  };

  std::optional<Answer> answer_for(const Shapes& shapes, const Sampler& sample) const;
  std::optional<double> error_by_rows(runtime::Plan& plan, const Shapes& shapes,
                                      const runtime::RowModel& rows, const Sampler& sample);
  std::optional<double> error_of_whole(runtime::Plan& plan, const Shapes& shapes,
                                       const Sampler& sample);

  runtime::Engine& tested_;
  Judge judge_;
  bool rounds_;
  std::optional<Answer> few_rows_;  // the latest
  std::set<Shapes> passed_;
  std::set<Shapes> row_classes_;  // of the shapes that have passed in each way
  std::set<Shapes> whole_classes_;
};

}  // namespace ferry::worker
