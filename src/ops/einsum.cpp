// Sums of products, by an equation that names their axes.
#include <algorithm>
#include <cctype>
#include <map>

#include "core/progress.h"
#include "ops/expansion.h"
#include "ops/families.h"
#include "ops/gradient.h"

namespace ferry::ops {
namespace {

// A letter's code, or for an axis under "...", its place counted backwards from -1.
using Label = int;

std::vector<Label> labels_of(std::string_view term, int64_t unnamed) {
  std::vector<Label> labels;
  bool has_ellipsis = false;
  for (; !term.empty(); term.remove_prefix(1)) {
    if (starts_with(term, "...") && !std::exchange(has_ellipsis, true)) {
      for (int64_t i = unnamed; i > 0; --i) labels.push_back(static_cast<Label>(-i));
      term.remove_prefix(2);
    } else if (std::isalpha(static_cast<unsigned char>(term[0])) != 0) {
      labels.push_back(static_cast<unsigned char>(term[0]));
    } else {
      fail(ErrorKind::format, {"Its equation is not valid."});
    }
  }
  return labels;
}

// One loop for each label: first the output's, then those that are summed.
struct Contraction {
  explicit Contraction(const Call& call);

  Shape sizes;
  size_t kept = 0;
  std::vector<Ints> strides;     // by input, then by loop
  std::vector<Ints> axis_loops;  // by input, then by axis
};

Contraction::Contraction(const Call& call) {
  std::string equation = call.node.string("equation", "");
  equation.erase(std::remove(equation.begin(), equation.end(), ' '), equation.end());
  const size_t arrow = equation.find("->");
  const auto terms = split(std::string_view(equation).substr(0, arrow), ',');
  if (terms.size() != call.inputs.size())
    fail(ErrorKind::format, {"Its equation does not suit its inputs."});
  std::vector<std::vector<Label>> inputs;
  std::map<Label, int64_t> size_of_label;
  std::map<Label, int> uses;
  for (size_t i = 0; i < terms.size(); ++i) {
    call.require_same_type(0, i);
    const auto named = static_cast<int64_t>(labels_of(terms[i], 0).size());
    const std::vector<Label>& labels =
        inputs.emplace_back(labels_of(terms[i], call.inputs[i].rank() - named));
    bool fits = labels.size() == call.shape(i).size();
    for (size_t axis = 0; fits && axis < labels.size(); ++axis) {
      int64_t& size = size_of_label.try_emplace(labels[axis], 1).first->second;
      if (size == 1) size = call.shape(i)[axis];
      fits = call.shape(i)[axis] == size || call.shape(i)[axis] == 1;
      ++uses[labels[axis]];
    }
    if (!fits) misfit({"Shape ", format_shape(call.shape(i)), " does not suit its equation."});
  }

  std::vector<Label> loops;
  if (arrow != std::string::npos)
    loops = labels_of(equation.substr(arrow + 2), uses.empty() ? 0 : -uses.begin()->first);
  for (const auto& [label, count] : uses) {
    if (arrow == std::string::npos && (label < 0 || count == 1)) loops.push_back(label);
  }
  kept = loops.size();
  for (const Label label : loops) {
    if (uses.erase(label) == 0) fail(ErrorKind::format, {"Its equation is not valid."});
  }
  for (const auto& summed : uses) loops.push_back(summed.first);
  for (const Label label : loops) sizes.push_back(size_of_label[label]);
  element_count(sizes);
  for (size_t i = 0; i < inputs.size(); ++i) {
    Ints& own = strides.emplace_back(loops.size(), 0);
    const Ints dense = row_major_strides(call.shape(i));
    Ints& places = axis_loops.emplace_back();
    for (size_t axis = 0; axis < dense.size(); ++axis) {
      places.push_back(std::find(loops.begin(), loops.end(), inputs[i][axis]) - loops.begin());
      own[places.back()] += call.shape(i)[axis] == 1 ? 0 : dense[axis];
    }
  }
}

Types infer_einsum(const Call& call) {
  Contraction contraction(call);
  contraction.sizes.resize(contraction.kept);
  return {{call.inputs[0].dtype(), contraction.sizes}};
}

template <class T>
void contract(const Call& call, const Tensor& out) {
  Contraction c(call);
  std::fill_n(out.data<T>(), out.count(), 0);
  if (element_count(c.sizes) == 0) return;
  // The last summed loop runs innermost.
  const bool sums = c.sizes.size() > c.kept;
  const int64_t length = sums ? std::exchange(c.sizes.back(), 1) : 1;
  const int64_t runs = element_count(c.sizes) / out.count();
  std::vector<T> terms(length);
  Ints index(c.sizes.size(), 0);
  int64_t run = 0;
  do {
    std::fill(terms.begin(), terms.end(), 1);
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      const T* x = call.inputs[i].data<T>();
      for (size_t loop = 0; loop < index.size(); ++loop) x += index[loop] * c.strides[i][loop];
      const int64_t step = sums ? c.strides[i].back() : 0;
      for (int64_t j = 0; j < length; ++j) terms[j] *= x[j * step];
    }
    T& total = out.data<T>()[run++ / runs];
    for (const T term : terms) total += term;
    progress::beat();
  } while (next_index(index, c.sizes));
}

void run_einsum(const Call& call, const Outputs& out) {
  (is_float(out[0].dtype()) ? contract<double> : contract<uint64_t>)(call, out[0]);
}

// The axes of one of two operands, by what the product does with them.
struct EinsumFactor {
  Ints shared;  // with the other operand and the result, in the result's order
  Ints own;     // with the result alone
  Ints summed;
};

// Nothing for a diagonal, or for a sum that is not over an axis of both operands.
std::optional<EinsumFactor> einsum_factor(const Call& call, const Contraction& c, size_t input) {
  const Ints& loops = c.axis_loops[input];
  const Ints& others = c.axis_loops[1 - input];
  EinsumFactor factor;
  for (size_t loop = 0; loop < c.sizes.size(); ++loop) {
    const auto label = static_cast<int64_t>(loop);
    const auto axis = std::find(loops.begin(), loops.end(), label) - loops.begin();
    const auto uses = std::count(loops.begin(), loops.end(), label);
    const bool is_shared = std::count(others.begin(), others.end(), label) > 0;
    if (uses == 0) continue;
    if (uses > 1 || (loop >= c.kept && (!is_shared || call.shape(input)[axis] != c.sizes[loop])))
      return std::nullopt;
    (loop >= c.kept ? factor.summed : is_shared ? factor.shared : factor.own).push_back(axis);
  }
  return factor;
}

Ints picked_from(const Ints& values, std::initializer_list<Ints> places) {
  Ints picked;
  for (const Ints& some : places) {
    for (const int64_t place : some) picked.push_back(values[place]);
  }
  return picked;
}

std::string reordered(Expansion& e, const std::string& x, const Ints& axes) {
  return std::is_sorted(axes.begin(), axes.end()) ? x : e.transpose(x, axes);
}

// Two operands of floats make a batch of matrix products, for which devices have kernels.
std::vector<std::string> expand_einsum(const Call& call, Expansion& e) {
  if (call.inputs.size() != 2 || !is_float(call.inputs[0].dtype())) return {};
  const Contraction c(call);
  const std::optional<EinsumFactor> left = einsum_factor(call, c, 0);
  const std::optional<EinsumFactor> right = einsum_factor(call, c, 1);
  if (!left || !right) return {};
  const auto matrices = [&](size_t i, const Ints& batch, const Ints& rows, const Ints& columns) {
    const Shape& given = call.shape(i);
    Shape shape = picked_from(given, {batch});
    for (const Ints& axes : {rows, columns})
      shape.push_back(element_count(picked_from(given, {axes})));
    const Ints order = picked_from(first_axes(given.size()), {batch, rows, columns});
    return e.shaped(reordered(e, e.operand(i), order), shape);
  };
  const std::string a = matrices(0, left->shared, left->own, left->summed);
  const std::string b = matrices(1, right->shared, right->summed, right->own);
  // The result's axes, as the product has them.
  Ints loops = picked_from(c.axis_loops[0], {left->shared, left->own});
  for (const int64_t axis : right->own) loops.push_back(c.axis_loops[1][axis]);
  Ints order(loops.size());
  for (size_t i = 0; i < loops.size(); ++i) order[loops[i]] = static_cast<int64_t>(i);
  return {reordered(e, e.shaped(e.step("MatMul", {a, b}), picked_from(c.sizes, {loops})), order)};
}

Carriage carry_einsum(const Call& call, size_t rank) {
  Carriage carriage{Contraction(call).axis_loops, {first_axes(rank)}};
  const auto is_summed = [rank](int64_t loop) { return loop >= static_cast<int64_t>(rank); };
  for (Ints& labels : carriage.inputs)
    std::replace_if(labels.begin(), labels.end(), is_summed, kCombined);
  return carriage;
}

// The letters for some loops, and their sizes. Axes of size 1, which may be broadcast, are left
// out.
std::pair<std::string, Shape> long_axes(const Ints& loops, const Shape& shape) {
  std::pair<std::string, Shape> axes;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    axes.first += static_cast<char>(loops[i] < 26 ? 'a' + loops[i] : 'A' + loops[i] - 26);
    axes.second.push_back(shape[i]);
  }
  return axes;
}

// The same sum, with the result's gradient in the place of that input. "" for a diagonal.
std::string einsum_gradient(const Call& call, Gradient& g, size_t input) {
  const Contraction c(call);
  std::vector<std::string> terms;
  std::vector<std::string> operands;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const auto [letters, sizes] = i == input ? long_axes(first_axes(c.kept), g.result_shape())
                                             : long_axes(c.axis_loops[i], call.shape(i));
    terms.push_back(letters);
    operands.push_back(g.shaped(i == input ? g.incoming() : g.operand(i), sizes));
  }
  const std::string given = join(terms, ",");
  const auto [own, sizes] = long_axes(c.axis_loops[input], call.shape(input));
  std::string found;
  Shape found_sizes = sizes;
  for (size_t i = 0; i < own.size(); ++i) {
    if (own.find(own[i]) != i) return "";
    if (given.find(own[i]) == std::string::npos) {
      found_sizes[i] = 1;
    } else {
      found += own[i];
    }
  }
  const std::string sums =
      g.step("Einsum", operands, {{"equation", Attribute::of_string(cat({given, "->", found}))}});
  return g.shaped(g.stretched_to(g.shaped(sums, found_sizes), found_sizes, sizes),
                  call.shape(input));
}

}  // namespace

void declare_einsum(Table& table) {
  table.push_back({"Einsum",
                   12,
                   {1, kAnyNumber},
                   "equation",
                   Kind::computes,
                   infer_einsum,
                   run_einsum,
                   carry_einsum});
  table.back().expand = expand_einsum;
  table.back().gradient = [](const Call& call, Gradient& g) {
    std::vector<std::string> gradients(call.inputs.size());
    for (size_t i = 0; i < gradients.size(); ++i)
      gradients[i] = g.needs(i) ? einsum_gradient(call, g, i) : "";
    return gradients;
  };
}

}  // namespace ferry::ops
