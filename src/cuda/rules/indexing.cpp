// Gathering and scattering by indices that are not one constant, and so give no view.
#include <algorithm>

#include "cuda/rules/rules.h"
#include "ops/normalization.h"

namespace ferry::cuda {
namespace {

// Along the middle of `table`.
void emit_gather(CudaLowering& lowering, const FusedOperation& fused, const ops::Strands& table,
                 const View& indices) {
  const View x = plain_input(lowering, fused, 0);
  const Shape& result = lowering.tensor(fused.epilogue.output).shape();
  const View y = lowering.temporary(x.type, result, row_major(result.size()));
  lowering.define(fused.epilogue.output, y);
  lowering.launch(&FerryKernels::gather, {x, indices, y}, [=](const Frame& frame) {
    return FerryGather{frame.at<char>(x),
                       frame.at<char>(y),
                       table.outer,
                       table.length,
                       indices.count(),
                       table.inner * size_of(x.type),
                       frame.at<char>(indices),
                       plugin_type(indices.type).value(),
                       reporter_of(frame)};
  });
}

void lower_gather(CudaLowering& lowering, const FusedOperation& fused) {
  emit_gather(lowering, fused,
              ops::strands_along(fused.call.shape(0), fused.call.node.integer("axis", 0)),
              plain_input(lowering, fused, 1));
}

// How a call's indices name runs of its data.
struct Addressing {
  FerryPlaces places{};  // with no addresses yet
  int64_t runs = 0;      // in the data
  int64_t run = 1;
  FerryStrands rivals{};  // the indices, along the axis on which two may name one place
};

Addressing by_element(const ops::Call& call) {
  const Shape& shape = call.shape(1);
  const size_t axis = ops::resolve_axis(call.node.integer("axis", 0), call.inputs[0].rank());
  Ints strides = row_major_strides(call.shape(0));
  Addressing how;
  how.runs = call.inputs[0].count();
  how.places.rank = static_cast<int>(shape.size());
  how.places.depth = 1;
  how.places.lengths[0] = call.shape(0)[axis];
  how.places.steps[0] = std::exchange(strides[axis], 0);
  std::copy(shape.begin(), shape.end(), how.places.sizes);
  std::copy(strides.begin(), strides.end(), how.places.strides);
  how.rivals = {size_between(shape, 0, axis), shape[axis],
                size_between(shape, axis + 1, shape.size())};
  return how;
}

Addressing by_slice(const ops::Call& call) {
  const Shape& data = call.shape(0);
  const Shape& shape = call.shape(1);
  const auto first = static_cast<size_t>(call.node.integer("batch_dims", 0));
  const size_t last = first + shape.back();
  Addressing how;
  how.runs = size_between(data, 0, last);
  how.run = size_between(data, last, data.size());
  how.rivals = {size_between(shape, 0, first), size_between(shape, first, shape.size() - 1), 1};
  how.places.rank = 2;
  how.places.depth = static_cast<int>(shape.back());
  how.places.sizes[0] = how.rivals.outer;
  how.places.sizes[1] = how.rivals.length;
  how.places.strides[0] = size_between(data, first, last);
  for (size_t axis = first; axis < last; ++axis) {
    how.places.lengths[axis - first] = data[axis];
    how.places.steps[axis - first] = size_between(data, axis + 1, last);
  }
  return how;
}

View emit_places(CudaLowering& lowering, const FusedOperation& fused, FerryPlaces described) {
  const View indices = plain_input(lowering, fused, 1);
  View places = lowering.temporary(DType::i64, {indices.count() / described.depth}, {0});
  described.index_type = plugin_type(indices.type).value();
  lowering.launch(&FerryKernels::locate, {indices, places}, [=](const Frame& frame) {
    FerryPlaces launch = described;
    launch.indices = frame.at<char>(indices);
    launch.places = frame.at<int64_t>(places);
    launch.reporter = reporter_of(frame);
    return launch;
  });
  return places;
}

template <Addressing (*Address)(const ops::Call&)>
void lower_addressed_gather(CudaLowering& lowering, const FusedOperation& fused) {
  const Addressing how = Address(fused.call);
  emit_gather(lowering, fused, {1, how.runs, how.run}, emit_places(lowering, fused, how.places));
}

template <Addressing (*Address)(const ops::Call&)>
bool is_scatter(const ops::Call& call) {
  // Each update looks through its rivals for an equal place, so the work may grow as their square.
  constexpr int64_t kMostRivals = 1 << 18;
  const std::string reduction = call.node.string("reduction", "none");
  return is_float(call.inputs[0].dtype()) && (reduction == "none" || reduction == "add") &&
         call.inputs[0].rank() <= FERRY_MOST_AXES && Address(call).rivals.length <= kMostRivals;
}

template <Addressing (*Address)(const ops::Call&)>
void lower_scatter(CudaLowering& lowering, const FusedOperation& fused) {
  const Addressing how = Address(fused.call);
  const View places = emit_places(lowering, fused, how.places);
  const View updates = plain_input(lowering, fused, 2);
  const View links = lowering.temporary(DType::i32, {2 * places.count()}, {0});
  const View y = lowering.output(fused.epilogue.output, row_major(fused.call.shape(0).size()));
  lowering.copy(lowering.view(fused.operation.inputs[0]), y);
  const int adds = fused.call.node.string("reduction", "none") == "add" ? 1 : 0;
  lowering.launch(&FerryKernels::scatter, {places, updates, links, y}, [=](const Frame& frame) {
    return FerryScatter{how.rivals,
                        how.run,
                        frame.at<int64_t>(places),
                        frame.at(updates),
                        frame.at<int32_t>(links),
                        frame.at(y),
                        adds};
  });
}

}  // namespace

const Rule kGatherRule{nullptr, lower_gather};
const Rule kGatherElementsRule{nullptr, lower_addressed_gather<by_element>};
const Rule kGatherSlicesRule{nullptr, lower_addressed_gather<by_slice>};
const Rule kScatterElementsRule{is_scatter<by_element>, lower_scatter<by_element>};
const Rule kScatterSlicesRule{is_scatter<by_slice>, lower_scatter<by_slice>};

}  // namespace ferry::cuda
