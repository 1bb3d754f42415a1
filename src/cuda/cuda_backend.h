#pragma once

#include "cuda/resources.h"
#include "runtime/backend.h"
#include "runtime/placement.h"

namespace ferry::cuda {

bool has_kernel_for(const ops::Call& call);

// Runs some of a graph's nodes on a GPU, in float32. Until it has a device, its plans can be
// measured but not prepared.
class CudaBackend final : public runtime::Backend {
 public:
  CudaBackend(const Graph& graph, runtime::LayerRange layers)
      : first_(graph.nodes.data() + layers.first),
        last_(graph.nodes.data() + layers.last),
        takes_all_(layers.size() == graph.nodes.size()) {}

  void use(std::shared_ptr<Device> device) { resources_.device = std::move(device); }
  void allow_tf32(bool allowed) { resources_.tf32 = allowed; }
  void separate_buffers() { resources_.separate_buffers = true; }

  bool is_gpu() const override { return true; }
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
