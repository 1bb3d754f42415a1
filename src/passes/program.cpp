#include "passes/program.h"

namespace ferry::passes {

const std::vector<bool>& Program::marks(Marker marker) const {
  const auto known = known_marks.find(marker);
  return known != known_marks.end() ? known->second : known_marks[marker] = marker(*this);
}

ops::Call Program::call(const Operation& operation) const {
  ops::Call call{*operation.node, {}};
  for (const ValueId id : operation.inputs)
    call.inputs.push_back(id == kNoValue ? Tensor() : tensor(id));
  return call;
}

ops::Types Program::output_types(const Operation& operation) const {
  ops::Types types;
  for (const ValueId id : operation.outputs) types.push_back(tensor(id).type());
  return types;
}

bool Segment::exports(ValueId id) const {
  const Value& value = program.values[id];
  return value.is_output || (!value.readers.empty() && value.readers.back() >= last);
}

}  // namespace ferry::passes
