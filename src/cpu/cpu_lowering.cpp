#include "cpu/cpu_lowering.h"

#include <algorithm>

#include "core/strided.h"
#include "runtime/subnormal_mode.h"

namespace ferry::cpu {

BufferId CpuLowering::read(ValueId id, Layout layout) {
  if (id == passes::kNoValue) return kNoBuffer;
  return used_.emplace_back(buffer_with(id, order_in(layout, tensor(id).shape())));
}

BufferId CpuLowering::read_as(ValueId id, DType type) {
  if (id == passes::kNoValue || type_of(id) == type) return read(id, Layout::plain);
  return used_.emplace_back(converted(view(id), type).buffer);
}

BufferId CpuLowering::write(ValueId id, Layout layout) {
  return used_.emplace_back(output(id, order_in(layout, tensor(id).shape())).buffer);
}

BufferId CpuLowering::scratch(DType type, int64_t count) {
  return used_.emplace_back(buffers_.add_temporary(type, count));
}

void CpuLowering::allow_overwriting(BufferId old, BufferId fresh) {
  if (old != kNoBuffer && std::count(used_.begin(), used_.end(), old) == 1)
    buffers_.allow_overwriting(old, fresh);
}

BufferId CpuLowering::floats(const std::vector<double>& values) {
  return table(Tensor::of_reals(DType::f32, {static_cast<int64_t>(values.size())}, values));
}

BufferId CpuLowering::packed(const Tensor& source, const std::string& recipe, DType type,
                             int64_t count, Packer packer) {
  if (packing_ == Packing::each_run) {
    const BufferId buffer = packed_for_now_.emplace_back(buffers_.add_temporary(type, count));
    const auto pack = [=, fill = std::move(packer)](const Frame& frame) {
      std::fill_n(frame.at<char>(buffer), count * size_of(type), 0);
      fill(frame.at<char>(buffer), frame.pool);
    };
    schedule_.add_step(operation(), pack, {buffer});
    return buffer;
  }
  auto pack = [fill = std::move(packer), &pool = packers_](char* target) { fill(target, pool); };
  const BufferId buffer =
      buffers_.add_weights(cache_.by_source({source, type, count, std::move(pack)}, recipe));
  *std::exchange(next_packed_, std::make_shared<PackedBuffer>()) = {buffer, count * size_of(type)};
  return buffer;
}

void CpuLowering::end_rule() {
  if (packed_for_now_.empty()) return;
  const auto do_nothing = [](const Frame& /*frame*/) {};
  schedule_.add_step(operation(), do_nothing, std::exchange(packed_for_now_, {}));
}

void CpuLowering::emit(CpuExecutable::Action action) {
  if (flushes_) {
    action = [inner = std::move(action)](const Frame& frame) {
      const runtime::SubnormalMode mode(true);
      inner(frame);
    };
  }
  schedule_.add_step(operation(), std::move(action), used_);
  used_.clear();
}

BufferId CpuLowering::filled(BufferId source, int64_t floats,
                             std::function<void(const Frame&, float*)> fill) {
  const BufferId target = scratch(DType::f32, floats);
  const auto run = [target, inner = std::move(fill)](const Frame& frame) {
    inner(frame, frame.at(target));
  };
  schedule_.add_step(operation(), run, {source, target});
  return target;
}

View CpuLowering::converted(const View& source, DType type) {
  const Order order = row_major(source.shape.size());
  const View x = dense(source, order);
  View y = temporary(type, x.shape, order);
  const auto run = [x, y, count = y.count()](const Frame& frame) {
    convert_elements(x.type, frame.at<char>(x), y.type, frame.at<char>(y), count);
  };
  schedule_.add_step(operation(), run, {x.buffer, y.buffer});
  return y;
}

void CpuLowering::copy(const View& source, const View& target) {
  if (source.type != target.type) return copy(converted(source, target.type), target);
  const StridedCopy strided(source.shape, source.strides, target.strides, size_of(source.type));
  const auto run = [=](const Frame& frame) {
    frame.pool.run_ranges(
        strided.parts(), strided.part_elements(), [&](int64_t first, int64_t last) {
          strided.run(frame.at<char>(source), frame.at<char>(target), first, last);
        });
  };
  schedule_.add_step(operation(), run, {source.buffer, target.buffer});
}

View CpuLowering::padded(ValueId id, Layout layout, const ops::Padding& padding, float fill) {
  Shape shape = tensor(id).shape();
  const Order order = order_in(layout, shape);
  for (size_t i = 0; i < shape.size(); ++i) shape[i] += padding.before[i] + padding.after[i];
  if (shape == tensor(id).shape())
    return layout_of(id) == layout ? view(id) : dense_view(buffer_with(id, order), shape, order);
  View whole = temporary(DType::f32, shape, order);
  const auto fill_all = [fill, buffer = whole.buffer, count = whole.count()](const Frame& frame) {
    frame.pool.run_ranges(count, 1, [&](int64_t first, int64_t last) {
      frame.kernels.combine(Arithmetic::maximum, &fill, 0, &fill, 0, frame.at(buffer) + first,
                            last - first);
    });
  };
  schedule_.add_step(operation(), fill_all, {whole.buffer});
  View inside = whole.select({tensor(id).shape(), whole.strides});
  for (size_t i = 0; i < shape.size(); ++i) inside.offset += padding.before[i] * whole.strides[i];
  copy(view(id), inside);
  return whole;
}

}  // namespace ferry::cpu
