// ONNX's own back-end test cases, unpacked in the folder that FERRY_ONNX_CASES names.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>

#include "case_support.h"
#include "gpu_support.h"

using namespace ferry;
using namespace ferry::test;

namespace {

// The second column by the first, from a file with a header.
std::map<std::string, std::string> case_table(const std::string& path) {
  std::ifstream file(path);
  std::map<std::string, std::string> table;
  std::string line;
  for (std::getline(file, line); std::getline(file, line);)
    table.emplace(split(line, '\t').at(0), split(line, '\t').at(1));
  return table;
}

// Those that cases.tsv lists, and any other folder with a model.
std::set<std::string> cases_in(const std::string& root) {
  std::set<std::string> names;
  for (const auto& row : case_table(root + "/cases.tsv")) names.insert(row.first);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
    if (entry.path().filename() == "model.onnx")
      names.insert(entry.path().parent_path().lexically_relative(root).generic_string());
  }
  return names;
}

// In the words of the list of failing cases.
std::string verdict_on(const std::string& outcome) {
  if (outcome == "no error") return "passes";
  if (starts_with(outcome, "unsupported: ")) return "refused";
  if (!starts_with(outcome, "crash: Output ")) return "broken";
  return ends_with(outcome, "reference") ? "differs" : "differs in float32";
}

}  // namespace

TEST_CASE("ONNX's cases pass, but for those that are listed, which fail as the list says") {
  const char* root = std::getenv("FERRY_ONNX_CASES");
  if (root == nullptr) SKIP("ONNX's test cases are not here.");
  const std::map<std::string, std::string> failing = case_table(FERRY_FAILING_CASES);
  const std::set<std::string> names = cases_in(root);
  size_t passed = 0;
  for (const std::string& name : names) {
    const std::string outcome = outcome_of_case(cat({root, "/", name}), false);
    const auto listed = failing.find(name);
    CAPTURE(name, outcome, FERRY_FAILING_CASES);
    CHECK(verdict_on(outcome) == (listed == failing.end() ? "passes" : listed->second));
    passed += outcome == "no error" ? 1 : 0;
  }
  std::cout << "ONNX cases passed: " << passed << " of " << names.size() << "\n";
  CHECK(passed > 0);
}

// For work on an operator: FERRY_ONNX_ONLY has parts of the cases' names, separated by |.
TEST_CASE("chosen ONNX cases pass", "[.]") {
  const char* root = std::getenv("FERRY_ONNX_CASES");
  const char* only = std::getenv("FERRY_ONNX_ONLY");
  REQUIRE((root != nullptr && only != nullptr));
  const std::vector<std::string_view> parts = split(only, '|');
  for (const std::string& name : cases_in(root)) {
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
  const std::map<std::string, std::string> failing = case_table(FERRY_FAILING_CASES);
  for (const std::string& name : cases_in(root)) {
    CAPTURE(name);
    if (failing.count(name) == 0)
      CHECK(outcome_of_case(cat({root, "/", name}), true) == "no error");
  }
}
