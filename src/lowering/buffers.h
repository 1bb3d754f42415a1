// The numbered buffers of a segment: what each holds, when it is alive, and where it lies.
#pragma once

#include "lowering/view.h"
#include "lowering/weights.h"
#include "passes/program.h"
#include "runtime/memory_plan.h"

namespace ferry::lowering {

using passes::ValueId;

struct Buffer {
  enum class Kind { temporary, input, output, weights };

  Kind kind;
  DType type;
  runtime::Lifetime life;
  ValueId value = passes::kNoValue;  // of an input or an output
  std::shared_ptr<Weights> weights = nullptr;
  int64_t offset = 0;  // among the temporaries
  BufferId may_overwrite = kNoBuffer;
};

class Buffers {
 public:
  BufferId add_temporary(DType type, int64_t count);
  BufferId add_input(ValueId value, DType type, int64_t count);
  BufferId add_weights(std::shared_ptr<Weights> weights);

  // Makes a temporary of exactly `count` elements the place of an output. False for any other
  // buffer.
  bool move_to_output(BufferId id, ValueId value, int64_t count);

  // A temporary lives from the first step that uses it to the last.
  void note_use(BufferId id, size_t step);

  // Lets one temporary lie where another does, if the step that first uses it is the other's last.
  void allow_overwriting(BufferId old, BufferId fresh) { all_[fresh].may_overwrite = old; }

  // Sets their offsets, and gives the size of the memory that those count in. Temporaries that are
  // never alive together share memory.
  int64_t lay_out_temporaries(int64_t alignment);

  // Each only once, though several buffers may have it.
  std::vector<Weights*> weights() const;

  const Buffer& operator[](BufferId id) const { return all_[id]; }
  const std::vector<Buffer>& all() const { return all_; }

 private:
  BufferId add(Buffer buffer);

  std::vector<Buffer> all_;
};

}  // namespace ferry::lowering
