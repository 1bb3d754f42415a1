// Element-wise functions over strided operands, which also serve for every kind of copy.
#pragma once

#include "elements.cuh"
#include "functions.cuh"

namespace ferry::plugin {

constexpr int kOperands = 4;  // three inputs, then the output

// A FerryMap with its axes innermost first.
struct Walk {
  int64_t threads;
  FerryFunction function;
  int rank;
  Divisor sizes[FERRY_MOST_AXES];
  FerryOperand operands[kOperands];

  // Adds the place of position `number` in each operand, on axes from `first` outwards. The loop
  // has a fixed length so that it unrolls, and the parameters stay in constant memory.
  __device__ void locate(int64_t number, int first, int64_t (&offsets)[kOperands]) const {
#pragma unroll
    for (int axis = 0; axis < FERRY_MOST_AXES; ++axis) {
      if (axis < first || axis >= rank) continue;
      const int64_t index = axis + 1 == rank ? number : sizes[axis].peel(number);
#pragma unroll
      for (int i = 0; i < kOperands; ++i) offsets[i] += index * operands[i].strides[axis];
    }
  }
};

template <class T>
__device__ T read_as(const FerryOperand& operand, int64_t offset) {
  if (operand.type != FERRY_FLOAT32)
    return static_cast<T>(operand.data != nullptr ? load_integer(operand.type, operand.data, offset)
                                                  : operand.whole);
  return static_cast<T>(operand.data != nullptr ? static_cast<const float*>(operand.data)[offset]
                                                : operand.real);
}

__device__ inline int64_t as_integer(int64_t value) { return value; }

// As on the CPU: a float is truncated, NaN gives 0, and the largest floats give the ends of the
// range.
__device__ inline int64_t as_integer(float value) {
  constexpr float kLimit = 0x1p63F;
  if (value > -kLimit && value < kLimit) return static_cast<int64_t>(value);
  return value > 0 ? INT64_MAX : value < 0 ? INT64_MIN : 0;
}

template <class T>
__device__ void write_as(const FerryOperand& operand, int64_t offset, T value) {
  if (operand.type != FERRY_FLOAT32)
    return store_integer(operand.type, operand.data, offset, as_integer(value));
  static_cast<float*>(operand.data)[offset] = static_cast<float>(value);
}

template <class T>
__global__ void map_elements(const Walk walk) {
  const int64_t number = thread_number();
  if (number >= walk.threads) return;
  int64_t at[kOperands] = {};
  walk.locate(number, 0, at);
  const T result = apply(walk.function, read_as<T>(walk.operands[0], at[0]),
                         read_as<T>(walk.operands[1], at[1]), read_as<T>(walk.operands[2], at[2]));
  write_as(walk.operands[3], at[3], result);
}

// Along the innermost axis, each operand advances by a pack or stays on one number.
static __global__ void map_packs(const Walk walk) {
  const int64_t number = thread_number();
  if (number >= walk.threads) return;
  int64_t at[kOperands] = {};
  walk.locate(number, 0, at);
  Pack<4> in[3];
#pragma unroll
  for (int i = 0; i < 3; ++i) {
    const FerryOperand& operand = walk.operands[i];
    in[i] = operand.strides[0] == 0
                ? Pack<4>::all(read_as<float>(operand, at[i]))
                : Pack<4>::load(static_cast<const float*>(operand.data) + at[i]);
  }
#pragma unroll
  for (int i = 0; i < 4; ++i)
    in[0].at[i] = apply(walk.function, in[0].at[i], in[1].at[i], in[2].at[i]);
  in[0].store(static_cast<float*>(walk.operands[3].data) + at[3]);
}

constexpr int kTile = 32;

// The output is contiguous along axis 0 of the walk, and the input along axis 1.
struct Transposition {
  Walk walk;
  int64_t sizes[2];
  Divisor tiles[2];
};

// Goes through shared memory, so that both the reads and the writes are coalesced.
static __global__ void transpose_tiles(const Transposition p) {
  __shared__ float tile[kTile]
                       [kTile + 1];  // the extra column keeps a column's cells in different banks
  int64_t number = blockIdx.x;
  const int64_t first0 = p.tiles[0].peel(number) * kTile;
  const int64_t first1 = p.tiles[1].peel(number) * kTile;
  int64_t at[kOperands] = {};
  p.walk.locate(number, 2, at);
  const FerryOperand& x = p.walk.operands[0];
  const FerryOperand& y = p.walk.operands[3];
  const int across = static_cast<int>(threadIdx.x) % kTile;
  const int top = static_cast<int>(threadIdx.x) / kTile;
  for (int down = top; down < kTile; down += kBlock / kTile) {
    if (first0 + down < p.sizes[0] && first1 + across < p.sizes[1])
      tile[down][across] = static_cast<const float*>(
          x.data)[at[0] + (first0 + down) * x.strides[0] + first1 + across];
  }
  __syncthreads();
  for (int down = top; down < kTile; down += kBlock / kTile) {
    if (first0 + across < p.sizes[0] && first1 + down < p.sizes[1])
      static_cast<float*>(y.data)[at[3] + (first1 + down) * y.strides[1] + first0 + across] =
          tile[across][down];
  }
}

// `second`, if given, is an axis of the map that the walk takes right after the innermost.
inline Walk walk_of(const FerryMap& map, int second = -1) {
  Walk walk{
      1, map.function, map.rank, {}, {map.inputs[0], map.inputs[1], map.inputs[2], map.output}};
  int filled = 0;
  const auto take = [&](int axis) {
    walk.threads *= map.sizes[axis];
    walk.sizes[filled] = Divisor(map.sizes[axis]);
    for (int i = 0; i < kOperands; ++i)
      walk.operands[i].strides[filled] = (i < 3 ? map.inputs[i] : map.output).strides[axis];
    ++filled;
  };
  for (int axis = map.rank - 1; axis >= 0; --axis) {
    if (axis != second) take(axis);
    if (filled == 1 && second >= 0) take(second);
  }
  return walk;
}

// For a copy that changes which axis is contiguous: the input's. Otherwise -1.
inline int axis_to_transpose(const FerryMap& map) {
  constexpr int64_t kWorthTiling = 8;
  const int last = map.rank - 1;
  const FerryOperand& x = map.inputs[0];
  if (map.function.operation != FERRY_COPY || x.type != FERRY_FLOAT32 ||
      map.output.type != FERRY_FLOAT32 || map.output.strides[last] != 1 || x.strides[last] == 0 ||
      x.strides[last] == 1 || map.sizes[last] < kWorthTiling) {
    return -1;
  }
  for (int axis = 0; axis < last; ++axis) {
    if (x.strides[axis] == 1 && map.sizes[axis] >= kWorthTiling) return axis;
  }
  return -1;
}

// For an operand whose axes are innermost first, and whose rows are a whole number of packs.
inline bool lies_in_packs(const FerryOperand& operand, int rank) {
  if (operand.type != FERRY_FLOAT32 || operand.strides[0] != 1) return false;
  for (int axis = 0; axis < rank; ++axis) {
    if (pack_width(axis == 0 ? 4 : operand.strides[axis], {operand.data}) != 4) return false;
  }
  return true;
}

// Gives each thread a pack of the innermost axis, if the operands allow that.
inline bool walk_in_packs(Walk& walk, int64_t length) {
  if (walk.operands[3].strides[0] != 1 || length % 4 != 0) return false;
  for (const FerryOperand& operand : walk.operands) {
    if (operand.strides[0] != 0 && !lies_in_packs(operand, walk.rank)) return false;
  }
  walk.threads /= 4;
  walk.sizes[0] = Divisor(length / 4);
  for (FerryOperand& operand : walk.operands) operand.strides[0] *= 4;
  return true;
}

inline void launch(const FerryMap& map, cudaStream_t stream) {
  const int64_t length = map.sizes[map.rank - 1];
  const int second = axis_to_transpose(map);
  Walk walk = walk_of(map, second);
  if (second >= 0) {
    const int64_t tiles[] = {ceil_div(length, kTile), ceil_div(map.sizes[second], kTile)};
    const Transposition p{
        walk, {length, map.sizes[second]}, {Divisor(tiles[0]), Divisor(tiles[1])}};
    return launch_blocks(transpose_tiles,
                         walk.threads / length / map.sizes[second] * tiles[0] * tiles[1], p,
                         stream);
  }
  if (walk_in_packs(walk, length)) return launch_threads(map_packs, walk, stream);
  bool integers = true;
  for (const FerryOperand& operand : walk.operands)
    integers = integers && operand.type != FERRY_FLOAT32;
  launch_threads(integers ? map_elements<int64_t> : map_elements<float>, walk, stream);
}

struct Finishing {
  int64_t threads;
  FerryFinish finish;
  Divisor packs;  // in a row
};

template <int Width>
__global__ void finish_rows(const Finishing p) {
  int64_t number = thread_number();
  if (number >= p.threads) return;
  const int64_t position = number * Width;
  const int64_t channel = p.packs.peel(number) * Width;
  apply_epilogue(p.finish.epilogue, Pack<Width>::load(p.finish.x + position), channel, position)
      .store(p.finish.y + position);
}

inline void launch(const FerryFinish& finish, cudaStream_t stream) {
  const FerryEpilogue& epilogue = finish.epilogue;
  const int width = pack_width(
      finish.channels, {finish.x, finish.y, epilogue.scale, epilogue.shift, epilogue.residual});
  const int64_t packs = finish.channels / width;
  launch_threads(width == 4 ? finish_rows<4> : finish_rows<1>,
                 Finishing{finish.rows * packs, finish, Divisor(packs)}, stream);
}

}  // namespace ferry::plugin
