// The .ferry container: a safetensors file with checksums. docs/format.md is its specification.
#pragma once

#include "core/graph.h"
#include "os/descriptor.h"

namespace ferry::formats {

bool looks_like_safetensors(std::string_view start);

// The header's checksum is always checked. Skip the tensors' only for bytes just written.
enum class Verify { everything, header_only };

// The model's tensors view `bytes`.
Model read_ferry(const Bytes& bytes, Verify verify = Verify::everything);

// A file laid out, ready to write. It shares the model's tensors.
class FerryLayout {
 public:
  explicit FerryLayout(const Model& model);

  int64_t size() const { return size_; }
  void write_to(const os::Descriptor& file) const;

 private:
  std::string header_;  // with its length in front
  std::vector<Tensor> tensors_;
  int64_t size_ = 0;
};

}  // namespace ferry::formats
