// What the kernels for planes and for resizing are given.
#pragma once

#include <cstdint>

namespace ferry::cpu {

// A few filters over neighbouring positions of an image in the plain layout. Term k of position i
// lies at image[i + term_offsets[k]].
struct PlaneProduct {
  const float* image;
  const int64_t* term_offsets;
  int64_t terms;
  int64_t positions;  // at least `panel_columns`
  int64_t filters;
  const float* weights;  // [terms][filters]
  const float* bias;
  float* output;
  int64_t output_stride;  // from filter to filter
  float low;              // the sums are clamped between these
  float high;
};

// Item i of a resized axis is its fill, plus the terms from starts[i] up to starts[i + 1].
//
// If an item is a run of floats, it has one fill. Each term is the run that starts at its source,
// times one weight.
//
// If an item is a vector, it has a fill for each lane. Each term is the vector that starts at its
// source, and has a weight and a pick among that vector's lanes for each lane of the item. A weight
// of 0 leaves its lane alone.
struct Blend {
  const int64_t* starts;
  const float* fills;
  const int64_t* sources;
  const float* weights;
  const uint32_t* picks;
};

}  // namespace ferry::cpu
