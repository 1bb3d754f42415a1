#pragma once

#include <functional>

#include "core/graph.h"

namespace ferry::formats::onnx {

// Bytes to be written in order. Weights are viewed where they lie, and not copied.
class Rope {
 public:
  void append(std::string_view bytes);
  void append(const Tensor& elements);
  void append(const Rope& other);

  int64_t size() const { return size_; }
  void each_piece(const std::function<void(int64_t offset, std::string_view bytes)>& visit) const;

 private:
  std::vector<std::pair<std::string, Tensor>> pieces_;  // each is the text, then the elements
  int64_t size_ = 0;
};

struct OnnxFiles {
  Rope model;
  Rope weights;  // empty unless they are too large for the model's own file
};

// Protobuf's limit on a message, less room for the graph.
constexpr int64_t kMostInlineBytes = (int64_t{1} << 31) - (int64_t{1} << 27);

// Ports must have known ranks, and the nodes of each domain one opset. `weights_name` is the file
// name by which the model refers to `weights`.
OnnxFiles write_model(const Model& model, const std::string& weights_name,
                      int64_t most_inline = kMostInlineBytes);

}  // namespace ferry::formats::onnx
