// Prints the GFLOP/s of multiply-adds that wait for nothing, on as many threads as its argument.
// Compile it for the processor at hand.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
using Vec = float __attribute__((vector_size(4 * kLanes)));

constexpr int kSums = 12;
constexpr int kRounds = 20'000'000;
volatile float unknown = 0.5F;

void multiply_and_add() {
  const Vec factor = unknown - Vec{};
  Vec sums[kSums];
#pragma GCC unroll 12
  for (Vec& sum : sums) sum = unknown - Vec{};
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
    for (Vec& sum : sums) sum = sum * factor + factor;
  }
  Vec total{};
#pragma GCC unroll 12
  for (const Vec sum : sums) total += sum;
  [[maybe_unused]] volatile Vec kept = total;
}

double rate_on(int count) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::thread> threads(count);
  for (std::thread& thread : threads) thread = std::thread(multiply_and_add);
  for (std::thread& thread : threads) thread.join();
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  return 2e-9 * kLanes * kSums * kRounds * count / taken.count();
}

}  // namespace

int main(int argc, char** argv) {
  double best = 0;
  for (int trial = 0; trial < 15; ++trial)
    best = std::max(best, rate_on(argc > 1 ? std::stoi(argv[1]) : 1));
  std::printf("%.1f\n", best);
}
