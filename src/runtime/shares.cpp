#include "runtime/shares.h"

namespace ferry::runtime {

void run_in_shares(ThreadPool& pool, int64_t count, const ThreadPool::Task& task) {
  const int threads = pool.size();
  if (threads == 1 || count <= 1) return pool.run(count, task);
  struct alignas(64) Share {
    std::atomic<int64_t> next{0};
    int64_t end = 0;
  };
  std::vector<Share> shares(threads);
  for (int i = 0; i < threads; ++i) {
    shares[i].next = i == 0 ? 0 : shares[i - 1].end;
    shares[i].end = count * (i + 1) / threads;
  }
  // There are as many turns as tasks, so each turn finds one.
  pool.run(count, [&](int64_t /*turn*/, int thread) {
    for (int i = thread;; i = (i + 1) % threads) {
      if (shares[i].next >= shares[i].end) continue;
      if (const int64_t index = shares[i].next++; index < shares[i].end) return task(index, thread);
    }
  });
}

}  // namespace ferry::runtime
