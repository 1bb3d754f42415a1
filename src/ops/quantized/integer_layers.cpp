#include "ops/quantized/integer_layers.h"

namespace ferry::ops::quantized {
namespace {

bool has_byte_weights(const Call& layer) {
  const Tensor& codes = layer.inputs[1];
  const bool is_convolution = ends_with(layer.node.op, "Conv");
  if (!codes.has_data() || !is_byte(codes.dtype()) || codes.count() == 0 ||
      (is_convolution ? codes.rank() < 3 : codes.rank() != 2) || !layer.has(kWeightScale) ||
      layer.node.integer("block_size", 0) != 0 || layer.node.integer("transA", 0) != 0)
    return false;
  const auto axis = static_cast<int64_t>(filter_axis(layer.node, codes));
  const int64_t stated = layer.node.integer("coded_axis", 1);
  const auto suits = [&](const Tensor& table) {
    return table.has_data() &&
           (table.count() == 1 || (table.shape() == Shape{codes.shape()[axis]} &&
                                   (stated == axis || stated == axis - codes.rank())));
  };
  const size_t zero = kWeightScale + 1;
  return suits(layer.inputs[kWeightScale]) &&
         (!layer.has(zero) ||
          (suits(layer.inputs[zero]) && layer.inputs[zero].dtype() == codes.dtype()));
}

// From ferry.CodedConv to ferry.IntegerConv, and so on.
void change_family(Node& layer, std::string_view family) {
  layer.op = cat({"ferry.", family, layer.op.substr(std::string_view("ferry.Coded").size())});
  layer.attributes.erase("block_size");
  layer.attributes.erase("transA");
}

}  // namespace

size_t filter_axis(const Node& layer, const Tensor& weights) {
  return weights.rank() > 2 || layer.integer("transB", 0) != 0 ? 0 : 1;
}

bool suits_integers(const Call& layer) {
  const Tensor& codes = layer.inputs[1];
  return has_byte_weights(layer) &&
         codes.count() / codes.shape()[filter_axis(layer.node, codes)] <= kMostByteTerms;
}

bool has_byte_operands(const Call& layer) {
  const DType type = layer.inputs[0].dtype();
  const size_t zero = kInputScale + 1;
  const bool is_coded = layer.has(kInputScale) && is_byte(type) &&
                        (!layer.has(zero) || layer.inputs[zero].dtype() == type);
  return has_byte_weights(layer) && (is_coded || operator_of(layer.node).quantizes);
}

Node with_coded_input(Node layer, const std::vector<std::string>& input) {
  change_family(layer, "Integer");
  layer.inputs[0] = input[0];
  layer.inputs.resize(kInputScale);
  layer.inputs.insert(layer.inputs.end(), input.begin() + 1, input.end());
  return layer;
}

Node with_rounded_input(Node layer, bool by_row) {
  change_family(layer, "Dynamic");
  layer.attributes["by_row"] = Attribute::of_int(by_row ? 1 : 0);
  return layer;
}

}  // namespace ferry::ops::quantized
