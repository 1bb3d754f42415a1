#include "formats/huggingface/builder.h"

#include "core/error.h"

namespace ferry::formats::huggingface {

void Builder::use_checkpoint(NamedTensors tensors, std::string prefix) {
  checkpoint_ = std::move(tensors);
  prefix_ = std::move(prefix);
}

const Shape* Builder::shape_of(const std::string& name) const {
  const auto found = checkpoint_.find(name);
  return found == checkpoint_.end() ? nullptr : &found->second.shape();
}

void Builder::output(const Value& value, const std::string& name, Shape shape) {
  if (graph().nodes.empty() || graph().nodes.back().outputs != std::vector{value})
    step("Identity", {value});
  graph().nodes.back().outputs = {unused_name(name)};
  graph().outputs = {{graph().nodes.back().outputs[0], DType::f32, std::move(shape)}};
}

const Tensor& Builder::stored(const std::string& name, const Shape& shape) const {
  constexpr std::string_view kRemedy =
      "Check that its config.json and its weights belong together.";
  const auto found = checkpoint_.find(name);
  if (found == checkpoint_.end())
    fail(ErrorKind::format, {"It lacks the weight ", quote(prefix_ + name), "."}, kRemedy);
  const Tensor& tensor = found->second;
  if (!is_float(tensor.dtype())) {
    fail(ErrorKind::unsupported,
         {"Its weight ", quote(prefix_ + name), " is quantised to ", name_of(tensor.dtype()), "."},
         "Use a copy of the model whose weights are floats.");
  }
  if (tensor.shape() != shape) {
    fail(ErrorKind::format,
         {"Its weight ", quote(prefix_ + name), " has shape ", format_shape(tensor.shape()),
          ", but its settings call for ", format_shape(shape), "."},
         kRemedy);
  }
  return tensor;
}

Value Builder::weight(const std::string& name, const Shape& shape) {
  const Tensor& tensor = stored(name, shape);
  return constant(prefix_ + name,
                  tensor.dtype() == DType::f32 ? tensor : tensor.converted(DType::f32));
}

Value Builder::product_weight(const std::string& name, const Shape& shape) {
  return constant(prefix_ + name, stored(name, shape));
}

}  // namespace ferry::formats::huggingface
