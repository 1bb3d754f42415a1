// The real worker, driven through the real channel as the bridge drives it.
#pragma once

#include "channel/supervisor.h"
#include "core/tensor.h"

namespace ferry::test {

class Worker {
 public:
  // Opens the model in the file, or else imports `source` into it. Throws if that fails.
  explicit Worker(const os::Descriptor& model_file, const Json& source = {},
                  const char* device = "cpu");

  Json ask(const Json& command, std::unique_ptr<channel::Transfer> transfer = nullptr);

  channel::Supervisor supervisor;
  Json description;
};

// A worker whose model squares rows of three numbers.
class SquaringWorker : public Worker {
 public:
  SquaringWorker();

  static Json plan_command();
  Json plan(int64_t rows);

  // Nothing if the plan is stale.
  std::optional<Tensor> run(const Json& plan, const Tensor& input);

  // Whether it gets a few rows right.
  bool answers();
};

bool is_square_of(const Tensor& output, const Tensor& input);

}  // namespace ferry::test
