// Operations that pick parts of a tensor.
#include <algorithm>

#include "formats/keras/translators.h"

namespace ferry::formats::keras {
namespace indexing {

bool is_ellipsis(const Json& item) {
  return is_object(item) && has_text(item["class_name"], "__ellipsis__");
}

bool is_slice(const Json& item) {
  return is_object(item) &&
         std::any_of(item.members().begin(), item.members().end(),
                     [](const Json::Member& one) { return one.first == "stop"; });
}

Value sliced(const Call& call, const Value& x, int64_t axis, const Json& slice) {
  Network& net = call.net;
  const int64_t step = slice["step"].integer_or(1);
  if (slice["start"].is_null() && slice["stop"].is_null() && step == 1) return x;
  const auto bound = [&](const char* name, int64_t fallback) {
    return slice[name].is_null() ? net.integers({fallback}) : call.integers(slice[name]);
  };
  return net.step("Slice", {x, bound("start", step > 0 ? 0 : -1),
                            bound("stop", step > 0 ? INT64_MAX : -INT64_MAX), net.integers({axis}),
                            net.integers({step})});
}

// Python's x[key], for numbers, slices, None and an ellipsis.
Flows item(const Call& call) {
  Network& net = call.net;
  Value x = net.plain(call.operand(call.first_argument()));
  const Json& key = call.argument("key slice_spec", 1);
  const std::vector<Json> items = is_array(key) ? key.items() : std::vector{key};
  int64_t axis = 0;
  for (auto entry = items.begin(); entry != items.end(); ++entry) {
    if (entry->is_null()) {
      x = net.unsqueeze(x, {axis++});
    } else if (is_ellipsis(*entry)) {
      axis = net.rank_of(x) - std::count_if(entry + 1, items.end(),
                                            [](const Json& later) { return !later.is_null(); });
    } else if (is_slice(*entry)) {
      x = sliced(call, x, axis++, *entry);
    } else if (entry->type() == Json::Type::integer) {
      x = net.step("Gather", {x, net.integer(entry->integer())}, with_axis(axis));
    } else {
      call.lack({"an index that is not a number or a slice"});
    }
  }
  return {x};
}

Flows take(const Call& call) {
  Network& net = call.net;
  const Json& axis = call.argument("axis");
  if (call.real("batch_dims", 0) != 0 || (axis.is_null() && net.version() >= 3))
    call.lack({"no axis, or batches"});
  const Flow indices =
      net.with_type(call.operand(call.argument("indices", 1), DType::i64), DType::i64);
  return {net.step("Gather", {net.plain(call.operand(call.first_argument())), net.plain(indices)},
                   with_axis(axis.integer_or(0)))};
}

// A list gives the parts' sizes in Keras 2, and the places of the cuts in Keras 3.
Flows split(const Call& call) {
  Network& net = call.net;
  const Value x = net.plain(call.input());
  const bool unstacks = call.layer.operation == "unstack";
  const int64_t axis = net.axis_of(x, call.argument("axis").integer_or(0));
  const int64_t size = net.shape_of(x)[axis];
  const Json parts =
      unstacks ? Json(size) : call.argument("indices_or_sections num_or_size_splits", 1);
  if (size == kOpenSize) call.lack({"an axis of open size"});
  Ints ends = list_of(parts);
  if (!is_array(parts)) {
    const int64_t count = parts.integer();
    if (count < 1 || count > kMostLayers || size % count != 0)
      call.lack({count, " parts of ", size});
    ends.resize(count);
    for (int64_t i = 0; i < count; ++i) ends[i] = size / count * (i + 1);
  } else if (net.version() >= 3) {
    ends.push_back(size);
  } else {
    for (size_t i = 0; i < ends.size(); ++i) {
      if (ends[i] < 0 || ends[i] > size) call.lack({"a size of ", ends[i]});
      ends[i] += i > 0 ? ends[i - 1] : 0;
    }
  }
  Flows results;
  int64_t first = 0;
  for (const int64_t end : ends) {
    const Value part = net.slice(x, axis, std::exchange(first, end), end);
    results.emplace_back(unstacks ? net.squeeze(part, {axis}) : part);
  }
  return results;
}

Flows where(const Call& call) {
  Network& net = call.net;
  const bool is_old = net.version() < 3;
  const Flow condition = call.operand(call.argument("condition", 0));
  Flows choices = call.operands(
      std::vector{&call.argument(is_old ? "x" : "x1", 1), &call.argument(is_old ? "y" : "x2", 2)});
  choices = promoted(net, choices);
  return {net.apply("Where", {net.with_type(condition, DType::boolean), choices[0], choices[1]})};
}

Flows extreme(const Call& call, const char* op) {
  const Json& axis = call.argument("axis", 1);
  if (axis.is_null()) call.lack({"no axis"});
  Attributes attributes = with_axis(axis.integer());
  attributes["keepdims"] = Attribute::of_int(call.flag("keepdims") ? 1 : 0);
  return {call.net.step(op, {call.net.plain(call.input())}, attributes)};
}

}  // namespace indexing

void declare_indexing(Translators& table) {
  using namespace indexing;
  table.add("get_item getitem", {"key slice_spec", item});
  table.add("take gather", {"indices axis batch_dims", take});
  table.add("split unstack", {"indices_or_sections num_or_size_splits num axis", indexing::split});
  table.add("where", {"condition y x2", where});
  table.add("argmax", {"axis keepdims output_type",
                       [](const Call& call) { return extreme(call, "ArgMax"); }});
  table.add("argmin", {"axis keepdims output_type",
                       [](const Call& call) { return extreme(call, "ArgMin"); }});
}

}  // namespace ferry::formats::keras
