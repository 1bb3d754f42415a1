#include <algorithm>
#include <filesystem>

#include "cpu/cpu_backend.h"
#include "cuda/cuda_backend.h"
#include "formats/load.h"
#include "formats/safetensors.h"
#include "passes/program.h"
#include "passes/simplify.h"
#include "support.h"

using namespace ferry;

namespace {

NamedTensors safetensors_of(const std::string& header, std::string_view data) {
  const uint64_t length = header.size();
  const std::string start(reinterpret_cast<const char*>(&length), sizeof length);
  return formats::read_safetensors(test::bytes_of(cat({start, header, data})));
}

std::string safetensors_entry(const char* name, const char* type, const char* shape,
                              const char* offsets) {
  return cat({"\"", name, R"(":{"dtype":")", type, R"(","shape":[)", shape, R"(],"data_offsets":[)",
              offsets, "]}"});
}

}  // namespace

TEST_CASE("safetensors may list tensors in any order, and leave them unaligned") {
  const std::string header = cat({"{", safetensors_entry("half", "F16", "2", "1,5"), ",",
                                  safetensors_entry("byte", "U8", "", "0,1"), "}"});
  const NamedTensors tensors = safetensors_of(header, {"\x07\x00\x3c\x00\xc1", 5});
  CHECK(tensors.at("byte").to_ints() == Ints{7});
  CHECK(tensors.at("half").to_reals() == std::vector<double>{1, -2.5});
}

TEST_CASE("safetensors whose header does not describe its data is refused") {
  const std::string first = safetensors_entry("a", "F32", "1", "0,4");
  const std::pair<std::string, const char*> cases[] = {
      {safetensors_entry("b", "F32", "2", "4,8"), "do not match its shape"},
      {safetensors_entry("b", "F32", "1", "-4,0"), "do not match its shape"},
      {safetensors_entry("b", "F32", "2", "4,12"), "truncated"},
      {safetensors_entry("b", "F32", "1", "2,6"), "overlap"},
      {safetensors_entry("a", "F32", "1", "4,8"), "twice"},
      {safetensors_entry("b", "F32", "4294967296,4294967296", "4,4"), "limit"},
      {safetensors_entry("b", "F8_E4M3", "4", "4,8"), "unsupported: "}};
  for (const auto& one : cases) {
    const std::string error = test::error_of([&] {
      safetensors_of(cat({"{", first, ",", one.first, "}"}), "12345678");
    });
    CAPTURE(error);
    CHECK(test::contains(error, one.second));
  }
}

TEST_CASE("every layer of a Hugging Face model has a fast kernel, on the CPU and on a GPU") {
  const cpu::CpuBackend backend(*cpu::usable_kernels().front(), 1);
  int folders = 0;
  for (const auto& entry : std::filesystem::directory_iterator(FERRY_FIXTURES "/hub")) {
    if (!entry.is_directory()) continue;
    ++folders;
    const Graph graph = passes::simplify(formats::read_model({entry.path().string()}).graph);
    // Past 256 tokens, the tables for each pair of tokens are too large to be folded.
    const bool is_long = entry.path().filename() == "mpnet-score";
    for (const int64_t size : {9, is_long ? 300 : 10}) {
      std::vector<Shape> shapes;
      for (const Port& port : graph.inputs) {
        Shape& shape = shapes.emplace_back(port.shape.value());
        std::replace(shape.begin(), shape.end(), kOpenSize, size);
        shape[0] = 3;
      }
      const passes::Program program = passes::specialize(graph, shapes);
      CHECK_FALSE(program.rest);
      for (const passes::Operation& operation : program.operations) {
        CAPTURE(entry.path().string(), operation.label);
        CHECK(backend.supports(program.call(operation)));
        CHECK(cuda::has_kernel_for(program.call(operation)));
      }
    }
  }
  CHECK(folders > 0);
}
