// What the emulator has seen a process do. The fields are doubles so that R can read them.
#pragma once

namespace emulator {

struct Counts {
  double launches;  // of kernels and of products
  // In bytes.
  double pinned_up;
  double pageable_up;
  double pinned_down;
  double pageable_down;
  double overlapped_up;  // while another stream had work under way
  double busy_waits;     // which would hold a core until they ended
};

}  // namespace emulator
