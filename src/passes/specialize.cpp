#include "passes/specializing/specializer.h"

namespace ferry::passes {

Program specialize(const Graph& graph, const std::vector<Shape>& input_shapes,
                   Precision precision) {
  return specializing::Specializer(graph, input_shapes, precision).run();
}

std::optional<Program> try_specialize(const Graph& graph, const std::vector<Shape>& shapes) {
  try {
    return specialize(graph, shapes);
  } catch (const Error& error) {
    if (error.kind != ErrorKind::input) throw;
    return std::nullopt;
  }
}

}  // namespace ferry::passes
