// Prints the tables of docs/operators.md from the declarations. tools/document-operators runs it.
#include <algorithm>
#include <iostream>

#include "formats/mxnet/translators.h"
#include "ops/operator.h"

namespace {

using namespace ferry;

std::string as_code(const std::vector<std::string_view>& names) {
  std::vector<std::string> marked;
  for (const std::string_view name : names) {
    if (!name.empty()) marked.push_back(cat({"`", name, "`"}));
  }
  return join(marked, ", ");
}

const char* training_of(const ops::Operator& op) {
  if (op.gradient || op.differentiable_form || op.while_training != nullptr) return "yes";
  const bool has_parts = op.kind == ops::Kind::expands || op.kind == ops::Kind::branches ||
                         op.kind == ops::Kind::repeats || op.kind == ops::Kind::arranges;
  return has_parts ? "by parts" : "";
}

void print_tables() {
  std::vector<ops::Operator> all = ops::all_operators();
  const auto is_internal = [](const ops::Operator& op) { return starts_with(op.name, "ferry."); };
  all.erase(std::remove_if(all.begin(), all.end(), is_internal), all.end());
  std::sort(all.begin(), all.end(),
            [](const auto& a, const auto& b) { return std::string_view(a.name) < b.name; });
  std::cout << "## ONNX\n\n"
            << all.size() << " operators, up to opset " << ops::kNewestOpset
            << ". Any attribute that is not listed is refused.\n\n"
            << "| Operator | From opset | Trains | Attributes |\n|---|---|---|---|\n";
  for (const ops::Operator& op : all)
    std::cout << "| " << op.name << " | " << op.first_opset << " | " << training_of(op) << " | "
              << as_code(split(op.attributes, ' ')) << " |\n";

  std::cout << "\n## MXNet\n\nThese names include the aliases of every version.\n";
  size_t column = SIZE_MAX / 2;
  for (const auto& entry : formats::mxnet::all_translators()) {
    const bool wraps = column + entry.first.size() + 3 > 100;
    std::cout << (wraps ? "\n" : " ") << as_code({entry.first});
    column = (wraps ? 0 : column + 1) + entry.first.size() + 2;
  }
  std::cout << "\n";
}

}  // namespace

int main() {
  try {
    print_tables();
    return EXIT_SUCCESS;
  } catch (const std::exception&) {
    return EXIT_FAILURE;
  }
}
