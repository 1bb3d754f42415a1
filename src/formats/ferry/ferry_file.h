// The .ferry container: a safetensors file with checksums. docs/format.md is its specification.
#pragma once

#include "core/graph.h"
#include "formats/safetensors.h"
#include "os/descriptor.h"

namespace ferry::formats {

// The header's checksum is always checked. Skip the tensors' only for bytes just written.
enum class Verify { everything, header_only };

// The model's tensors view `bytes`.
Model read_ferry(const Bytes& bytes, Verify verify = Verify::everything);

// A file laid out, ready to write. It shares the model's tensors.
class FerryLayout {
 public:
  explicit FerryLayout(const Model& model);

  int64_t size() const { return header_bytes_ + data_bytes_; }
  void write_to(const os::Descriptor& file) const;

 private:
  // With its length in front. Its size is the same whatever the checksums are.
  std::string header(std::string (*checksum)(std::string_view)) const;

  std::string description_;
  std::string required_;
  Json narrow_types_;
  ListedTensors tensors_;
  int64_t header_bytes_ = 0;
  int64_t data_bytes_ = 0;
};

}  // namespace ferry::formats
