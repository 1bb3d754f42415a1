#include "lowering/buffers.h"

#include <set>

namespace ferry::lowering {

using runtime::Lifetime;

BufferId Buffers::add(Buffer buffer) {
  all_.push_back(std::move(buffer));
  return static_cast<BufferId>(all_.size() - 1);
}

BufferId Buffers::add_temporary(DType type, int64_t count) {
  return add({Buffer::Kind::temporary, type, Lifetime::unused(count * size_of(type))});
}

BufferId Buffers::add_input(ValueId value, DType type, int64_t count) {
  return add({Buffer::Kind::input, type, Lifetime::unused(count * size_of(type)), value});
}

BufferId Buffers::add_weights(std::shared_ptr<Weights> weights) {
  return add({Buffer::Kind::weights, weights->type, Lifetime::unused(0), passes::kNoValue,
              std::move(weights)});
}

bool Buffers::move_to_output(BufferId id, ValueId value, int64_t count) {
  Buffer& buffer = all_[id];
  if (buffer.kind != Buffer::Kind::temporary || buffer.life.bytes != count * size_of(buffer.type))
    return false;
  buffer.kind = Buffer::Kind::output;
  buffer.value = value;
  return true;
}

void Buffers::note_use(BufferId id, size_t step) {
  if (id != kNoBuffer) all_[id].life.include(step);
}

int64_t Buffers::lay_out_temporaries(int64_t alignment) {
  constexpr size_t kNone = SIZE_MAX;
  std::vector<size_t> places(all_.size(), kNone);  // among the lifetimes
  std::vector<Lifetime> lifetimes;
  for (size_t id = 0; id < all_.size(); ++id) {
    const Buffer& buffer = all_[id];
    if (buffer.kind != Buffer::Kind::temporary || !buffer.life.is_used()) continue;
    const size_t old = buffer.may_overwrite == kNoBuffer ? kNone : places[buffer.may_overwrite];
    if (old != kNone && lifetimes[old].last_step == buffer.life.first_step &&
        lifetimes[old].bytes == buffer.life.bytes) {
      lifetimes[old].include(buffer.life.last_step);
      places[id] = old;
    } else {
      places[id] = lifetimes.size();
      lifetimes.push_back(buffer.life);
    }
  }
  const runtime::MemoryPlan memory = runtime::plan_memory(lifetimes, alignment);
  for (size_t id = 0; id < all_.size(); ++id) {
    if (places[id] != kNone) all_[id].offset = memory.offsets[places[id]];
  }
  return memory.bytes;
}

std::vector<Weights*> Buffers::weights() const {
  std::set<const Weights*> seen;
  std::vector<Weights*> distinct;
  for (const Buffer& buffer : all_) {
    if (buffer.weights && seen.insert(buffer.weights.get()).second)
      distinct.push_back(buffer.weights.get());
  }
  return distinct;
}

}  // namespace ferry::lowering
