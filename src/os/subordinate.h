#pragma once

namespace ferry::os {

// Makes this process a well-behaved helper of `parent`: it dies when the parent does, is the
// out-of-memory killer's first choice, keeps no descriptor above `last_descriptor`, and gets
// errors instead of signals from failed writes. False if the parent has already gone.
bool become_subordinate(int parent, int last_descriptor);

// `last_words` runs on the thread that faults, after which the process dies of that fault.
void on_fault(void (*last_words)());

}  // namespace ferry::os
