// Preprocessing layers that turn numbers into categories, and categories into columns.
#include <algorithm>

#include "formats/keras/translators.h"

namespace ferry::formats::keras {
namespace encodings {

// Adds an axis, with 1 where `x` compares so with each of a list.
Value compared(Network& net, const char* op, const Value& x, const Value& list) {
  return net.cast(net.step(op, {net.unsqueeze(x, {-1}), list}), DType::f32);
}

Value one_hot(Network& net, const Value& indices, int64_t depth) {
  return compared(net, "Equal", indices,
                  net.step("Range", {net.integer(0), net.integer(depth), net.integer(1)}));
}

Value encoded(const Call& call, const Value& indices, int64_t depth, std::string_view fallback) {
  Network& net = call.net;
  const std::string mode = call.text("output_mode", fallback);
  if (mode == "int") return indices;
  const Shape shape = net.shape_of(indices);
  if (mode == "one_hot") {
    const bool is_column = shape.size() > 1 && shape.back() == 1;
    return one_hot(net, is_column ? net.squeeze(indices, {-1}) : indices, depth);
  }
  if (mode != "multi_hot" && mode != "binary" && mode != "count")
    call.lack({"the mode ", quote(mode)});
  if (shape.size() != 2) call.lack({"the mode ", quote(mode), " on other than 2 axes"});
  return net.reduce(mode == "count" ? "ReduceSum" : "ReduceMax", one_hot(net, indices, depth), {1},
                    false);
}

Value whole_input(const Call& call) {
  return call.net.plain(call.net.with_type(call.input(), DType::i64));
}

Flows category(const Call& call) {
  // Before TensorFlow 2.5 the setting had the other name.
  const int64_t depth = call.size(call.layer["num_tokens"].is_null() ? "max_tokens" : "num_tokens");
  return {encoded(call, whole_input(call), depth, "multi_hot")};
}

Flows discretization(const Call& call) {
  Network& net = call.net;
  if (!is_array(call.layer["bin_boundaries"])) call.lack({"no boundaries in its settings"});
  const std::vector<double> bounds = call.layer["bin_boundaries"].reals();
  const Value passed =
      compared(net, "GreaterOrEqual", net.plain(net.floats(call.input())), net.numbers(bounds));
  const Value bins = net.cast(net.reduce("ReduceSum", passed, {-1}, false), DType::i64);
  return {encoded(call, bins, static_cast<int64_t>(bounds.size()) + 1, "int")};
}

bool has_listed_vocabulary(const Layer& layer) { return is_array(layer["vocabulary"]); }

// Indices go to the mask's token, if it has one, then to unknown values, then to the vocabulary.
Flows lookup(const Call& call) {
  constexpr size_t kLargestVocabulary = 1 << 16;
  Network& net = call.net;
  const int64_t unknowns = call.layer["num_oov_indices"].integer_or(1);
  if (unknowns < 1 || unknowns > static_cast<int64_t>(kLargestVocabulary))
    call.lack({unknowns, " indices for unknown values"});
  if (unknowns > 1 && call.text("oov_method", "floormod") != "floormod") call.lack({"hashing"});
  if (!has_listed_vocabulary(call.layer) && call.layer.weights.empty())
    call.lack({"no vocabulary"});
  Ints tokens = has_listed_vocabulary(call.layer) ? call.layer["vocabulary"].integers()
                                                  : call.layer.weights[0].to_ints();
  if (tokens.size() > kLargestVocabulary) call.lack({"more than ", kLargestVocabulary, " values"});
  const std::optional<int64_t> masked = call.layer["mask_token"].optional_integer();
  const bool has_mask_index = masked && call.text("output_mode", "int") == "int";
  Ints special(unknowns, call.layer["oov_token"].integer_or(-1));
  if (has_mask_index) special.insert(special.begin(), *masked);
  const auto first = static_cast<int64_t>(special.size());
  if (tokens.size() >= special.size() && std::equal(special.begin(), special.end(), tokens.begin()))
    tokens.erase(tokens.begin(), tokens.begin() + first);

  const Value x = whole_input(call);
  const int64_t count = first + static_cast<int64_t>(tokens.size());
  const Value places = net.step("Range", {net.number(static_cast<double>(first)),
                                          net.number(static_cast<double>(count)), net.number(1)});
  const Value found = net.cast(
      net.step("MatMul", {compared(net, "Equal", x, net.integers(tokens)), places}), DType::i64);
  const Value unknown =
      net.step("Add", {net.step("Mod", {x, net.integer(unknowns)}), net.integer(first - unknowns)});
  Value indices = net.step("Where", {net.step("Equal", {found, net.integer(0)}), unknown, found});
  if (masked) {
    indices = net.step("Where", {net.step("Equal", {x, net.integer(*masked)}),
                                 net.integer(has_mask_index ? 0 : -1), indices});
  }
  return {encoded(call, indices, call.flag("pad_to_max_tokens") ? call.size("max_tokens") : count,
                  "int")};
}

}  // namespace encodings

void declare_encodings(Translators& table) {
  table.add("CategoryEncoding", {"num_tokens max_tokens output_mode", encodings::category});
  table.add("Discretization",
            {"bin_boundaries num_bins epsilon output_mode", encodings::discretization});
  table.add("IntegerLookup",
            {"max_tokens num_oov_indices oov_token mask_token output_mode pad_to_max_tokens "
             "vocabulary vocabulary_dtype vocabulary_size has_input_vocabulary oov_method",
             encodings::lookup, [](const Layer& layer) {
               return WeightCounts{0, encodings::has_listed_vocabulary(layer) ? 0U : 1U};
             }});
}

}  // namespace ferry::formats::keras
