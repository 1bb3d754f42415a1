// Adding nodes to a graph, with weights that are taken by name from a checkpoint.
#pragma once

#include "core/network_builder.h"

namespace ferry::formats::huggingface {

using Value = NetworkBuilder::Value;

class Builder : public NetworkBuilder {
 public:
  using NetworkBuilder::NetworkBuilder;

  // Later weights come from `tensors`. `prefix` is put before their names in the graph.
  void use_checkpoint(NamedTensors tensors, std::string prefix = {});

  // The shape of a weight in the checkpoint, or null if there is none of that name.
  const Shape* shape_of(const std::string& name) const;

  // Makes `value`, which is the last node's result, the graph's only output.
  void output(const Value& value, const std::string& name, Shape shape);

  // These take the name that PyTorch gives, and put the prefix before it.
  Value layer(const std::string& name, const char* op, Values inputs, Attributes attributes = {}) {
    return NetworkBuilder::layer(prefix_ + name, op, std::move(inputs), std::move(attributes));
  }
  void begin_part(const std::string& name) { NetworkBuilder::begin_part(prefix_ + name); }

  // A weight that is missing or has another shape is an error. This one is made float32.
  Value weight(const std::string& name, const Shape& shape);

  // The weight of a product keeps its type, since kernels pack a copy of it in any case.
  Value product_weight(const std::string& name, const Shape& shape);

 private:
  const Tensor& stored(const std::string& name, const Shape& shape) const;

  NamedTensors checkpoint_;
  std::string prefix_;
};

}  // namespace ferry::formats::huggingface
