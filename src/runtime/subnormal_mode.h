#pragma once

namespace ferry::runtime {

// While it lives, this thread either takes subnormal numbers as zero, or keeps them. On x86 they
// can make arithmetic a hundred times slower. Other processors always keep them.
class SubnormalMode {
 public:
  explicit SubnormalMode(bool flushes) {
    set_control(flushes ? saved_ | kFlushResultsAndInputs : saved_ & ~kFlushResultsAndInputs);
  }
  SubnormalMode(const SubnormalMode&) = delete;
  SubnormalMode& operator=(const SubnormalMode&) = delete;
  ~SubnormalMode() { set_control(saved_); }

  static bool is_flushing() { return (control() & kFlushResultsAndInputs) != 0; }

 private:
  static constexpr unsigned kFlushResultsAndInputs = 0x8040;

#ifdef __x86_64__
  static unsigned control() { return __builtin_ia32_stmxcsr(); }
  static void set_control(unsigned bits) { __builtin_ia32_ldmxcsr(bits); }
#else
  static unsigned control() { return 0; }
  static void set_control(unsigned /*bits*/) {}
#endif

  unsigned saved_ = control();
};

}  // namespace ferry::runtime
