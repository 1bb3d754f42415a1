#include "cpu/packed_product.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ferry::cpu {
namespace {

// Neighbouring filters of one group, packed as [tap][channel][filter].
struct Panel {
  int64_t column;
  int64_t columns;
  int64_t stride;         // `columns` in whole vectors; the rest is zero
  int64_t weight_offset;  // in floats
  int64_t input_offset;
};

// A part of the sum over a row's inputs, short enough that its weights stay in cache.
struct Slice {
  int64_t run;
  int64_t runs;
  int64_t offset;  // within the run
  int64_t length;
};

std::vector<Panel> divide_filters(const Filters& filters, const Kernels& kernels) {
  const int64_t per_group = filters.count / filters.groups;
  std::vector<Panel> panels;
  int64_t offset = 0;
  for (int64_t group = 0; group < filters.groups; ++group) {
    for (int64_t first = 0; first < per_group; first += kernels.panel_columns) {
      const int64_t columns = std::min<int64_t>(kernels.panel_columns, per_group - first);
      panels.push_back({group * per_group + first, columns, round_up(columns, kernels.lanes),
                        offset, group * filters.channels});
      offset += panels.back().stride * filters.taps * filters.channels;
    }
  }
  return panels;
}

std::vector<Slice> divide_depth(int64_t runs, int64_t length) {
  std::vector<Slice> slices;
  const int64_t together = std::max<int64_t>(kLongestSlice / length, 1);
  const int64_t piece = ceil_div(length, ceil_div(length, kLongestSlice));
  for (int64_t run = 0; run < runs; run += together) {
    for (int64_t offset = 0; offset < length; offset += piece) {
      slices.push_back(
          {run, std::min(together, runs - run), offset, std::min(piece, length - offset)});
    }
  }
  return slices;
}

// Packed weights lie in the order of their use. Each of the tiles that cover `count` rows fetches
// its share of those that come next.
class Lookahead {
 public:
  Lookahead(const Tile& tile, int64_t stride, int64_t count)
      : next_(tile.weights + tile.runs * tile.length * stride),
        step_(ceil_div(stride, ceil_div(count, kTileRows))),
        share_(step_ * tile.runs * tile.length) {}

  void assign(Tile& tile) {
    tile.ahead = std::exchange(next_, next_ + share_);
    tile.ahead_step = step_;
  }

 private:
  const float* next_;
  int64_t step_;
  int64_t share_;
};

template <class Read>
void pack_panel(const Filters& filters, const Panel& panel, float* target, Read read) {
  const int64_t per_group = filters.count / filters.groups;
  const int64_t corner = panel.column / per_group * filters.group_stride +
                         panel.column % per_group * filters.filter_stride;
  for (int64_t channel = 0; channel < filters.channels; ++channel) {
    for (int64_t tap = 0; tap < filters.taps; ++tap) {
      float* row = target + panel.weight_offset + (tap * filters.channels + channel) * panel.stride;
      const int64_t start = corner + tap * filters.tap_stride + channel * filters.channel_stride;
      for (int64_t j = 0, filter = panel.column; j < panel.columns; ++j, ++filter) {
        row[j] =
            static_cast<float>(read(start + j * filters.filter_stride) * filters.scale[filter]);
      }
    }
  }
}

BufferId pack_filters(Lowering& lowering, const Filters& filters,
                      const std::vector<Panel>& panels) {
  const int64_t floats =
      panels.back().weight_offset + panels.back().stride * filters.taps * filters.channels;
  std::string recipe =
      recipe_of(Ints{filters.count, filters.groups, filters.taps, filters.group_stride,
                     filters.filter_stride, filters.channel_stride});
  if (std::count(filters.scale.begin(), filters.scale.end(), 1.0) < filters.count) {
    recipe += recipe_of(filters.scale);
  }
  return lowering.packed(
      filters.weights, recipe, floats * 4, [filters, panels](char* memory, ThreadPool& pool) {
        pool.run(static_cast<int64_t>(panels.size()), [&](int64_t index, int /*thread*/) {
          const Tensor& weights = filters.weights;
          auto* target = reinterpret_cast<float*>(memory);
          if (weights.is_stored_as(DType::f32)) {
            return pack_panel(filters, panels[index], target,
                              [values = weights.data<float>()](int64_t i) { return values[i]; });
          }
          pack_panel(filters, panels[index], target, [&](int64_t i) {
            double value = 0;
            convert_elements(weights.dtype(), weights.data() + i * size_of(weights.dtype()),
                             DType::f64, &value, 1);
            return value;
          });
        });
      });
}

// A task is a block of rows times a range of panels.
struct ProductStep {
  RowSource source;
  std::vector<Panel> panels;
  std::vector<Slice> slices;
  int64_t run_length = 0;
  int64_t columns = 0;
  int64_t block_rows = 0;
  int64_t panels_per_task = 0;
  int64_t table_bytes = 0;
  int64_t bytes_per_thread = 0;
  passes::Activation activation;
  BufferId weights = kNoBuffer;
  BufferId bias = kNoBuffer;
  BufferId residual = kNoBuffer;
  BufferId output = kNoBuffer;
  BufferId scratch = kNoBuffer;

  void choose_blocks(int threads) {
    const int64_t depth = source.runs * run_length;
    const auto panel_count = static_cast<int64_t>(panels.size());
    // Several tasks for each thread even out their ends, but none should be trivial.
    constexpr double kLeastWork = 1 << 18;
    const double work = static_cast<double>(source.rows) * static_cast<double>(depth) *
                        static_cast<double>(columns);
    const auto tasks = static_cast<int64_t>(
        std::clamp(work / kLeastWork, 1.0, threads == 1 ? 1.0 : 8.0 * threads));
    // Weights that overflow the cache are read again for each block, so then blocks are taller.
    constexpr int64_t kCachedWeights = 1 << 17;
    const int64_t tallest = depth * columns > kCachedWeights ? 198 : 48;
    const int64_t blocks = std::max(ceil_div(source.rows, tallest), ceil_div(tasks, panel_count));
    block_rows = round_up(ceil_div(source.rows, blocks), kTileRows);
    panels_per_task =
        std::max<int64_t>(panel_count / ceil_div(tasks, ceil_div(source.rows, block_rows)), 1);
    table_bytes = round_up(block_rows * source.runs * int64_t{sizeof(float*)}, 64);
    bytes_per_thread = table_bytes + round_up(block_rows * source.scratch_per_row * 4, 64);
  }

  void operator()(const Frame& frame) const {
    const auto panel_count = static_cast<int64_t>(panels.size());
    const int64_t ranges = ceil_div(panel_count, panels_per_task);
    frame.pool.run(ceil_div(source.rows, block_rows) * ranges, [&](int64_t task, int thread) {
      const int64_t first = task / ranges * block_rows;
      const int64_t count = std::min(block_rows, source.rows - first);
      char* own = frame.at<char>(scratch) + thread * bytes_per_thread;
      auto** table = reinterpret_cast<const float**>(own);
      source.locate(frame, first, count, table, reinterpret_cast<float*>(own + table_bytes));
      const int64_t start = task % ranges * panels_per_task;
      const int64_t end = std::min(start + panels_per_task, panel_count);
      for (int64_t i = start; i < end; ++i) multiply(frame, panels[i], table, first, count);
      if (!is_more_than_clamp(activation)) return;
      const int64_t column = panels[start].column;
      activate(frame, first, count, column,
               panels[end - 1].column + panels[end - 1].columns - column);
    });
  }

  void multiply(const Frame& frame, const Panel& panel, const float* const* table, int64_t first,
                int64_t count) const {
    const int64_t corner = first * columns + panel.column;
    Tile tile{};
    tile.output_stride = columns;
    tile.columns = static_cast<int>(panel.columns);
    for (const Slice& slice : slices) {
      const bool finishes = &slice == &slices.back();
      tile.input_offset = panel.input_offset + slice.offset;
      tile.runs = slice.runs;
      tile.length = slice.length;
      tile.weights = frame.at(weights) + panel.weight_offset +
                     (slice.run * run_length + slice.offset) * panel.stride;
      tile.bias = &slice == &slices.front() ? frame.at(bias) + panel.column : nullptr;
      std::tie(tile.low, tile.high) = clamp_bounds(finishes ? activation : passes::Activation());
      Lookahead lookahead(tile, panel.stride, count);
      for (int64_t row = 0; row < count; row += kTileRows) {
        lookahead.assign(tile);
        tile.inputs = table + table_slot(row, slice.run, source.runs);
        tile.rows = static_cast<int>(std::min<int64_t>(kTileRows, count - row));
        tile.output = frame.at(output) + corner + row * columns;
        tile.residual = finishes && residual != kNoBuffer
                            ? frame.at(residual) + corner + row * columns
                            : nullptr;
        frame.kernels.multiply_tile(tile);
      }
    }
  }

  // A block of whole rows is one run, which wastes no lanes.
  void activate(const Frame& frame, int64_t first, int64_t count, int64_t column,
                int64_t width) const {
    const bool whole = width == columns;
    for (int64_t row = first; row < first + (whole ? 1 : count); ++row) {
      float* values = frame.at(output) + row * columns + column;
      frame.kernels.activate(activation, values, values, whole ? count * width : width);
    }
  }
};

}  // namespace

void multiply_rows(const Kernels& kernels, const Rows& rows, const float* panel, int64_t columns,
                   bool adds) {
  static constexpr std::array<float, kWidestPanel> kNoBias{};
  std::array<const float*, kTileRows> inputs{};
  Tile tile{inputs.data(),
            0,
            1,
            rows.length,
            panel,
            adds ? nullptr : kNoBias.data(),
            nullptr,
            nullptr,
            rows.output_stride,
            0,
            static_cast<int>(columns),
            -HUGE_VALF,
            HUGE_VALF,
            nullptr,
            0};
  for (int64_t i = 0; i < std::min<int64_t>(kTileRows, rows.count); ++i)
    inputs[i] = rows.inputs + i * rows.input_stride;
  Lookahead lookahead(tile, round_up(columns, kernels.lanes), rows.count);
  for (int64_t row = 0; row < rows.count; row += kTileRows) {
    lookahead.assign(tile);
    tile.input_offset = row * rows.input_stride;
    tile.rows = static_cast<int>(std::min<int64_t>(kTileRows, rows.count - row));
    tile.output = rows.output + row * rows.output_stride;
    kernels.multiply_tile(tile);
  }
}

PackedMatrices::PackedMatrices(Lowering& lowering, const Tensor& weights, const Shape& shape,
                               const Ints& strides)
    : columns_(shape[2]) {
  const int64_t count = shape[0] * shape[2];
  const Filters filters{weights,    count,      shape[0], 1,          shape[1],
                        strides[0], strides[2], 0,        strides[1], std::vector<double>(count, 1),
                        {}};
  packed_ = pack_filters(lowering, filters, divide_filters(filters, lowering.kernels()));
}

void PackedMatrices::add_product(const Frame& frame, int64_t matrix, const Rows& rows) const {
  const int64_t lanes = frame.kernels.lanes;
  const float* weights = frame.at(packed_) + matrix * rows.length * round_up(columns_, lanes);
  for (int64_t column = 0; column < columns_; column += frame.kernels.panel_columns) {
    const int64_t width = std::min<int64_t>(frame.kernels.panel_columns, columns_ - column);
    for (int64_t depth = 0; depth < rows.length; depth += kLongestSlice) {
      const int64_t length = std::min(kLongestSlice, rows.length - depth);
      multiply_rows(frame.kernels,
                    {rows.inputs + depth, rows.input_stride, rows.count, length,
                     rows.output + column, rows.output_stride},
                    weights, width, true);
      weights += length * round_up(width, lanes);
    }
  }
}

void emit_product(Lowering& lowering, const Job& job, Layout layout, const Filters& filters,
                  RowSource source) {
  ProductStep step;
  step.run_length = filters.taps * filters.channels / source.runs;
  step.slices = divide_depth(source.runs, step.run_length);
  step.source = std::move(source);
  step.panels = divide_filters(filters, lowering.kernels());
  step.columns = filters.count;
  step.activation = job.epilogue.activation;
  step.choose_blocks(lowering.threads());
  step.weights = pack_filters(lowering, filters, step.panels);
  step.bias = lowering.floats(filters.bias);
  step.residual = lowering.read(job.epilogue.residual, layout);
  step.output = lowering.write(job.epilogue.output, layout);
  step.scratch = lowering.temporary(step.bytes_per_thread * lowering.threads());
  lowering.count_product(step.source.rows, filters.weights.count());
  lowering.emit(std::move(step));
}

}  // namespace ferry::cpu
