#include "runtime/comparison.h"

#include <algorithm>
#include <cmath>

#include "runtime/quantization_noise.h"
#include "runtime/reference_backend.h"

namespace ferry::runtime {
namespace {

// One string is no nearer to a second than to a third.
double error_between(const Tensor& actual, const Tensor& expected) {
  const double error = relative_error(actual, expected);
  return expected.dtype() == DType::string && error > 0 ? HUGE_VAL : error;
}

}  // namespace

double largest_error(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected) {
  double error = 0;
  for (size_t i = 0; i < expected.size(); ++i)
    error = std::max(error, error_between(actual[i], expected[i]));
  return error;
}

std::vector<LayerError> compare_layers(Engine& tested, Engine& trusted,
                                       const std::vector<Tensor>& inputs) {
  const std::vector<Shape> shapes = shapes_of(inputs);
  const std::vector<Layer> layers = tested.plan(shapes)->layers();
  std::vector<LayerError> errors;
  ReferenceBackend reference;
  // Each pass keeps the outputs of as many layers as there is room for.
  for (size_t count = layers.size(); errors.size() < layers.size();) {
    std::vector<passes::ValueId> watched;
    for (size_t i = errors.size(); i < layers.size() && watched.size() < count; ++i)
      watched.push_back(layers[i].output);
    std::shared_ptr<Plan> theirs = trusted.plan_watching(shapes, watched);
    const size_t compared = watched.size();
    passes::Program pinned = theirs->program();
    for (const passes::ValueId id : pin_quantizers(pinned)) watched.push_back(id);
    if (watched.size() > compared)
      theirs = std::make_shared<Plan>(std::move(pinned), std::vector<Backend*>{&reference});
    const std::shared_ptr<Plan> ours = tested.plan_watching(shapes, watched);
    // Both engines' plans, and a copy of each one's outputs, are held at once.
    const int64_t beside =
        ours->needs().host() + ours->needs().workspace + theirs->needs().workspace;
    if (count > 1 &&
        (!tested.fits(*ours) || trusted.memory_for(*theirs) + beside > trusted.allowance())) {
      count /= 2;
      continue;
    }
    const std::vector<Tensor> actual = tested.run(*ours, inputs);
    std::vector<Tensor> given = inputs;
    for (size_t i = compared; i < actual.size(); ++i) given.push_back(actual[i]);
    const std::vector<Tensor> expected = trusted.run(*theirs, given);
    for (size_t i = 0; i < compared; ++i)
      errors.push_back({layers[errors.size()], error_between(actual[i], expected[i])});
  }
  return errors;
}

}  // namespace ferry::runtime
