// Finding the places that indices name, and putting updates there. Atomic sums would come out
// differently from run to run, so the updates of one place are linked, and one thread takes them.
#pragma once

#include "elements.cuh"

namespace ferry::plugin {

struct Locating {
  int64_t threads;
  FerryPlaces it;
  Divisor sizes[FERRY_MOST_AXES];
};

static __global__ void locate_tuples(const Locating p) {
  const int64_t tuple = thread_number();
  if (tuple >= p.threads) return;
  int64_t place = 0;
  int64_t number = tuple;
  for (int axis = p.it.rank - 1; axis >= 0; --axis)
    place += p.sizes[axis].peel(number) * p.it.strides[axis];
  for (int i = 0; i < p.it.depth; ++i) {
    const int64_t index =
        resolve_index(load_integer(p.it.index_type, p.it.indices, tuple * p.it.depth + i),
                      p.it.lengths[i], p.it.reporter);
    if (index > 0) place += index * p.it.steps[i];
  }
  p.it.places[tuple] = place;
}

inline void launch(const FerryPlaces& it, cudaStream_t stream) {
  Locating p{1, it, {}};
  for (int axis = 0; axis < it.rank; ++axis) {
    p.threads *= it.sizes[axis];
    p.sizes[axis] = Divisor(it.sizes[axis]);
  }
  launch_threads(locate_tuples, p, stream);
}

struct Scattering {
  int64_t threads;
  FerryScatter it;
  Divisor run, inner, length;
};

// An update's two links say how far back and forth along its strand the same place comes again, or
// are 0.
static __global__ void link_updates(const Scattering p) {
  const int64_t update = thread_number();
  if (update >= p.threads) return;
  int64_t number = update;
  p.inner.peel(number);
  const int64_t position = p.length.peel(number);
  const int64_t* place = p.it.places + update;
  const auto nearest = [&](int64_t stride, int64_t most) {
    for (int32_t distance = 1; distance <= most; ++distance) {
      if (place[distance * stride] == *place) return distance;
    }
    return 0;
  };
  p.it.links[2 * update] = nearest(-p.it.strands.inner, position);
  p.it.links[2 * update + 1] = nearest(p.it.strands.inner, p.it.strands.length - 1 - position);
}

static __global__ void apply_updates(const Scattering p) {
  int64_t update = thread_number();
  if (update >= p.threads) return;
  const FerryScatter& it = p.it;
  const int64_t within = p.run.peel(update);
  if (it.links[2 * update] != 0) return;
  float& target = it.y[it.places[update] * it.run + within];
  float total = target;
  for (int32_t distance = 1; distance != 0; update += distance * it.strands.inner) {
    const float value = it.updates[update * it.run + within];
    total = it.adds != 0 ? total + value : value;
    distance = it.links[2 * update + 1];
  }
  target = total;
}

inline void launch(const FerryScatter& it, cudaStream_t stream) {
  const FerryStrands& strands = it.strands;
  Scattering p{strands.outer * strands.length * strands.inner, it, Divisor(it.run),
               Divisor(strands.inner), Divisor(strands.length)};
  launch_threads(link_updates, p, stream);
  p.threads *= it.run;
  launch_threads(apply_updates, p, stream);
}

}  // namespace ferry::plugin
