#include "channel/planned.h"

#include "os/host.h"

namespace ferry::channel {

std::vector<Extent> Planned::extents() const {
  std::vector<Extent> all;
  all.reserve(outputs.size());
  for (const PlannedOutput& output : outputs) all.push_back(output.extent);
  return all;
}

int64_t Planned::elements() const {
  int64_t count = 0;
  for (const PlannedOutput& output : outputs)
    count = std::min(count + output.extent.rows * output.extent.columns, os::kUnlimited / 64);
  return count;
}

Planned read_plan(const Json& plan, std::optional<int64_t> rows) {
  try {
    Planned planned{plan["batch"].integer_or(os::kUnlimited), {}};
    if (planned.batch < 1 || planned.batch > os::kUnlimited)
      refuse_garbage("an impossible batch size");
    for (const Json& output : plan.at("outputs").items()) {
      const Shape shape = output.at("shape").integers();
      const Extent extent = extent_of(shape);
      if (rows && extent.rows != *rows) refuse_garbage("a plan for the wrong rows");
      planned.outputs.push_back({shape, extent, stored_type(output.at("stored"))});
    }
    return planned;
  } catch (const Error& error) {
    if (error.kind != ErrorKind::format) throw;
    refuse_garbage("an impossible plan");
  }
}

DType stored_type(const Json& name) {
  for (const DType type : {DType::f32, DType::f64, DType::i64}) {
    if (name.string() == name_of(type)) return type;
  }
  refuse_garbage("an unknown element type");
}

void check_room_for(int64_t bytes) {
  constexpr int64_t kWorthAsking = 8 << 20;
  const int64_t available = bytes < kWorthAsking ? bytes : os::Host().free_memory();
  if (bytes > available)
    fail_memory("The result", bytes, available, "Predict fewer rows at a time.");
}

}  // namespace ferry::channel
