// ONNX's TypeProto, and its sparse tensors.
#pragma once

#include "formats/onnx/onnx_tensor.h"

namespace ferry::formats::onnx {

// Sparse tensors are made dense, so those of one file may have only this many elements in all.
constexpr int64_t kMostSparseElements = int64_t{1} << 26;

std::optional<int64_t> integer_of(std::string_view message, uint64_t number);

// Fills in all but the name. As with element_type(), an unsupported error names what ferry lacks.
void read_type(std::string_view message, Port& port);

// Takes its elements from `elements_left`.
std::pair<std::string, Tensor> read_sparse(std::string_view message, TensorReader& tensors,
                                           int64_t& elements_left);

}  // namespace ferry::formats::onnx
