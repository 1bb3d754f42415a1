// What a device must provide. A plan gives each operation to the first back end that supports
// it, and each run of consecutive operations on one back end is compiled as a segment.
//
// Values that cross a segment's border lie in host memory, row-major, in their storage type.
// Layouts, fusion and device memory inside a segment are the back end's own business.
#pragma once

#include <memory>

#include "passes/program.h"

namespace ferry::runtime {

// Bytes of host memory.
struct Needs {
  int64_t weights = 0;    // prepared once, and shared with the back end's other plans
  int64_t workspace = 0;  // lent by the plan for the length of a run
  int64_t transient = 0;  // allocated and freed within a run, at the peak

  int64_t total() const { return weights + workspace + transient; }
};

// The address of each border value, by ValueId.
using Borders = std::vector<char*>;

class Executable {
 public:
  virtual ~Executable() = default;

  virtual Needs needs() const = 0;

  // Allocates and packs weights. Nothing large is allocated before this.
  virtual void prepare() = 0;

  virtual void run(const Borders& borders, char* workspace) = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual bool supports(const ops::Call& call) const = 0;

  // The result may point into the segment's program, and into this back end.
  virtual std::unique_ptr<Executable> compile(const passes::Segment& segment) = 0;
};

}  // namespace ferry::runtime
