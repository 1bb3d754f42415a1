// Resize, one axis at a time, in either layout.
#include "ops/resize.h"

#include <algorithm>

#include "cpu/kernels/images.h"
#include "cpu/rules.h"

namespace ferry::cpu {
namespace {

bool is_resize(const ops::Call& call) {
  constexpr int64_t kLongestTable = 1 << 14;
  return ops::resizes(call.node) && ops::can_tabulate(call, kLongestTable) &&
         element_count(ops::infer(call)[0].shape) > 0;
}

// What a Blend points to.
struct BlendTables {
  Ints starts{0};
  std::vector<float> fills;
  Ints sources;
  std::vector<float> weights;
  std::vector<uint32_t> picks;

  Blend blend() const {
    return {starts.data(), fills.data(), sources.data(), weights.data(), picks.data()};
  }
  void end_item() { starts.push_back(static_cast<int64_t>(sources.size())); }
};

// An item for each position of the axis, which has `inner` floats.
BlendTables by_runs(const ops::Resampling& table, int64_t inner, float fill) {
  BlendTables runs;
  for (int64_t start = 0; start < table.output * table.taps; start += table.taps) {
    const bool is_outside = table.sources[start] < 0;
    runs.fills.push_back(is_outside ? fill : 0);
    for (int64_t tap = start; !is_outside && tap < start + table.taps; ++tap) {
      if (table.weights[tap] == 0) continue;
      runs.sources.push_back(table.sources[tap] * inner);
      runs.weights.push_back(static_cast<float>(table.weights[tap]));
    }
    runs.end_item();
  }
  return runs;
}

// Adds the vector of `count` floats from number `first` on. Each of its terms starts at the lowest
// float that a lane still needs, and serves every lane whose next float it holds.
void add_vector(const BlendTables& runs, int64_t inner, int64_t first, int64_t count, int64_t lanes,
                BlendTables& vectors) {
  constexpr int64_t kNone = INT64_MAX;
  Ints served(count, 0);
  const auto term_of = [&](int64_t lane) {
    return runs.starts[(first + lane) / inner] + served[lane];
  };
  const auto source_of = [&](int64_t lane) {
    if (lane >= count || term_of(lane) == runs.starts[(first + lane) / inner + 1]) return kNone;
    return runs.sources[term_of(lane)] + (first + lane) % inner;
  };
  for (int64_t lane = 0; lane < lanes; ++lane)
    vectors.fills.push_back(lane < count ? runs.fills[(first + lane) / inner] : 0);
  for (;;) {
    int64_t lowest = kNone;
    for (int64_t lane = 0; lane < count; ++lane) lowest = std::min(lowest, source_of(lane));
    if (lowest == kNone) break;
    vectors.sources.push_back(lowest);
    for (int64_t lane = 0; lane < lanes; ++lane) {
      const int64_t pick = source_of(lane) - lowest;
      vectors.picks.push_back(pick < lanes ? static_cast<uint32_t>(pick) : 0);
      vectors.weights.push_back(pick < lanes ? runs.weights[term_of(lane)] : 0);
      if (pick < lanes) ++served[lane];
    }
  }
  vectors.end_item();
}

// An axis as it is stored: `outer` times over, it goes from `length` positions to the table's, each
// of `inner` floats.
struct ResizedAxis {
  const ops::Resampling& table;
  int64_t outer;
  int64_t length;
  int64_t inner;
};

void emit_runs(CpuLowering& lowering, const ResizedAxis& axis, BlendTables runs, BufferId input,
               BufferId output) {
  lowering.emit([=, tables = std::move(runs), items = axis.table.output, outer = axis.outer,
                 from = axis.length * axis.inner, inner = axis.inner,
                 cost = (axis.inner / 4 + 4) * axis.table.taps](const Frame& frame) {
    frame.pool.run_ranges(outer * items, cost, [&](int64_t first, int64_t last) {
      for (int64_t line = first / items; line * items < last; ++line) {
        const int64_t start = std::max(first, line * items);
        frame.kernels.blend_runs(tables.blend(), start - line * items,
                                 std::min(last - line * items, items), inner,
                                 frame.at(input) + line * from, frame.at(output) + start * inner);
      }
    });
  });
}

void emit_vectors(CpuLowering& lowering, const ResizedAxis& axis, const BlendTables& runs,
                  BufferId input, BufferId output) {
  const int64_t lanes = lowering.kernels().lanes;
  const int64_t from = axis.length * axis.inner;
  const int64_t to = axis.table.output * axis.inner;
  BlendTables vectors;
  for (int64_t first = 0; first < to; first += lanes)
    add_vector(runs, axis.inner, first, std::min(lanes, to - first), lanes, vectors);
  lowering.emit([=, tables = std::move(vectors), lines = axis.outer](const Frame& frame) {
    frame.pool.run_ranges(lines, std::max(from, to), [&](int64_t first, int64_t last) {
      frame.kernels.blend_lanes(tables.blend(), last - first, from, to,
                                frame.at(input) + first * from, frame.at(output) + first * to);
    });
  });
}

void lower_resize(CpuLowering& lowering, const FusedOperation& fused) {
  const ValueId from = fused.operation.inputs[0];
  const Layout layout = lowering.layout_of(from);
  std::vector<ops::Resampling> tables = ops::resamplings_of(fused.call);
  if (tables.empty()) return lowering.define(fused.epilogue.output, lowering.view(from));
  const auto fill = static_cast<float>(fused.call.node.real("extrapolation_value", 0));
  Shape shape = fused.call.shape(0);
  // Inner axes grow first, so that the largest step has the longest runs.
  const auto grows = [&](const ops::Resampling& table) {
    return table.output >= shape[table.axis];
  };
  std::reverse(std::find_if_not(tables.rbegin(), tables.rend(), grows).base(), tables.end());
  BufferId input = lowering.read(from, layout);
  for (const ops::Resampling& table : tables) {
    const int64_t length = std::exchange(shape[table.axis], table.output);
    const size_t place = layout == Layout::plain || table.axis == 0 ? table.axis
                         : table.axis == 1                          ? shape.size() - 1
                                                                    : table.axis - 1;
    const Shape stored = stored_shape(shape, layout);
    const ResizedAxis axis{table, size_between(stored, 0, place), length,
                           size_between(stored, place + 1, stored.size())};
    const BufferId output = &table == &tables.back()
                                ? lowering.write(fused.epilogue.output, layout)
                                : lowering.scratch(DType::f32, element_count(shape));
    lowering.keep(input);
    // Runs this short would leave most lanes idle.
    if (4 * axis.inner <= lowering.kernels().lanes) {
      emit_vectors(lowering, axis, by_runs(table, axis.inner, fill), input, output);
    } else {
      emit_runs(lowering, axis, by_runs(table, axis.inner, fill), input, output);
    }
    input = output;
  }
}

}  // namespace

const Rule kResizeRule{is_resize, lower_resize};

}  // namespace ferry::cpu
