#include "training/gpu_check.h"

#include <algorithm>
#include <cmath>

#include "core/noise.h"

namespace ferry::training {
namespace {

// One value that rounding takes across a ReLU's or a maximum's edge changes many gradients, so
// those are given more room than outputs.
constexpr double kRoomForGradients = 100;

// Below this, a loss or a gradient is mostly what rounding left of a difference.
constexpr double kNegligibleSize = 1e-3;

// The relative error of several tensors together, in the Euclidean norm.
class JointError {
 public:
  void add(const Tensor& actual, const Tensor& expected) {
    for (int64_t i = 0; i < expected.count(); ++i) {
      const double wanted = expected.data<float>()[i];
      const double difference = actual.data<float>()[i] - wanted;
      differences_ += difference * difference;
      squares_ += wanted * wanted;
    }
  }

  // If the CPU's numbers are not finite, that is the training's fault and not the GPU's.
  double value() const {
    if (!std::isfinite(squares_)) return 0;
    if (!std::isfinite(differences_)) return HUGE_VAL;
    return std::sqrt(differences_) / std::max(std::sqrt(squares_), kNegligibleSize);
  }

 private:
  double differences_ = 0;
  double squares_ = 0;
};

void compare_runs(Machine& machine, const Plans::Entry& entry, runtime::Plan& judge,
                  std::vector<Tensor> inputs) {
  const Residents& residents = entry.residents;
  const auto is_gradient = [&](size_t output) {
    return output >= residents.first_output &&
           output < residents.first_output + residents.gradients.size();
  };
  noise::begin_batch(0, entry.shapes[0][0]);
  std::vector<Tensor> actual = machine.run(*entry.plan, inputs, residents);
  for (size_t i = 0; i < actual.size(); ++i) {
    if (is_gradient(i)) continue;
    const Tensor in_arena = std::exchange(actual[i], Tensor(actual[i].dtype(), actual[i].shape()));
    actual[i].assign(in_arena);
  }
  for (size_t i = 0; i < residents.gradients.size(); ++i)
    inputs[residents.first_input + i] = machine.from_gpu(inputs[residents.first_input + i]);
  noise::begin_batch(0, entry.shapes[0][0]);
  const std::vector<Tensor> expected = machine.run(judge, inputs);

  const Accelerator& gpu = *machine.gpu();
  const auto require = [&](const JointError& error, double tolerance, std::string_view subject) {
    if (error.value() > tolerance)
      throw runtime::Mismatch(gpu.gpu, *gpu.platform, subject, error.value());
  };
  JointError gradients;
  for (size_t i = 0; i < actual.size(); ++i) {
    if (!is_gradient(i)) {
      JointError output;
      output.add(actual[i].converted(DType::f32), expected[i].converted(DType::f32));
      require(output, gpu.tolerance, "the first batch");
    } else if (actual[i].has_data()) {
      gradients.add(machine.from_gpu(actual[i]), expected[i]);
    }
  }
  require(gradients, std::min(kRoomForGradients * gpu.tolerance, 1.0),
          "the first batch's gradients");
}

}  // namespace

void check_on_cpu(Machine& machine, Plans& plans, const std::vector<Shape>& examples, int64_t count,
                  const InputMaker& inputs_for) {
  for (;; count = ceil_div(count, 2)) {
    const Plans::Entry& entry = plans.at(examples, count);
    const std::unique_ptr<runtime::Plan> judge =
        machine.plan_on_cpu(entry.source.graph, entry.source.input_shapes);
    const int64_t needed = judge->needs().host() + entry.plan->needs().host();
    if (needed <= machine.spare())
      return compare_runs(machine, entry, *judge, inputs_for(entry, count));
    // A batch norm could make nothing of one row.
    if (count <= 2) throw machine.shortage("Checking the GPU against the CPU", needed);
  }
}

}  // namespace ferry::training
