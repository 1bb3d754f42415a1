// The plans of one graph, for each shape of batch that it has met.
#pragma once

#include <list>

#include "passes/differentiate.h"
#include "runtime/row_model.h"
#include "training/machine.h"

namespace ferry::training {

class Plans {
 public:
  struct Entry {
    std::vector<Shape> shapes;
    passes::Differentiated source;  // a graph that does not train has only that, and its shapes
    Residents residents;
    std::unique_ptr<runtime::Plan> plan;
  };
  using Maker = std::function<passes::Differentiated(const std::vector<Shape>& shapes)>;

  // `rows` says which batches the graph takes. `subject` is for memory errors.
  Plans(Machine& machine, const runtime::RowModel& rows, std::string subject, Maker make,
        Residents residents = {});
  Plans(Machine& machine, const runtime::RowModel& rows, std::string subject, Graph graph);
  Plans(const Plans&) = delete;
  Plans& operator=(const Plans&) = delete;
  ~Plans();

  // How many of `count` such examples can run at once. Fewer than all need `extra` bytes as well,
  // where the weights are.
  int64_t part_for(const std::vector<Shape>& examples, int64_t count, int64_t extra = 0);

  // How many rows a plan has that takes `count`. The others are padding.
  int64_t height_for(int64_t count) const { return std::max(count, least_batch_); }

  // It lasts until another is asked for.
  Entry& at(const std::vector<Shape>& examples, int64_t count);

  // The most that one of the plans has needed while it ran.
  int64_t peak() const { return peak_; }

 private:
  struct Fit {
    int64_t rows = 0;
    bool is_most = false;
  };

  Entry& find_or_make(const std::vector<Shape>& examples, int64_t count);
  int64_t lacking_for(const runtime::Plan& plan) const;
  std::optional<Error> shortage_for(const runtime::Plan& plan, int64_t extra) const;

  Machine& machine_;
  int64_t least_batch_;
  int64_t most_batch_;
  std::string subject_;
  Maker make_;
  Residents residents_;
  std::list<Entry> entries_;  // most recently used first
  std::map<std::vector<Shape>, Fit> fits_;
  int64_t weight_bytes_ = 0;  // which the plans share
  int64_t gpu_weight_bytes_ = 0;
  int64_t peak_ = 0;
};

}  // namespace ferry::training
