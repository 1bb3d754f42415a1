#include "training/plans.h"

#include <algorithm>

namespace ferry::training {

Plans::Plans(Machine& machine, const runtime::RowModel& rows, std::string subject, Maker make,
             Residents residents)
    : machine_(machine),
      least_batch_(rows.least_batch),
      most_batch_(rows.fixed_batch > 0 ? rows.fixed_batch : os::kUnlimited),
      subject_(std::move(subject)),
      make_(std::move(make)),
      residents_(std::move(residents)) {}

Plans::Plans(Machine& machine, const runtime::RowModel& rows, std::string subject, Graph graph)
    : Plans(machine, rows, std::move(subject),
            [kept = std::move(graph)](const std::vector<Shape>& shapes) {
              return passes::Differentiated{kept, shapes, {}, {}, {}};
            }) {}

Plans::~Plans() {
  machine_.release(weight_bytes_);
  machine_.release_on_gpu(gpu_weight_bytes_);
}

int64_t Plans::lacking_for(const runtime::Plan& plan) const {
  return plan.needs().host() - std::min(weight_bytes_, plan.needs().weights);
}

std::optional<Error> Plans::shortage_for(const runtime::Plan& plan, int64_t extra) const {
  const int64_t extra_on_gpu = machine_.gpu() != nullptr ? extra : 0;
  const int64_t on_host = lacking_for(plan) + extra - extra_on_gpu;
  const int64_t on_gpu = plan.needs().device() + extra_on_gpu -
                         std::min(gpu_weight_bytes_, plan.needs().device_weights);
  if (on_host > machine_.spare()) return machine_.shortage(subject_, on_host);
  if (on_gpu > machine_.spare_on_gpu()) return machine_.shortage_on_gpu(subject_, on_gpu);
  return std::nullopt;
}

int64_t Plans::part_for(const std::vector<Shape>& examples, int64_t count, int64_t extra) {
  Fit& fit = fits_[examples];
  for (int64_t part = std::min(count, most_batch_); fit.rows < count && !fit.is_most;
       part = ceil_div(part, 2)) {
    std::optional<Error> shortage =
        shortage_for(*find_or_make(examples, part).plan, part < count ? extra : 0);
    if (!shortage) {
      fit = {part, part < count};
    } else if (part <= least_batch_) {
      throw std::move(*shortage);
    }
  }
  return std::min(count, fit.rows);
}

Plans::Entry& Plans::find_or_make(const std::vector<Shape>& examples, int64_t count) {
  std::vector<Shape> shapes = examples;
  for (Shape& shape : shapes) shape.insert(shape.begin(), height_for(count));
  const auto found = std::find_if(entries_.begin(), entries_.end(),
                                  [&](const Entry& entry) { return entry.shapes == shapes; });
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
    return *found;
  }
  // The plan points into the graph, so the entry is made in its place.
  std::list<Entry> fresh(1);
  Entry& entry = fresh.front();
  entry.source = make_(shapes);
  entry.residents = residents_;
  for (size_t i = 0; i < residents_.gradients.size(); ++i) {
    if (!entry.source.is_reached[i]) entry.residents.gradients[i] = {};
  }
  entry.plan = machine_.plan(entry.source.graph, entry.source.input_shapes, entry.residents);
  entry.shapes = std::move(shapes);
  // Other plans are kept only in what this one leaves.
  constexpr int64_t kMostCached = 64 << 20;
  int64_t room =
      std::min(kMostCached, (machine_.spare() - std::max(peak_, lacking_for(*entry.plan))) / 2);
  entries_.remove_if([&](const Entry& old) {
    return &old != &entries_.front() && (room -= old.plan->own_bytes()) < 0;
  });
  entries_.splice(entries_.begin(), fresh);
  return entry;
}

Plans::Entry& Plans::at(const std::vector<Shape>& examples, int64_t count) {
  Entry& entry = find_or_make(examples, count);
  const runtime::Needs& needs = entry.plan->needs();
  if (needs.weights > weight_bytes_) {
    machine_.hold(needs.weights - weight_bytes_, subject_);
    weight_bytes_ = needs.weights;
  }
  if (needs.device_weights > gpu_weight_bytes_) {
    machine_.hold_on_gpu(needs.device_weights - gpu_weight_bytes_, subject_);
    gpu_weight_bytes_ = needs.device_weights;
  }
  peak_ = std::max(peak_, needs.workspace + needs.transient);
  return entry;
}

}  // namespace ferry::training
