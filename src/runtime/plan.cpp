#include "runtime/plan.h"

#include <algorithm>

#include "core/progress.h"
#include "os/host.h"
#include "runtime/memory_plan.h"
#include "runtime/nested.h"

namespace ferry::runtime {

using passes::ValueId;

namespace {

bool can_run(const Backend& backend, const passes::Program& program,
             const passes::Operation& operation) {
  const auto is_held = [&](ValueId id) {
    return id == passes::kNoValue || backend.holds(program.stored_type(id));
  };
  return !operation.nest &&
         std::all_of(operation.inputs.begin(), operation.inputs.end(), is_held) &&
         std::all_of(operation.outputs.begin(), operation.outputs.end(), is_held) &&
         backend.supports(program.call(operation));
}

}  // namespace

Plan::Plan(passes::Program program, const std::vector<Backend*>& backends, SideBySide side_by_side,
           bool is_body, const std::vector<ValueId>& may_reside)
    : program_(std::move(program)), side_by_side_(side_by_side) {
  divide(backends);
  arrange(is_body, may_reside);
  lay_out(is_body);
  needs_.weights += own_bytes();
  if (side_by_side.threads == 0) return;
  constexpr int64_t kPage = 4096;
  side_by_side_.shared_bytes = round_up(side_by_side.shared_bytes, kPage);
  // No machine has this much, so the plan is still refused, and the products cannot overflow.
  const int64_t most = os::kUnlimited / side_by_side.threads;
  thread_workspace_ = round_up(std::min(needs_.workspace, most), kPage);
  needs_.workspace = arena_offset(side_by_side.threads);
  needs_.transient = std::min(needs_.transient, most) * side_by_side.threads;
}

Effort Plan::effort() const {
  Effort total;
  for (const Stage& stage : stages_) {
    total.multiply_adds += stage.executable->effort().multiply_adds;
    total.weights_read += stage.executable->effort().weights_read;
  }
  return total;
}

int64_t Plan::own_bytes() const {
  constexpr int64_t kBytesPerValue = 512;  // its bookkeeping, and that of the step that makes it
  return program_.folded_bytes + kBytesPerValue * static_cast<int64_t>(program_.values.size());
}

void Plan::divide(const std::vector<Backend*>& backends) {
  const size_t count = program_.operations.size();
  std::vector<Backend*> chosen(count, nullptr);
  for (Backend* backend : backends) {
    const auto takes = [&](size_t i) {
      return i < count && chosen[i] == nullptr &&
             can_run(*backend, program_, program_.operations[i]);
    };
    for (size_t first = 0, last = 0; first < count; first = ++last) {
      while (takes(last)) ++last;
      if (last > first && backend->is_worth({program_, first, last}))
        std::fill_n(&chosen[first], last - first, backend);
    }
  }
  for (size_t first = 0, last = 0; first < count; first = last) {
    if (program_.operations[first].nest) {
      stages_.push_back(
          {first, ++last, false,
           compile_nest({program_, first, first + 1}, backends, side_by_side_.threads > 0)});
      continue;
    }
    while (last < count && chosen[last] == chosen[first]) ++last;
    Backend& backend = *chosen[first];
    const passes::Segment segment{program_, first, last};
    stages_.push_back({first, last, backend.is_gpu(),
                       side_by_side_.threads > 0 ? backend.compile_for_one_thread(segment)
                                                 : backend.compile(segment)});
  }
}

bool Plan::stays_on_gpu(ValueId id) const {
  const auto is_on_gpu = [&](size_t operation) {
    return std::partition_point(stages_.begin(), stages_.end(),
                                [&](const Stage& stage) { return stage.last <= operation; })
        ->on_gpu;
  };
  const std::vector<size_t>& readers = program_.values[id].readers;
  if (!std::all_of(readers.begin(), readers.end(), is_on_gpu)) return false;
  if (std::count(program_.inputs.begin(), program_.inputs.end(), id) > 0)
    return !program_.values[id].is_output;
  for (size_t i = 0; i < program_.operations.size(); ++i) {
    const std::vector<ValueId>& made = program_.operations[i].outputs;
    if (std::count(made.begin(), made.end(), id) > 0) return is_on_gpu(i);
  }
  return false;
}

void Plan::arrange(bool is_body, const std::vector<ValueId>& may_reside) {
  is_resident_.resize(program_.values.size());
  for (const ValueId id : may_reside) is_resident_[id] = stays_on_gpu(id);
  // An input that is also an output would be overwritten by the next batch.
  overlaps_ = stages_.size() == 1 && stages_[0].on_gpu &&
              std::none_of(program_.inputs.begin(), program_.inputs.end(),
                           [&](ValueId id) { return program_.values[id].is_output; });
  // A conduit waits for each of its copies, and a few bytes go with one wait for the whole run.
  constexpr int64_t kFewBytes = 64 << 10;
  int64_t bytes = 0;
  for (const auto* ids : {&program_.inputs, &program_.outputs}) {
    for (const ValueId id : *ids) bytes += std::min(program_.stored_bytes(id), kFewBytes);
  }
  takes_conduit_ = overlaps_ && !is_body && !program_.rest && bytes >= kFewBytes &&
                   std::none_of(program_.outputs.begin(), program_.outputs.end(),
                                [&](ValueId id) { return program_.tensor(id).has_data(); });
  for (const Stage& stage : stages_)
    stage.executable->arrange({program_, is_resident_, takes_conduit_});
}

// Step 0 fills the inputs, step s + 1 runs stage s, and the last step takes the outputs.
void Plan::lay_out(bool is_body) {
  const size_t final_step = stages_.size() + 1;
  std::vector<size_t> step_of(program_.operations.size());
  for (size_t s = 0; s < stages_.size(); ++s) {
    for (size_t i = stages_[s].first; i < stages_[s].last; ++i) step_of[i] = s + 1;
  }
  std::vector<Lifetime> buffers;
  const auto add_border = [&](ValueId id, size_t step) {
    const passes::Value& value = program_.values[id];
    const size_t last_read = value.readers.empty() ? step : step_of[value.readers.back()];
    buffers.push_back({program_.stored_bytes(id), step, value.is_output ? final_step : last_read});
    border_offsets_.emplace_back(id, 0);
  };
  const std::vector<ValueId> none;
  const std::vector<ValueId>& fed = is_body ? none : program_.inputs;
  for (const ValueId id : fed) add_border(id, 0);
  for (size_t i = 0; i < step_of.size(); ++i) {
    const Stage& stage = stages_[step_of[i] - 1];
    for (const ValueId id : program_.operations[i].outputs) {
      if (!is_resident_[id] && passes::Segment{program_, stage.first, stage.last}.exports(id))
        add_border(id, step_of[i]);
    }
  }
  for (size_t s = 0; s < stages_.size(); ++s) {
    const Needs needs = stages_[s].executable->needs();
    needs_.weights += needs.weights;
    needs_.transient = std::max(needs_.transient, needs.transient);
    needs_.device_weights += needs.device_weights;
    needs_.device_workspace = std::max(needs_.device_workspace, needs.device_workspace);
    buffers.push_back({needs.workspace, s + 1, s + 1});
  }
  const auto add_spare = [&](const std::vector<ValueId>& ids, size_t step) {
    buffers.push_back({0, step, step});
    for (const ValueId id : ids)
      buffers.back().bytes = std::max(buffers.back().bytes, program_.stored_bytes(id));
  };
  add_spare(fed, 0);
  add_spare(is_body ? none : program_.outputs, final_step);

  const MemoryPlan memory = plan_memory(buffers);
  auto offset = memory.offsets.begin();
  for (auto& border : border_offsets_) border.second = *offset++;
  for (Stage& stage : stages_) stage.workspace_offset = *offset++;
  input_spare_offset_ = offset[0];
  output_spare_offset_ = offset[1];
  needs_.workspace = memory.bytes;
}

void Plan::prepare() {
  if (prepared_) return;
  for (const Stage& stage : stages_) stage.executable->prepare();
  prepared_ = true;
}

Tensor value_at(const passes::Program& program, ValueId id, const Borders& borders) {
  const Tensor& declared = program.tensor(id);
  return declared.has_data() ? declared.converted(program.stored_type(id))
                             : program.stored_at(id, borders[id]);
}

Borders Plan::borders_in(char* arena) const {
  Borders borders(program_.values.size(), nullptr);
  for (const auto& [id, offset] : border_offsets_) borders[id] = arena + offset;
  return borders;
}

void Plan::run_as_body(const Borders& borders, char* arena) const {
  for (const Stage& stage : stages_) {
    stage.executable->start(borders, arena + stage.workspace_offset, nullptr);
    stage.executable->finish(borders);
  }
}

std::vector<Layer> Plan::layers() const {
  std::vector<Layer> all;
  for (const Stage& stage : stages_) {
    for (const Layer& layer : stage.executable->layers())
      all.emplace_back(layer).on_gpu = stage.on_gpu;
  }
  return all;
}

void Plan::run(char* arena, Feed& feed, int64_t batches, Stopwatch* stopwatch) {
  prepare();
  try {
    run_batches(arena, feed, batches, stopwatch);
  } catch (...) {
    abandon();
    throw;
  }
}

void Plan::abandon() noexcept {
  for (const Stage& stage : stages_) stage.executable->abandon();
}

void Plan::run_batches(char* arena, Feed& feed, int64_t batches, Stopwatch* stopwatch) {
  const Borders borders = borders_in(arena);
  const auto lap = [&] {
    if (stopwatch != nullptr) stopwatch->lap(nullptr);
  };
  Conduit* conduit = takes_conduit_ ? feed.conduit() : nullptr;
  const auto begin_batch = [&] {
    if (conduit != nullptr) return stages_[0].executable->start_from(*conduit, stopwatch);
    for (size_t i = 0; i < program_.inputs.size(); ++i) {
      feed.fill_input(i, value_at(program_, program_.inputs[i], borders),
                      arena + input_spare_offset_);
    }
    lap();
    for (const Stage& stage : stages_) {
      stage.executable->start(borders, arena + stage.workspace_offset, stopwatch);
      if (&stage == &stages_.back()) break;
      stage.executable->finish(borders);
      lap();
    }
  };
  const auto take_outputs = [&] {
    if (conduit != nullptr) return stages_[0].executable->finish_into(*conduit);
    if (!stages_.empty()) stages_.back().executable->finish(borders);
    progress::set_layer("");
    for (size_t i = 0; i < program_.outputs.size(); ++i) {
      feed.take_output(i, value_at(program_, program_.outputs[i], borders),
                       arena + output_spare_offset_);
    }
  };
  const int64_t lag = overlaps_ ? 1 : 0;
  for (int64_t batch = 0; batch < batches + lag; ++batch) {
    if (batch < batches) begin_batch();
    if (batch < lag) continue;
    take_outputs();
    feed.end_batch();
    lap();
  }
}

}  // namespace ferry::runtime
