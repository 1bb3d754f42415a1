// What a family of GPUs must provide, so that nothing else knows their maker. A Platform finds GPUs
// and opens one as a Device. Its back end compiles for that device, and what it compiles runs
// there.
#pragma once

#include "core/error.h"
#include "runtime/backend.h"
#include "runtime/placement.h"
#include "runtime/weight_update.h"

namespace ferry::runtime {

struct Platform;

// Which GPUs of one platform this machine has, and what stands in the way of using each.
struct Survey {
  const Platform* platform = nullptr;
  std::vector<Gpu> gpus;
  Finding finding;  // why there are none, if so

  bool has_plugin = false;  // whether ferry was built with the platform's kernels
  // These are known only once the plug-in has been opened. A version is 1000 x major + 10 x minor.
  int toolkit = 0;
  int driver = 0;
  std::vector<int64_t> architectures;
};

// A GPU that this process has open.
class Device {
 public:
  virtual ~Device() = default;
  virtual int index() const = 0;

  // Lets the GPU copy straight from and to this host memory, which must outlive the device. False
  // if the system refuses; copies are then only slower.
  virtual bool pin(char* memory, int64_t bytes) = 0;

  // The rest is for values that stay in its memory. Each call comes after all earlier work.
  virtual std::shared_ptr<char> allocate(int64_t bytes) const = 0;
  virtual void write(char* target, const char* host, int64_t bytes) const = 0;
  virtual void read(char* host, const char* source, int64_t bytes) const = 0;
  virtual void clear(float* target, int64_t count) const = 0;
  virtual void add(float* sums, const float* terms, int64_t count) const = 0;

  // As an UpdateKernel, for several runs.
  virtual bool update(const WeightUpdate& update,
                      const std::vector<WeightRun<float>>& runs) const = 0;
};

// For a GPU that was in use when it did not give the CPU's answer.
struct Mismatch : Error {
  Mismatch(const Gpu& gpu, const Platform& platform, std::string_view subject, double error);
};

// `subject` is what was tried, and `error` is relative.
Finding mismatch(const Gpu& gpu, const Platform& platform, std::string_view subject, double error);

// Runs some of a graph's nodes on a GPU, in float32. Until it has a device, its plans can be
// measured but not prepared.
class DeviceBackend : public Backend {
 public:
  bool is_gpu() const final { return true; }

  // The device must come from this back end's platform.
  virtual void use(std::shared_ptr<Device> device) = 0;
  virtual void allow_tf32(bool allowed) = 0;

  // Before its first plan.
  virtual void use_half() = 0;
};

// `worker` is the path of the worker's executable.
struct Platform {
  const char* name;

  // Takes at most `seconds`. A driver may hang or crash, so a survey tries it in probes: processes
  // started as `worker PARENT NAME ARGUMENT...`, which call run_probe() and exit with its result.
  Survey (*survey)(const std::string& worker, double seconds);
  int (*run_probe)(int parent, const std::vector<std::string>& arguments);

  bool (*has_kernel_for)(const ops::Call& call);
  std::shared_ptr<DeviceBackend> (*make_backend)(const Graph& graph, LayerRange layers);
  std::shared_ptr<Device> (*open)(const std::string& worker, int index);

  // Sentences for remedies: how GPUs get their numbers, and how to test one for faults.
  const char* numbering_advice;
  const char* testing_advice;
};

}  // namespace ferry::runtime
