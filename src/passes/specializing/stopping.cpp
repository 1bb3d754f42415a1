// A program keeps only what the rest of the graph reads, so a loop may stop any number of times.
#include "passes/stopping.h"

#include <algorithm>
#include <set>

#include "passes/specializing/specializer.h"

namespace ferry::passes {
namespace specializing {
namespace {

using Renumbering = std::function<ValueId(ValueId)>;

void renumber(ValueId& id, const Renumbering& change) {
  if (id != kNoValue) id = change(id);
}

void renumber(ValueIds& ids, const Renumbering& change) {
  for (ValueId& id : ids) renumber(id, change);
}

void renumber(Datum& datum, const Renumbering& change) {
  renumber(datum.tensor, change);
  if (!datum.sequence) return;
  ValueIds items = datum.sequence->items;
  renumber(items, change);
  datum = ops::sequence_of(std::move(items));
}

void renumber(Loop& loop, const Renumbering& change) {
  renumber(loop.goes_on, change);
  renumber(loop.ran, change);
  renumber(loop.stacks, change);
  for (Datum& datum : loop.carried) renumber(datum, change);
  for (ValueIds& pieces : loop.gathered) renumber(pieces, change);
}

void renumber(std::vector<Scope>& scopes, const Renumbering& change) {
  for (Scope& scope : scopes) {
    for (auto& entry : scope.data) renumber(entry.second, change);
    if (scope.loop) renumber(*scope.loop, change);
  }
}

// From the innermost scope out, since each may read what those before it define.
void drop_unread(std::vector<Scope>& scopes) {
  std::set<std::string, std::less<>> read;
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    for (const Port& output : scope->graph->outputs) read.insert(output.name);
    for (size_t i = scope->next_node; i < scope->graph->nodes.size(); ++i) {
      const Node& node = scope->graph->nodes[i];
      read.insert(node.inputs.begin(), node.inputs.end());
      for (std::string& name : captured_names(node)) read.insert(std::move(name));
    }
    read.erase("");
    for (auto entry = scope->data.begin(); entry != scope->data.end();)
      entry = read.count(entry->first) > 0 ? std::next(entry) : scope->data.erase(entry);
  }
}

}  // namespace

Specializer::Specializer(const Program& stopped, std::vector<Tensor>& computed)
    : scopes_(stopped.rest->scopes), computed_(&computed) {
  program_.precision = stopped.precision;
  std::vector<Tensor> kept;
  ValueIds new_ids(stopped.values.size(), kNoValue);
  renumber(scopes_, [&](ValueId id) {
    if (new_ids[id] != kNoValue) return new_ids[id];
    const Tensor& value = stopped.tensor(id);
    kept.push_back(value.has_data() ? Tensor() : computed[id]);
    return new_ids[id] = add_value(value);
  });
  computed = std::move(kept);
  for (Scope& scope : scopes_) {
    if (scope.owner) program_.expansions.push_back(scope.owner);
    if (!scope.loop) continue;
    // The constants that a loop has made so far take memory too.
    renumber(*scope.loop, [&](ValueId id) {
      if (program_.tensor(id).has_data()) program_.folded_bytes += program_.tensor(id).bytes();
      return id;
    });
  }
}

bool Specializer::is_computed(ValueId id) const {
  return computed_ != nullptr && id < static_cast<ValueId>(computed_->size()) &&
         (*computed_)[id].has_data();
}

// What an earlier program computed becomes a constant only when it must, since whatever is worked
// out from constants alone is folded, on the slow path.
Tensor Specializer::known(ValueId id) {
  Tensor& value = program_.values[id].tensor;
  if (value.has_data()) return value;
  if (!is_computed(id)) throw Stop{id};
  return value = (*computed_)[id];
}

void Specializer::stop_for(ValueId needed) {
  drop_unread(scopes_);
  std::set<ValueId> wanted;
  const Renumbering want = [&](ValueId id) {
    if (!program_.tensor(id).has_data() && !is_computed(id)) wanted.insert(id);
    return id;
  };
  renumber(needed, want);
  renumber(scopes_, want);
  program_.outputs.assign(wanted.begin(), wanted.end());
  program_.rest = std::make_shared<Continuation>(Continuation{std::move(scopes_)});
}

void Specializer::take_computed_inputs() {
  for (ValueId id = 0; computed_ != nullptr && id < static_cast<ValueId>(computed_->size()); ++id) {
    const Value& value = program_.values[id];
    if (!value.tensor.has_data() && (value.is_output || !value.readers.empty()))
      program_.inputs.push_back(id);
  }
}

}  // namespace specializing

const Node& stopping_node(const Program& stopped) { return stopped.rest->scopes.back().node(); }

bool stopped_in_loop(const Program& stopped) {
  const std::vector<specializing::Scope>& scopes = stopped.rest->scopes;
  return std::any_of(scopes.begin(), scopes.end(),
                     [](const specializing::Scope& scope) { return scope.loop.has_value(); });
}

Program resume(const Program& stopped, std::vector<Tensor>& computed) {
  return specializing::Specializer(stopped, computed).run();
}

}  // namespace ferry::passes
