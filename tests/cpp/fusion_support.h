#pragma once

#include "support.h"

namespace ferry::test {

// A graph that is written a few words to a step.
struct TerseGraph : GraphBuilder {
  std::string number(double value) { return weight(Tensor::of_reals(DType::f32, {}, {value})); }
  std::string ints(const Ints& values) { return weight(Tensor::of_ints(values)); }
  std::string with(const char* op, const std::string& x, double value) {
    return node(op, {x, number(value)});
  }
  std::string reshaped(const std::string& x, const Shape& shape) {
    return node("Reshape", {x, ints(shape)});
  }
  std::string turned(const std::string& x, const Ints& axes) {
    return node("Transpose", {x}, {{"perm", Attribute::of_ints(axes)}});
  }
  std::string cast(const std::string& x, DType type) {
    return node("Cast", {x}, {{"to", Attribute::of_int(onnx_code_of(type))}});
  }
  std::string given(const Tensor& values) {
    std::string name = input(values.shape(), values.dtype());
    inputs.back() = values;
    return name;
  }
  // The CPU keeps it channels-last.
  std::string image(const Shape& shape) {
    return node("MaxPool", {input(shape)}, {{"kernel_shape", Attribute::of_ints({1, 1})}});
  }

  // Checks the fast path against the reference, and lists its layers: "MatMul+Relu Softmax".
  std::string layers(const std::vector<std::string>& outputs) const {
    check_fast_path(*this, outputs);
    runtime::Engine engine = fast_engine(finish(outputs), cpu::kPortableKernels, 1);
    std::vector<std::string> all;
    for (const runtime::Layer& layer : engine.plan(runtime::shapes_of(inputs))->layers()) {
      std::vector<std::string> operators;
      operators.reserve(layer.nodes.size());
      for (const Node* each : layer.nodes) operators.push_back(each->op);
      all.push_back(join(operators, "+"));
    }
    return join(all, " ");
  }

  bool avoids_reference(const std::vector<std::string>& outputs) const {
    runtime::Engine engine = fast_engine(finish(outputs), cpu::kPortableKernels, 1);
    return engine.plan(runtime::shapes_of(inputs))->needs().transient == 0;
  }
};

}  // namespace ferry::test
