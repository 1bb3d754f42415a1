#include "case_support.h"

#include <cmath>
#include <filesystem>

#include "core/protobuf.h"
#include "formats/load.h"
#include "formats/onnx/onnx_tensor.h"
#include "gpu_support.h"
#include "passes/plain_ports.h"
#include "passes/upgrade.h"

namespace ferry::test {
namespace {

// The tensors of a SequenceProto or an OptionalProto, which number their fields alike. Nothing for
// an optional that is absent.
std::optional<std::vector<Tensor>> tensors_within(const Bytes& bytes, bool is_optional) {
  constexpr uint64_t kTensorField = 3;
  constexpr uint64_t kSequenceField = 5;
  std::vector<Tensor> tensors;
  for (protobuf::Message fields(bytes.view); fields.next();) {
    const protobuf::Field& field = fields.field();
    if (field.number() == kSequenceField)
      return tensors_within({field.bytes(), bytes.owner}, false);
    if (field.number() == kTensorField)
      tensors.push_back(formats::onnx::TensorReader(bytes.owner, ".").read(field.bytes()).second);
  }
  if (is_optional && tensors.empty()) return std::nullopt;
  return tensors;
}

// As passes/plain_ports.h has them.
std::pair<Tensor, Tensor> values_and_layout(const Bytes& bytes, const Port& port) {
  const std::optional<std::vector<Tensor>> tensors = tensors_within(bytes, port.is_optional);
  Ints layout{tensors ? 1 : 0};
  std::string elements;
  const DType wide = widest_type(port.dtype);
  for (const Tensor& item : tensors.value_or(std::vector<Tensor>())) {
    layout.push_back(item.rank());
    layout.insert(layout.end(), item.shape().begin(), item.shape().end());
    elements.append(item.converted(wide).data(), item.count() * size_of(wide));
  }
  const Tensor values(port.dtype, {static_cast<int64_t>(elements.size()) / size_of(wide)});
  values.assign(Tensor::view(wide, values.shape(), elements.data()));
  return {values, Tensor::of_ints(layout)};
}

std::vector<Tensor> read_case_files(const std::string& stem, const std::vector<Port>& ports) {
  std::vector<Tensor> tensors;
  std::vector<Tensor> layouts;
  for (std::string path; std::filesystem::exists(path = cat({stem, tensors.size(), ".pb"}));) {
    const Bytes bytes = file_bytes(path);
    if (tensors.size() >= ports.size() || ports[tensors.size()].is_plain()) {
      tensors.push_back(formats::onnx::TensorReader(bytes.owner, ".").read(bytes.view).second);
      continue;
    }
    const auto [values, layout] = values_and_layout(bytes, ports[tensors.size()]);
    tensors.push_back(values);
    layouts.push_back(layout);
  }
  if (tensors.size() != ports.size())
    fail(ErrorKind::crash,
         {"The model has ", ports.size(), " ports for ", tensors.size(), " files."});
  tensors.insert(tensors.end(), layouts.begin(), layouts.end());
  return tensors;
}

int fraction_bits(DType type) {
  switch (type) {
    case DType::f16: return 10;
    case DType::bf16: return 7;
    case DType::f8e4m3fn:
    case DType::f8e4m3fnuz:
    case DType::f6e2m3: return 3;
    case DType::f8e5m2:
    case DType::f8e5m2fnuz:
    case DType::f6e3m2: return 2;
    case DType::f4e2m1: return 1;
    case DType::f8e8m0: return 0;
    default: return 23;
  }
}

// The tolerances of ONNX's own runner, widened to two units in the last place for narrow floats.
// Equal strings have equal ids.
bool matches_case(const Tensor& actual, const Tensor& expected) {
  const auto kind_of = [](const Tensor& tensor) { return widest_type(tensor.dtype()); };
  if (actual.shape() != expected.shape() || kind_of(actual) != kind_of(expected)) return false;
  if (!is_float(expected.dtype())) return actual.to_ints() == expected.to_ints();
  const std::vector<double> a = actual.to_reals();
  const std::vector<double> b = expected.to_reals();
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
    if (!std::isfinite(b[i])) return false;
    // Wine's exp2() overflows too soon, which would let any answer pass.
    const double two_units =
        b[i] == 0 ? 0 : std::ldexp(2.0, std::ilogb(b[i]) - fraction_bits(expected.dtype()));
    if (!(std::fabs(a[i] - b[i]) <= 1e-5 + std::max(1e-3 * std::fabs(b[i]), two_units)))
      return false;
  }
  return true;
}

// With `as_constants`, all inputs but the first become weights, as they are in real models. Only
// then do most fast kernels apply.
void run_case(const Graph& declared, const std::string& data, bool as_constants, bool on_gpu) {
  std::vector<Tensor> inputs = read_case_files(data + "/input_", declared.inputs);
  const std::vector<Tensor> expected = read_case_files(data + "/output_", declared.outputs);
  Graph graph = passes::with_plain_ports(declared);
  for (; as_constants && inputs.size() > 1; inputs.pop_back(), graph.inputs.pop_back())
    graph.weights[graph.inputs.back().name] = inputs.back();

  const auto check = [&](auto&& engine, const char* path) {
    const std::vector<Tensor> actual = engine.run(inputs);
    if (actual.size() != expected.size())
      fail(ErrorKind::crash, {"The number of outputs is wrong on the path: ", path});
    for (size_t i = 0; i < expected.size(); ++i) {
      if (!matches_case(actual[i], expected[i]))
        fail(ErrorKind::crash, {"Output ", i + 1, " is wrong on the path: ", path});
    }
  };
  if (on_gpu) return check(GpuEngine(graph).engine, "GPU");
  check(reference_engine(graph), "reference");
  for (const cpu::Kernels* kernels : cpu::usable_kernels())
    check(fast_engine(graph, *kernels, 2), kernels->name);
}

}  // namespace

std::string outcome_of_case(const std::string& folder, bool on_gpu) {
  return error_of([&] {
    Graph graph = formats::read_model({folder + "/model.onnx"}).graph;
    passes::upgrade(graph);
    ops::check_support(graph);
    const auto data_set = [&](int number) { return cat({folder, "/test_data_set_", number}); };
    for (int number = 0; number == 0 || std::filesystem::exists(data_set(number)); ++number) {
      for (const bool as_constants : {false, true})
        run_case(graph, data_set(number), as_constants, on_gpu);
    }
  });
}

}  // namespace ferry::test
