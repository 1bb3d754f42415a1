// Choosing among overlapping boxes. It computes in float32, as ONNX Runtime does, so that an
// overlap which equals the threshold falls on the same side.
#include <algorithm>
#include <cmath>

#include "core/progress.h"
#include "ops/special/families.h"

namespace ferry::ops::special {
namespace {

struct Box {
  float low[2];
  float high[2];

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
};

// From two opposite corners, or from a centre and sizes.
Box box_of(const float* numbers, bool is_centered) {
  Box box{};
  for (const int i : {0, 1}) {
    const float a = numbers[i];
    const float b = numbers[i + 2];
    box.low[i] = is_centered ? a - b / 2 : std::min(a, b);
    box.high[i] = is_centered ? a + b / 2 : std::max(a, b);
  }
  return box;
}

// Intersection over union.
float overlap_of(const Box& a, const Box& b) {
  const auto side = [&](int i) {
    return std::max(std::min(a.high[i], b.high[i]) - std::max(a.low[i], b.low[i]), 0.0F);
  };
  const float shared = side(0) * side(1);
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

double suppression_setting(const Call& call, size_t input, double fallback) {
  if (!call.has(input) || call.inputs[input].count() == 0) return fallback;
  if (call.inputs[input].count() != 1) misfit({"Input ", input + 1, " must be a single number."});
  return call.constant(input).to_reals()[0];
}

// The example, the class and the box of each choice.
Ints chosen_boxes(const Call& call) {
  const Tensor corners = call.constant(0).converted(DType::f32);
  const Tensor all_scores = call.constant(1).converted(DType::f32);
  const double most = suppression_setting(call, 2, 0);
  const auto most_overlap = static_cast<float>(suppression_setting(call, 3, 0));
  const auto least_score = static_cast<float>(suppression_setting(call, 4, -HUGE_VAL));
  const bool is_centered = call.node.integer("center_point_box", 0) != 0;
  const int64_t classes = call.shape(1)[1];
  const int64_t count = call.shape(1)[2];
  Ints chosen;
  for (int64_t list = 0; list * count < all_scores.count(); ++list) {
    const float* scores = all_scores.data<float>() + list * count;
    Ints order;
    for (int64_t i = 0; i < count; ++i) {
      if (scores[i] > least_score || (scores[i] == least_score && !call.has(4))) order.push_back(i);
    }
    std::sort(order.begin(), order.end(), [&](int64_t i, int64_t j) {
      return scores[i] != scores[j] ? scores[i] > scores[j] : i < j;
    });
    std::vector<Box> kept;
    for (size_t i = 0; i < order.size() && static_cast<double>(kept.size()) < most; ++i) {
      const Box box =
          box_of(corners.data<float>() + 4 * (list / classes * count + order[i]), is_centered);
      const auto hides = [&](const Box& better) { return overlap_of(better, box) > most_overlap; };
      progress::beat();
      if (std::any_of(kept.begin(), kept.end(), hides)) continue;
      kept.push_back(box);
      chosen.insert(chosen.end(), {list / classes, list % classes, order[i]});
    }
  }
  return chosen;
}

Types infer_suppression(const Call& call) {
  call.require_float(0);
  call.require_float(1);
  const Shape& scores = call.shape(1);
  if (scores.size() != 3 || call.shape(0) != Shape{scores[0], scores[2], 4}) {
    misfit({"Boxes of shape ", format_shape(call.shape(0)), " do not suit scores of shape ",
            format_shape(scores), "."});
  }
  return {{DType::i64, {static_cast<int64_t>(chosen_boxes(call).size() / 3), 3}}};
}

void run_suppression(const Call& call, const Outputs& out) {
  out[0].assign(Tensor::of_ints(chosen_boxes(call)));
}

}  // namespace

void declare_boxes(Table& table) {
  table.push_back({"NonMaxSuppression",
                   10,
                   {2, 5},
                   "center_point_box",
                   Kind::computes,
                   infer_suppression,
                   run_suppression});
}

}  // namespace ferry::ops::special
