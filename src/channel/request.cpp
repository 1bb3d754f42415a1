#include "channel/request.h"

#include <cstring>

#include "channel/planned.h"

namespace ferry::channel {

int64_t Request::input_bytes() const {
  auto bytes =
      static_cast<int64_t>(strings.view.size() + (attachment ? attachment->view.size() : 0));
  for (const Tensor& input : inputs) bytes += input.bytes();
  return bytes;
}

StackedTransfer::StackedTransfer(Arrays inputs, Arrays& outputs, const Json& plan)
    : inputs_(std::move(inputs)) {
  for (const auto& own : inputs_) first_rows_.push_back(first_rows_.back() + own.at(0).shape()[1]);
  const int64_t rows = first_rows_.back();
  const Planned planned = read_plan(plan, rows);
  check_room_for(planned.elements() * 8);
  outputs.assign(inputs_.size(), {});
  for (size_t i = 0; i < outputs.size(); ++i) {
    for (const PlannedOutput& output : planned.outputs) {
      outputs[i].emplace_back(output.stored,
                              Shape{output.extent.columns, first_rows_[i + 1] - first_rows_[i]});
    }
  }
  outputs_ = outputs;
  std::vector<Extent> sent;
  for (const Tensor& input : inputs_[0]) sent.push_back({rows, input.shape()[0]});
  sending_.emplace(sent, planned.batch);
  receiving_.emplace(planned.extents(), planned.batch);
}

template <class Visit>
void StackedTransfer::visit_runs(const Arrays& arrays, size_t array, Patch patch,
                                 Visit visit) const {
  const size_t first =
      std::upper_bound(first_rows_.begin(), first_rows_.end(), patch.row) - first_rows_.begin() - 1;
  const int64_t end = patch.row + patch.rows;
  const int64_t unit = size_of(arrays[0][array].dtype());
  for (int64_t column = patch.column; column < patch.column + patch.columns; ++column) {
    for (size_t i = first; first_rows_[i] < end; ++i) {
      const Tensor& own = arrays[i][array];
      const int64_t from = std::max(patch.row, first_rows_[i]);
      const int64_t count = std::min(end, first_rows_[i + 1]) - from;
      if (count > 0)
        visit(own.data() + (column * own.shape()[1] + from - first_rows_[i]) * unit, count * unit);
    }
  }
}

bool StackedTransfer::advance(Channel& channel) {
  const bool received = receive_patches(
      channel, *receiving_, [&](size_t i) { return outputs_[0][i].dtype(); },
      [&](size_t i, Patch patch, const char* source) {
        visit_runs(outputs_, i, patch, [&](char* run, int64_t bytes) {
          std::memcpy(run, std::exchange(source, source + bytes), bytes);
        });
      });
  const bool sent = send_patches(
      channel, *sending_, [&](size_t i) { return inputs_[0][i].dtype(); },
      [&](size_t i, Patch patch, char* target) {
        visit_runs(inputs_, i, patch, [&](const char* run, int64_t bytes) {
          std::memcpy(std::exchange(target, target + bytes), run, bytes);
        });
      });
  return received || sent;
}

}  // namespace ferry::channel
