// ONNX's own back-end test cases, unpacked in the folder that FERRY_ONNX_CASES names.
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>

#include "case_support.h"
#include "gpu_support.h"

using namespace ferry;
using namespace ferry::test;

namespace {

std::set<std::string> passing_cases() {
  std::ifstream list(FERRY_PASSING_CASES);
  std::set<std::string> names;
  for (std::string name; std::getline(list, name);) names.insert(name);
  return names;
}

// Their float64 values are past the range of float32, so they pass only on the reference path.
bool is_past_float32(std::string_view name) {
  return name == "pytorch-operator/test_operator_add_size1_right_broadcast" ||
         name == "pytorch-operator/test_operator_add_size1_singleton_broadcast" ||
         name == "pytorch-operator/test_operator_addconstant";
}

// These align the corners of an output whose size is not whole, as ONNX's text says. PyTorch and
// ONNX Runtime align those of the output that they make, and so does ferry.
bool deviates(std::string_view name) {
  return name == "node/test_resize_downsample_scales_cubic_align_corners" ||
         name == "node/test_resize_downsample_scales_linear_align_corners";
}

}  // namespace

TEST_CASE("ONNX's required cases pass, as do all that did before, and the rest are refused") {
  const char* root = std::getenv("FERRY_ONNX_CASES");
  if (root == nullptr) SKIP("ONNX's test cases are not here.");
  std::ifstream list(cat({root, "/cases.tsv"}));
  std::set<std::string> unseen = passing_cases();
  int passed[2] = {};  // by whether they are required
  int listed[2] = {};
  std::string line;
  for (std::getline(list, line); std::getline(list, line);) {
    const std::string name(split(line, '\t').at(0));
    const bool required = split(line, '\t').at(1) == "yes";
    const std::string outcome = outcome_of_case(cat({root, "/", name}), false);
    CAPTURE(name, outcome);
    const bool passed_before = unseen.erase(name) > 0;
    if (passed_before) CHECK(outcome == "no error");
    if (!passed_before && outcome == "no error")
      FAIL_CHECK("Add this new pass to " FERRY_PASSING_CASES);
    if (is_past_float32(name)) {
      CHECK((starts_with(outcome, "crash: Output 1 is wrong") && !contains(outcome, "reference")));
      std::cout << name << " cannot pass in float32: its values are too large.\n";
    } else if (deviates(name)) {
      CHECK(starts_with(outcome, "crash: Output 1 is wrong"));
      std::cout << name << " disagrees with PyTorch and ONNX Runtime, which ferry follows.\n";
    } else {
      CHECK((outcome == "no error" || (!required && starts_with(outcome, "unsupported: "))));
    }
    passed[required] += outcome == "no error" ? 1 : 0;
    ++listed[required];
  }
  std::cout << "ONNX cases passed: " << passed[1] << " of " << listed[1] << " required, and "
            << passed[0] + passed[1] << " of all " << listed[0] + listed[1] << "\n";
  CHECK(listed[1] > 0);
  for (const std::string& name : unseen) FAIL_CHECK(name + " once passed, and is not here.");
}

// For work on an operator: FERRY_ONNX_ONLY has parts of the cases' names, separated by |.
TEST_CASE("chosen ONNX cases pass", "[.]") {
  const char* root = std::getenv("FERRY_ONNX_CASES");
  const char* only = std::getenv("FERRY_ONNX_ONLY");
  REQUIRE((root != nullptr && only != nullptr));
  std::ifstream list(cat({root, "/cases.tsv"}));
  std::string line;
  for (std::getline(list, line); std::getline(list, line);) {
    const std::string name(split(line, '\t').at(0));
    const std::vector<std::string_view> parts = split(only, '|');
    if (std::none_of(parts.begin(), parts.end(), [&](auto part) { return contains(name, part); }))
      continue;
    const std::string outcome = outcome_of_case(cat({root, "/", name}), false);
    CHECK(cat({name, ": ", outcome}) == name + ": no error");
  }
}

TEST_CASE("each ONNX case that passes on the CPU passes on the GPU") {
  NEED_GPU();
  const char* root = std::getenv("FERRY_ONNX_CASES");
  if (root == nullptr) SKIP("ONNX's test cases are not here.");
  for (const std::string& name : passing_cases()) {
    CAPTURE(name);
    CHECK(outcome_of_case(cat({root, "/", name}), true) == "no error");
  }
}
