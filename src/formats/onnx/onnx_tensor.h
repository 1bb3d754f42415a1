// ONNX's TensorProto, with its data inline or in another file.
#pragma once

#include "core/graph.h"

namespace ferry::formats::onnx {

// For complex numbers, gives an unsupported error whose message is just the type's name, for the
// caller to list with all else that ferry lacks.
DType element_type(int64_t code);

class TensorReader {
 public:
  // `owner` keeps the messages alive. The folders are as for read_model().
  TensorReader(std::shared_ptr<const void> owner, std::string folder,
               std::string target_folder = {});

  std::pair<std::string, Tensor> read(std::string_view message);

 private:
  Bytes external_data(const std::map<std::string, std::string>& entries, int64_t size);

  std::shared_ptr<const void> owner_;
  std::string folder_;
  std::string target_folder_;
  std::map<std::string, Bytes> files_;
};

}  // namespace ferry::formats::onnx
