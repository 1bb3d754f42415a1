// Walks a graph with the shapes of its inputs, and turns it into a program.
//
//   walking.cpp    nodes and scopes
//   stopping.cpp   where the data must be known before the walk can go on
//   looping.cpp    a loop, one iteration at a time
//   nesting.cpp    a loop, or a branch in it, as one operation
#pragma once

#include <unordered_map>

#include "ops/control/arrangement.h"
#include "passes/nest.h"

namespace ferry::passes {
namespace specializing {

// That all loops may be written out as, where a program cannot go on after it stops.
constexpr int64_t kMostNodesUnnested = 65536;

using ops::Data;
using ops::Datum;
using ValueIds = std::vector<ValueId>;

// How far a loop has come.
struct Loop {
  int64_t done = 0;
  int64_t most = 0;
  ValueId goes_on = kNoValue;
  Data carried;
  std::vector<ValueIds> gathered;  // each in pieces, with iterations on their first axis
  int nestings_left = 3;           // shapes may settle after an iteration or two

  // What an operation that stands for many iterations gave, until it is known how many of them ran.
  ValueId ran = kNoValue;
  ValueIds stacks;               // those that are gathered, and then those of `appended`
  std::vector<size_t> appended;  // for each further stack, the carried sequence that it goes to
};

// A graph that is being walked: the model's, or one for the current node of the scope before it.
struct Scope {
  const Graph* graph;
  std::shared_ptr<const Graph> owner = nullptr;  // if it is an expansion
  size_t next_node = 0;
  std::unordered_map<std::string_view, Datum> data = {};
  std::optional<Loop> loop = std::nullopt;  // if the current node is one

  bool is_finished() const { return next_node == graph->nodes.size(); }
  const Node& node() const { return graph->nodes[next_node]; }
};

// Thrown where the program must end, before the current node has changed anything.
struct Stop {
  ValueId needed;  // kNoValue if it has only grown too long
};

class Specializer final : ops::Arranger {
 public:
  Specializer(const Graph& graph, const std::vector<Shape>& input_shapes, Precision precision);
  Specializer(const Program& stopped, std::vector<Tensor>& computed);

  Program run();

  // Writes out every iteration of each loop, as a backward pass needs.
  Program run_without_nests() {
    may_nest_ = false;
    return run();
  }

 private:
  // What the program held before a trial.
  struct Mark {
    size_t scopes, values, operations, history, expansions;
    int64_t folded_bytes;
  };

  // One walk of a loop's body, on values that stand for any iteration.
  struct Sketch {
    Body body;  // without its program or its condition
    ValueId goes_on;
    std::vector<size_t> varying;  // the carried tensors that are the body's parameters
    std::vector<size_t> appended;
  };

  Tensor tensor(ValueId id) const override { return program_.tensor(id); }
  Tensor known(ValueId id) override;
  ValueId constant(Tensor value) override { return add_value(std::move(value)); }
  ValueIds apply(Step step) override;
  void replace_by(Graph graph) override;

  ValueId add_value(Tensor value);
  ValueId add_placeholder(TensorType type) {
    return add_value(Tensor::placeholder(std::move(type)));
  }
  Datum find(const std::string& name) const;
  Data find_inputs(const Node& node) const;
  bool is_true(ValueId condition);
  void advance();
  void visit(const Node& node);
  void visit_operator(const Node& node, const Data& inputs);
  ValueIds add(Operation operation, const ops::Call& call);
  void finish_node(const Data& outputs);
  void enter(const Graph& inner, const Data& arguments = {});
  void enter_expansion(std::shared_ptr<const Graph> inner);
  Data leave();

  bool is_computed(ValueId id) const;
  void stop_for(ValueId needed);
  void take_computed_inputs();

  bool is_looping() const;
  void repeat(const Node& node);
  Loop begin_loop(const Node& node);
  Data body_arguments(const Graph& body, std::optional<int64_t> iteration, const Data& carried);
  void end_iteration(Loop& loop, const Data& results);
  void gather(ValueIds& pieces, ValueId piece);
  void take_stacks(Loop& loop, int64_t iterations);
  void end_loop(const Graph& body, const Loop& loop);

  Mark mark() const;
  void undo(const Mark& start);
  bool attempt(const std::function<void()>& trial);
  Data walk(const Graph& inner, const Data& arguments);
  Sketch sketch(const Graph& body, const Data& carried);
  void nest_loop(const Node& node);
  void nest_branch(const Node& node, ValueId condition);
  ValueIds add_nest(const Node& node, Nest nest, ValueIds inputs, const ValueIds& captured,
                    const ops::Types& types);

  Program program_;
  std::vector<Scope> scopes_;
  std::vector<Tensor>* computed_ = nullptr;  // by earlier programs
  int trials_ = 0;                           // that are under way, one within another
  bool may_nest_ = true;
  int hidden_starts_ = 0;
  int64_t nodes_in_loops_ = 0;  // visited for single iterations
  int64_t folded_in_loops_ = 0;
};

// Drops the operations that no output needs, and notes the readers of each value.
void keep_what_is_needed(Program& program);

// Whether the node gives its first input as it is, whatever kind of datum that is.
bool passes_on(const Node& node);

}  // namespace specializing

struct Continuation {
  std::vector<specializing::Scope> scopes;  // with only what the rest of the graph reads
};

}  // namespace ferry::passes
