#pragma once

#include "runtime/thread_pool.h"

namespace ferry::runtime {

// As ThreadPool::run(), but each thread has a share of neighbouring tasks, and helps with other
// shares only once its own is done. So from layer to layer, a thread mostly reads what it wrote.
void run_in_shares(ThreadPool& pool, int64_t count, const ThreadPool::Task& task);

}  // namespace ferry::runtime
