// The plug-in, and a GPU that is open through it.
#pragma once

#include <memory>

#include "core/error.h"
#include "cuda/plugin/launches.h"
#include "runtime/device.h"

namespace ferry::cuda {

// Gives a device error with the loader's words.
const FerryCuda& load_plugin(const std::string& path);

// What an allocation of this size takes from the GPU.
int64_t granted_bytes(int64_t bytes);

using Memory = std::shared_ptr<char>;

// Every failure is an Error with `on_gpu` set: a memory error, or else a device error.
class Device final : public runtime::Device, public std::enable_shared_from_this<Device> {
 public:
  Device(const FerryCuda& plugin, int index);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device() override;

  int index() const override { return index_; }
  int64_t free_bytes() const;

  // These keep the device open.
  Memory allocate(int64_t bytes) const override { return obtain(false, bytes); }
  Memory allocate_pinned(int64_t bytes) const { return obtain(true, bytes); }

  bool pin(char* memory, int64_t bytes) override;
  void write(char* target, const char* host, int64_t bytes) const override;
  void read(char* host, const char* source, int64_t bytes) const override;
  void clear(float* target, int64_t count) const override;
  void add(float* sums, const float* terms, int64_t count) const override;
  bool update(const runtime::WeightUpdate& update,
              const std::vector<runtime::WeightRun<float>>& runs) const override;

  template <class Function, class... Arguments>
  void call(Function FerryCuda::*function, Arguments... arguments) const {
    check((plugin_.*function)(context_, arguments...));
  }

  template <class Function, class Description>
  void launch(Function FerryKernels::*kernel, const Description& description) const {
    check((plugin_.kernels->*kernel)(context_, &description));
  }

  // For unwinding, where the failure is known already.
  void drain() const noexcept { plugin_.synchronize(context_); }

 private:
  void check(FerryOutcome outcome) const;
  Memory obtain(bool pinned, int64_t bytes) const;

  const FerryCuda& plugin_;
  int index_;
  FerryContext* context_ = nullptr;
  std::vector<char*> pinned_;
};

}  // namespace ferry::cuda
