#pragma once

#include "cuda/resources.h"
#include "runtime/device.h"

namespace ferry::cuda {

bool has_kernel_for(const ops::Call& call);

class CudaBackend final : public runtime::DeviceBackend {
 public:
  CudaBackend(const Graph& graph, runtime::LayerRange layers)
      : first_(graph.nodes.data() + layers.first),
        last_(graph.nodes.data() + layers.last),
        takes_all_(layers.size() == graph.nodes.size()) {}

  void use(std::shared_ptr<runtime::Device> device) override {
    resources_.device = std::static_pointer_cast<Device>(device);
  }
  void allow_tf32(bool allowed) override { resources_.tf32 = allowed; }
  void use_half() override { resources_.half = true; }
  void separate_buffers() { resources_.separate_buffers = true; }

  bool holds(DType stored) const override;
  bool supports(const ops::Call& call) const override;
  bool is_worth(const passes::Segment& segment) const override;
  std::unique_ptr<runtime::Executable> compile(const passes::Segment& segment) override;

 private:
  const Node* first_;
  const Node* last_;
  bool takes_all_;  // the nodes of subgraphs too
  Resources resources_;
};

}  // namespace ferry::cuda
