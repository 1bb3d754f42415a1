#include "passes/jobs.h"

#include <map>

namespace ferry::passes {

std::vector<ValueId> Job::results() const {
  return epilogue.absorbed.empty() ? operation.outputs : std::vector{epilogue.output};
}

std::vector<double> Job::bias(double factor) const {
  std::vector<double> sums = epilogue.affine.shift;
  if (!call.has(2) || factor == 0) return sums;
  const std::vector<double> own = call.inputs[2].to_reals();
  for (size_t i = 0; i < sums.size(); ++i)
    sums[i] += factor * own[i % own.size()] * epilogue.affine.scale[i];
  return sums;
}

std::vector<Job> find_jobs(const Segment& segment, ChannelAxis channel_axis) {
  const Program& program = segment.program;
  // A job runs in the place of its last operation, by when any residual has been computed.
  std::map<size_t, Job> by_place;
  std::vector<bool> absorbed(segment.last - segment.first, false);
  for (size_t i = segment.first; i < segment.last; ++i) {
    if (absorbed[i - segment.first]) continue;
    const Operation& operation = program.operations[i];
    Job job{operation, program.call(operation), {}, {operation.node}};
    job.epilogue.output = operation.outputs[0];
    if (const auto axis = channel_axis != nullptr ? channel_axis(job.call) : std::nullopt) {
      const int64_t rank = program.tensor(job.epilogue.output).rank();
      job.epilogue = match_epilogue(segment, i, ops::resolve_axis(*axis, rank), absorbed);
    }
    for (const size_t index : job.epilogue.absorbed) {
      absorbed[index - segment.first] = true;
      job.nodes.push_back(program.operations[index].node);
    }
    const size_t place = job.epilogue.absorbed.empty() ? i : job.epilogue.absorbed.back();
    by_place.emplace(place, std::move(job));
  }
  std::vector<Job> jobs;
  jobs.reserve(by_place.size());
  for (auto& entry : by_place) jobs.push_back(std::move(entry.second));
  return jobs;
}

}  // namespace ferry::passes
