// A program written out as a graph again. That graph has no branches, loops, expansions or shape
// chains, and a name for each value.
#pragma once

#include "core/network_builder.h"
#include "passes/program.h"

namespace ferry::passes {

class Transcript : public NetworkBuilder {
 public:
  // `graph` starts empty. It gets the `inputs` of the graph that the program came from.
  Transcript(const Program& program, const std::vector<Port>& inputs, Graph& graph);

  // The operation's node, with the names that its values have here.
  Node node_for(const Operation& operation);

  void add(Node node) { graph().nodes.push_back(std::move(node)); }

  // Adds a graph that reads values from here, and gives the names that its outputs then have.
  Values splice(Graph part);

  // From now on, other values stand for the operation's outputs.
  void replace_outputs(const Operation& operation, const Values& values);

  // A constant is added when it is first asked for, and keeps the name `wanted` if it can.
  Value name_of(ValueId id, const std::string& wanted = "constant");

  // It comes before the last `followers` of the outputs so far.
  void add_output(const Value& name, const TensorType& type, size_t followers = 0);
  void add_program_outputs();

 private:
  const Program& program_;
  Values names_;
};

}  // namespace ferry::passes
