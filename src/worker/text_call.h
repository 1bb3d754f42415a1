// A call on texts, from their tokens to their answers.
//
// The texts are taken a window at a time. Within one they run in batches of like length, and their
// answers are then sent in the texts' own order.
#pragma once

#include "channel/link.h"
#include "worker/text_batches.h"

namespace ferry::worker {

class TextCall {
 public:
  // Places the model. Gives a memory error if the longest text does not fit.
  TextCall(std::shared_ptr<TextModel> model, std::vector<text::Encoding> texts, const Json& command,
           Placer& placer);

  const std::vector<text::Encoding>& texts() const { return texts_; }
  int64_t window() const { return window_; }
  int64_t largest_batch() const;
  const runtime::Plan& longest_plan() const { return *longest_plan_; }

  // The model's outputs for one text. Those that are by token have room for the longest text, and
  // the rest of it is NaN. If there are any such, a last has each token's source, start and end.
  const std::vector<TensorType>& outputs() const { return outputs_; }

  void run(channel::Link& link, runtime::Stopwatch* stopwatch) const;

 private:
  class Window;

  void choose_batching(const Json& command);
  void choose_window();
  void run_alone(const TextBatch& batch, Window& window, runtime::Stopwatch* stopwatch) const;
  bool run_side_by_side(const TextBatch* first, const TextBatch* last, Window& window,
                        runtime::Stopwatch* stopwatch) const;
  void run_window(const std::vector<TextBatch>& batches, Window& window,
                  runtime::Stopwatch* stopwatch) const;

  std::shared_ptr<TextModel> model_;
  std::vector<text::Encoding> texts_;
  Placer& placer_;
  int32_t pad_id_;
  int64_t shortest_ = INT64_MAX;
  int64_t longest_ = 0;
  std::shared_ptr<runtime::Plan> longest_plan_;  // for that text alone
  std::vector<TensorType> outputs_;
  TextBatching batching_{};
  bool may_tile_ = false;
  int64_t window_ = 1;
};

}  // namespace ferry::worker
