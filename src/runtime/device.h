// What a family of GPUs must provide, so that nothing else knows their maker. A Platform finds GPUs
// and opens one as a Device. Its back end compiles for that device, and what it compiles runs
// there.
#pragma once

#include "runtime/backend.h"
#include "runtime/placement.h"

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
};

// Runs some of a graph's nodes on a GPU, in float32. Until it has a device, its plans can be
// measured but not prepared.
class DeviceBackend : public Backend {
 public:
  bool is_gpu() const final { return true; }

  // The device must come from this back end's platform.
  virtual void use(std::shared_ptr<Device> device) = 0;
  virtual void allow_tf32(bool allowed) = 0;
};

// `worker` is the path of the worker's executable.
struct Platform {
  const char* name;

  // Takes at most `seconds`. A driver may hang or crash, so a survey tries it in probes: processes
  // started as `worker PARENT NAME ARGUMENT...`, which call run_probe() and exit with its result.
  Survey (*survey)(const std::string& worker, double seconds);
  int (*run_probe)(int parent, const std::vector<std::string>& arguments);

  int64_t host_bytes;  // what its libraries take of the host's memory, once a device is open

  bool (*has_kernel_for)(const ops::Call& call);
  std::shared_ptr<DeviceBackend> (*make_backend)(const Graph& graph, LayerRange layers);
  std::shared_ptr<Device> (*open)(const std::string& worker, int index);

  // Sentences for remedies: how GPUs get their numbers, and how to test one for faults.
  const char* numbering_advice;
  const char* testing_advice;
};

}  // namespace ferry::runtime
