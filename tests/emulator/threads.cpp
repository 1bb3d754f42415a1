// Runs a grid, one block at a time. A thread runs until it ends or must wait, and then the next
// does, on another fiber if need be. A warp goes as far as it can before the next one starts. Every
// other block takes its threads backwards, so a missing barrier shows whichever way the data flow.
#include <ucontext.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "device_code.h"
#include "emulator.h"

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace emulator {
namespace {

constexpr unsigned kWarp = 32;

// setcontext() makes a system call each time, so it is only used to start a fiber.
using Registers = void* [5];

EMULATOR_JUMPS void resume(Registers target) { __builtin_longjmp(target, 1); }

EMULATOR_JUMPS void switch_to(Registers target, Registers saved) {
  if (__builtin_setjmp(saved) == 0) resume(target);
}

struct Fiber {
  enum class State { idle, running, at_barrier, at_shuffle };

  std::vector<char> stack = std::vector<char>(64 << 10);
  Registers registers{};
  State state = State::idle;
  unsigned thread = 0;
  float value = 0;  // offered to a shuffle, and then its result
  unsigned lane_mask = 0;
};

struct Block {
  const std::function<void()>* body = nullptr;
  unsigned threads = 0;
  unsigned started = 0;
  unsigned warp_end = 0;
  bool backwards = false;
  Fiber* current = nullptr;
  Registers scheduler{};
} block;

auto& fibers = *new std::deque<Fiber>;

void take_identity(unsigned thread) {
  threadIdx = blockDim.x == block.threads
                  ? uint3{thread, 0, 0}
                  : uint3{thread % blockDim.x, thread / blockDim.x % blockDim.y,
                          thread / blockDim.x / blockDim.y};
}

void wait_in(Fiber::State state) {
  block.current->state = state;
  switch_to(block.scheduler, block.current->registers);
}

void fiber_main() {
  for (;;) {
    wait_in(Fiber::State::idle);
    while (block.started < block.warp_end) {
      block.current->thread = block.backwards ? block.threads - 1 - block.started : block.started;
      ++block.started;
      take_identity(block.current->thread);
      (*block.body)();
    }
  }
}

EMULATOR_JUMPS void add_fiber() {
  block.current = &fibers.emplace_back();
  ucontext_t context;
  ::getcontext(&context);
  context.uc_stack.ss_sp = block.current->stack.data();
  context.uc_stack.ss_size = block.current->stack.size();
  ::makecontext(&context, fiber_main, 0);
  if (__builtin_setjmp(block.scheduler) == 0) ::setcontext(&context);
}

void run(Fiber& fiber) {
  block.current = &fiber;
  fiber.state = Fiber::State::running;
  take_identity(fiber.thread);
  switch_to(fiber.registers, block.scheduler);
}

// The fibers of a warp's threads that have had to wait.
using Warp = std::vector<Fiber*>;

// Completes shuffles until the warp has ended or is at a barrier. Every lane must come to each.
void settle(const Warp& warp) {
  const auto shuffles = [](const Fiber* fiber) { return fiber->state == Fiber::State::at_shuffle; };
  while (const auto count = std::count_if(warp.begin(), warp.end(), shuffles)) {
    if (count != kWarp) {
      machine().sticky = cudaErrorIllegalInstruction;
      for (Fiber* fiber : warp) {
        if (shuffles(fiber)) run(*fiber);
      }
      continue;
    }
    float values[kWarp];
    for (const Fiber* fiber : warp) values[fiber->thread % kWarp] = fiber->value;
    for (Fiber* fiber : warp) fiber->value = values[fiber->thread % kWarp ^ fiber->lane_mask];
    for (Fiber* fiber : warp) run(*fiber);
  }
}

void run_block() {
  std::vector<Warp> warps;
  size_t used = 0;
  for (block.started = 0; block.started < block.threads;) {
    const unsigned left = block.threads - block.started;
    block.warp_end =
        block.started + (block.backwards ? (left - 1) % kWarp + 1 : std::min(left, kWarp));
    Warp warp;
    while (block.started < block.warp_end) {
      if (used == fibers.size()) add_fiber();
      run(fibers[used]);
      if (fibers[used].state != Fiber::State::idle) warp.push_back(&fibers[used++]);
    }
    if (!warp.empty()) settle(warps.emplace_back(std::move(warp)));
  }
  for (bool any_waited = true; std::exchange(any_waited, false);) {
    for (const Warp& warp : warps) {
      for (Fiber* fiber : warp) {
        if (fiber->state != Fiber::State::at_barrier) continue;
        any_waited = true;
        run(*fiber);
      }
      settle(warp);
    }
  }
}

}  // namespace

void run_grid(dim3 grid, dim3 shape, const std::function<void()>& thread) {
  gridDim = grid;
  blockDim = shape;
  block.body = &thread;
  block.threads = shape.x * shape.y * shape.z;
  for (blockIdx.z = 0; blockIdx.z < grid.z; ++blockIdx.z) {
    for (blockIdx.y = 0; blockIdx.y < grid.y; ++blockIdx.y) {
      for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x) {
        block.backwards = !block.backwards;
        run_block();
      }
    }
  }
}

}  // namespace emulator

// NOLINTBEGIN(bugprone-reserved-identifier)
void __syncthreads() { emulator::wait_in(emulator::Fiber::State::at_barrier); }

float __shfl_xor_sync(unsigned mask, float value, int lane_mask) {
  if (mask != 0xFFFFFFFFU) emulator::machine().sticky = cudaErrorNotSupported;
  emulator::block.current->value = value;
  emulator::block.current->lane_mask = lane_mask % emulator::kWarp;
  emulator::wait_in(emulator::Fiber::State::at_shuffle);
  return emulator::block.current->value;
}
// NOLINTEND(bugprone-reserved-identifier)
