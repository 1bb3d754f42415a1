#include "passes/row_facts.h"

#include <algorithm>
#include <cstring>

#include "passes/nest.h"

namespace ferry::passes {
namespace {

bool are_same_fact(const Fact& a, const Fact& b) {
  return a.tie == b.tie && a.indices.empty() && b.indices.empty() &&
         (a.tie != Tie::rows || (a.place.axis == b.place.axis && a.place.run == b.place.run));
}

// For a value that may be either.
Fact join_facts(const Fact& a, const Fact& b, const Node& node) {
  if (are_same_fact(a, b)) return a;
  const Fact& worse = a.tie >= b.tie ? a : b;
  return worse.tie >= Tie::unknown ? worse : blame(Tie::unknown, node);
}

std::vector<Fact> facts_of(const std::vector<ValueId>& ids, const std::vector<Fact>& facts) {
  std::vector<Fact> found;
  found.reserve(ids.size());
  for (const ValueId id : ids) found.push_back(facts[id]);
  return found;
}

// What runs must not depend on the examples, or one would decide for another.
void obey(const Fact& condition, const Node& node, std::vector<Fact>& results) {
  if (condition.tie == Tie::shared) return;
  for (Fact& result : results) result = join_facts(result, blame(Tie::unknown, node), node);
}

// Follows one iteration after another, until one starts as the last did.
std::vector<Fact> trace_loop(const Operation& operation, std::vector<Fact> state,
                             std::vector<Fact>& facts, const std::function<bool()>& retrace) {
  constexpr int kMostPasses = 8;
  const Nest& nest = *operation.nest;
  const Body& body = nest.bodies[0];
  std::vector<Fact> joined;
  for (int pass = 0; pass < kMostPasses; ++pass) {
    for (size_t i = 0; i < state.size(); ++i) facts[body.parameters[1 + i]] = state[i];
    if (!retrace()) break;
    const std::vector<Fact> results = facts_of(body.results, facts);
    if (pass == 0) joined = results;
    for (size_t i = 0; i < results.size(); ++i)
      joined[i] = join_facts(joined[i], results[i], *operation.node);
    if (pass + 1 == nest.most ||
        std::equal(state.begin(), state.end(), results.begin(), are_same_fact))
      return joined;
    std::copy_n(results.begin(), state.size(), state.begin());
  }
  joined.assign(body.results.size(), blame(Tie::unknown, *operation.node));
  return joined;
}

}  // namespace

bool is_alike_for_all(const Tensor& constant, Place place, int64_t batch) {
  if (is_packed(constant.dtype()))
    return is_alike_for_all(constant.converted(unpacked_type(constant.dtype())), place, batch);
  const Shape& shape = constant.shape();
  const int64_t bytes =
      place.run * size_between(shape, place.axis + 1, shape.size()) * size_of(constant.dtype());
  for (int64_t first = 0; first < constant.bytes(); first += bytes * batch) {
    const char* start = constant.data() + first;
    if (std::memcmp(start, start + bytes, bytes * (batch - 1)) != 0) return false;
  }
  return true;
}

std::vector<Fact> trace_nest(const Program& program, const Operation& operation,
                             int64_t fixed_batch, std::vector<Fact>& facts,
                             const std::function<bool()>& retrace) {
  const Nest& nest = *operation.nest;
  const Node& node = *operation.node;
  if (!nest.is_loop()) {
    std::vector<Fact> results = facts_of(nest.bodies[0].results, facts);
    for (size_t i = 0; i < results.size(); ++i)
      results[i] = join_facts(results[i], facts[nest.bodies[1].results[i]], node);
    obey(facts[operation.inputs[0]], node, results);
    return results;
  }
  std::vector<Fact> state = facts_of(operation.inputs, facts);
  // Where the batch is fixed, nothing shows that a first state has a row for each example.
  bool has_guessed = false;
  for (size_t i = 0; i < state.size() && fixed_batch > 0; ++i) {
    const Tensor& first = program.tensor(operation.inputs[i]);
    if (state[i].tie != Tie::shared || !first.has_data() || first.count() == 0 ||
        first.rank() == 0 || first.shape()[0] != fixed_batch ||
        !is_alike_for_all(first, {}, fixed_batch))
      continue;
    state[i].tie = Tie::rows;
    has_guessed = true;
  }
  std::vector<Fact> results = trace_loop(operation, std::move(state), facts, retrace);
  for (size_t i = 0; i < results.size(); ++i) {
    if (i >= nest.carried) ++results[i].place.axis;
    if (has_guessed && results[i].tie == Tie::mixed) results[i].tie = Tie::unknown;
  }
  if (nest.is_tested) {
    const Fact condition = results.back();
    results.resize(operation.outputs.size());
    obey(condition, node, results);
  }
  return results;
}

}  // namespace ferry::passes
