#include "passes/group.h"

#include <algorithm>

namespace ferry::passes {

std::optional<size_t> GroupSite::maker(ValueId id, std::string_view operators) const {
  const auto found = makers.find(id);
  if (found == makers.end() || !is_free(found->second)) return std::nullopt;
  if (!operators.empty() && !ops::is_one_of(*operation(found->second).node, operators))
    return std::nullopt;
  return found->second;
}

std::optional<double> GroupSite::number(ValueId id) const {
  const Tensor& value = program().tensor(id);
  if (!value.has_data() || value.count() != 1) return std::nullopt;
  return value.to_reals()[0];
}

bool GroupSite::close(std::vector<size_t>& operations) const {
  std::sort(operations.begin(), operations.end());
  operations.erase(std::unique(operations.begin(), operations.end()), operations.end());
  return std::none_of(operations.begin(), operations.end() - 1, [&](size_t i) {
    return is_needed_beyond(program(), operation(i).outputs[0], operations);
  });
}

}  // namespace ferry::passes
