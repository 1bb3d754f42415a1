// A model in training: its steps, its evaluation, and its state.
#pragma once

#include "training/checkpoint.h"
#include "training/course.h"
#include "training/optimizer.h"
#include "training/plans.h"
#include "training/rows.h"

namespace ferry::training {

// Sums over rows.
struct Totals {
  int64_t rows = 0;
  double loss = 0;
  double metric = 0;
};

class Trainer {
 public:
  // What is known once a batch has been planned.
  struct Outlook {
    int64_t part;  // the rows that run at once
    bool splits_statistics;
    int64_t parameters;
    passes::Tally rewrites;
    std::vector<const runtime::Plan*> plans;  // which last until a batch is run
  };

  // With `keeps_best`, there is room for keep_best().
  Trainer(Course course, Method method, Ints seed, bool keeps_best, Machine& machine);

  const Course& course() const { return course_; }
  int64_t steps() const { return steps_; }

  // The most that a step, or the front, takes while it runs.
  int64_t peak() const;

  // Gives an error if the graph lacks a gradient, or if not even one row of a batch fits.
  Outlook plan(const std::vector<Shape>& examples, int64_t batch);

  // What the course's front, which it must have, makes of these inputs.
  Rows run_front(const Rows& inputs);

  // One batch, in groups that each have inputs of one shape for the course's back, and a target.
  // Gives a training error if the loss or a weight is not finite. A last batch of one row is only
  // evaluated, if a batch norm would have one value for each channel.
  void step(const std::vector<Rows>& groups, double rate, Totals& totals);

  // As the model would predict, and changing nothing.
  void evaluate(const Rows& rows, Totals& totals);

  void keep_best();

  // The caller sets and checks the settings and the record.
  Checkpoint checkpoint() const;
  void restore(const Checkpoint& checkpoint);

  // The model's graph with the present or the best weights. With `keeps_types`, those are rounded
  // to 16 bits if they had 16.
  Graph result(bool is_best, bool keeps_types) const;

 private:
  std::vector<Tensor> inputs_for(const Plans::Entry& entry, const Rows& rows, int64_t batch,
                                 bool takes_weights);
  // The outputs of a plan for the `rows` of a batch, whose loss and metric go to the totals.
  std::vector<Tensor> run(const Plans::Entry& entry, const Rows& rows, int64_t batch,
                          bool takes_weights, Totals& totals);
  std::vector<Shape> shapes_for(const Rows& rows) const;
  Gradients run_part(const std::vector<Shape>& shapes, const Rows& rows, int64_t batch,
                     Totals& totals);
  int64_t part_for(const std::vector<Shape>& shapes, int64_t count);
  bool takes_one_row(const std::vector<Shape>& shapes);
  const Tensor& statistic(const std::string& name);
  void make_room_for_sums();
  NamedTensors present() const;

  Course course_;
  int moments_;
  Ints seed_;
  Machine& machine_;
  int64_t steps_ = 0;
  int64_t weight_bytes_ = 0;
  bool has_room_for_sums_ = false;
  bool must_check_front_;  // against the CPU
  bool must_check_step_;
  std::unique_ptr<Optimizer> optimizer_;
  NamedTensors statistics_;  // of batch norms, and the course's held weights
  NamedTensors best_;
  Rows loss_inputs_;
  std::optional<Plans> front_;
  std::optional<Plans> training_;
  std::optional<Plans> evaluating_;  // which pack the weights, and so last only until a step
};

}  // namespace ferry::training
