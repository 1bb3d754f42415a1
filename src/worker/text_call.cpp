#include "worker/text_call.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "core/noise.h"
#include "passes/storage.h"

namespace ferry::worker {
namespace {

// A CPU's batch uses each weight often, and still stays in cache. A GPU's fills the device.
constexpr int64_t kCpuTokens = 192, kCpuPadding = 48;
constexpr int64_t kGpuTokens = 16384, kGpuPadding = 2048;

template <class Body>
auto for_text_of(int64_t length, Body body) {
  try {
    return body();
  } catch (Error& error) {
    if (error.kind != ErrorKind::input) throw;
    error.details.push_back(cat({"The longest text that was run has ", length, " tokens."}));
    error.remedy = "Check that the tokeniser and its `max_length` suit the model.";
    throw;
  }
}

// A GPU is chosen anew for each length, so lengths are rounded up if the model allows.
runtime::Engine& place_for(const TextModel& model, int64_t length, int64_t most, Placer& placer) {
  int64_t rounded = 16;
  while (rounded < length) rounded *= 2;
  rounded = std::min(rounded, most);
  try {
    return placer.place(model.workload_at(rounded, ceil_div(kGpuTokens, rounded)));
  } catch (const Error& error) {
    if (error.kind != ErrorKind::input && error.kind != ErrorKind::memory) throw;
    return placer.place(model.workload_at(length, ceil_div(kGpuTokens, length)));
  }
}

}  // namespace

// The answers of some neighbouring texts. Threads may fill in different batches at once.
class TextCall::Window {
 public:
  Window(const TextCall& call, int64_t first, int64_t count)
      : call_(call), first_(call.texts_.data() + first), done_(first) {
    for (const TensorType& output : call.outputs_) {
      const DType stored = passes::storage_type(output.dtype, call.placer_.engine().precision());
      Shape shape = output.shape;
      shape.insert(shape.begin(), count);
      const Tensor& answer = answers_.emplace_back(channel::stream_type(stored), shape);
      if (answer.dtype() == DType::f32) std::fill_n(answer.data<float>(), answer.count(), NAN);
      if (answer.dtype() == DType::f64) std::fill_n(answer.data<double>(), answer.count(), NAN);
      if (answer.dtype() == DType::i64) std::fill_n(answer.data<int64_t>(), answer.count(), 0);
    }
  }

  class BatchFeed final : public runtime::Feed {
   public:
    BatchFeed(Window& window, const TextBatch& batch) : window_(window), batch_(batch) {}

    void fill_input(size_t index, const Tensor& input, char* /*spare*/) override {
      input.assign(window_.call_.model_->input_for(index, batch_, window_.call_.pad_id_));
    }
    void take_output(size_t index, const Tensor& output, char* /*spare*/) override {
      window_.take(index, output, batch_);
    }
    void end_batch() override {
      progress::set_rows(window_.done_ += static_cast<int64_t>(batch_.texts.size()));
    }

   private:
    Window& window_;
    const TextBatch& batch_;
  };

  void send(channel::Link& link) const {
    if (call_.model_->has_token_outputs()) fill_origins();
    for (const Tensor& answer : answers_)
      link.write_rows(answer, os::kUnlimited, Tensor(answer.dtype(), answer.shape()).data());
  }

 private:
  char* row_of(const Tensor& answer, const text::Encoding* text) const {
    return answer.data() + (text - first_) * (answer.bytes() / answer.shape()[0]);
  }

  void take(size_t index, const Tensor& output, const TextBatch& batch) const {
    const TextModel& model = *call_.model_;
    const int64_t each = element_count(model.output_for(index, batch.length).shape);
    if (output.count() != each * model.shapes_of(batch)[0][0]) {
      fail(ErrorKind::input, {"Output ", index + 1, " changes its shape with the texts."},
           runtime::kRunRemedy);
    }
    const Tensor& answer = answers_[index];
    const char* source = output.data();
    for (const text::Encoding* text : batch.texts) {
      const auto tokens = static_cast<int64_t>(text->ids.size());
      convert_elements(output.dtype(), source, answer.dtype(), row_of(answer, text),
                       model.is_by_token(index) ? each / batch.length * tokens : each);
      source += each * size_of(output.dtype());
    }
  }

  void fill_origins() const {
    const Tensor& answer = answers_.back();
    for (const text::Encoding* text = first_; text != first_ + answer.shape()[0]; ++text) {
      Ints values;
      for (size_t i = 0; i < text->ids.size(); ++i)
        values.insert(values.end(),
                      {text->sources[i], text->origins[i].start, text->origins[i].end});
      convert_elements(DType::i64, values.data(), answer.dtype(), row_of(answer, text),
                       static_cast<int64_t>(values.size()));
    }
  }

  const TextCall& call_;
  const text::Encoding* first_;
  std::atomic<int64_t> done_;
  std::vector<Tensor> answers_;
};

TextCall::TextCall(std::shared_ptr<TextModel> model, std::vector<text::Encoding> texts,
                   const Json& command, Placer& placer)
    : model_(std::move(model)),
      texts_(std::move(texts)),
      placer_(placer),
      pad_id_(static_cast<int32_t>(command.at("text").at("pad_id").integer())) {
  for (const text::Encoding& text : texts_) {
    shortest_ = std::min(shortest_, static_cast<int64_t>(text.ids.size()));
    longest_ = std::max(longest_, static_cast<int64_t>(text.ids.size()));
  }
  // With no tokens at all, any length that runs will do.
  const bool is_own = model_->fixed_length() == 0 && longest_ > 0;
  const int64_t length = is_own ? longest_ : model_->rows().examples[0][0];
  for_text_of(length, [&] {
    runtime::Engine& engine =
        place_for(*model_, length, command["text"].at("max_length").integer(), placer);
    choose_batching(command);
    longest_plan_ = engine.plan(model_->shapes_of({{}, length}));
    engine.require_fit(*longest_plan_, cat({"Predicting one text of ", length, " tokens"}));
  });
  for (size_t i = 0; i < model_->rows().outputs.size(); ++i)
    outputs_.push_back(model_->output_for(i, longest_));
  if (model_->has_token_outputs()) outputs_.push_back({DType::f64, {longest_, 3}});
  choose_window();
}

void TextCall::choose_batching(const Json& command) {
  const bool is_gpu = !ends_with(placer_.device(), "cpu");
  const Json& chosen = command["batch_size"];
  const int64_t most_rows = std::min({model_->most_rows(), chosen.integer_or(os::kUnlimited),
                                      command["most_batch"].integer_or(os::kUnlimited)});
  const auto sample = std::find_if(texts_.begin(), texts_.end(),
                                   [](const text::Encoding& text) { return !text.ids.empty(); });
  const bool pads = model_->fixed_length() == 0 && shortest_ < longest_ &&
                    model_->allows_padding(placer_, *sample, pad_id_);
  // Several batches run at once, which a caller who chose the batch has not allowed.
  may_tile_ = chosen.is_null() && placer_.engine().pool() != nullptr && !model_->rows().is_staged;
  const bool is_fixed = model_->rows().fixed_batch > 0;
  batching_ = {is_fixed ? os::kUnlimited
               : is_gpu ? kGpuTokens
                        : kCpuTokens,
               most_rows, pads ? (is_gpu ? kGpuPadding : kCpuPadding) : 0, model_->fixed_length()};
}

int64_t TextCall::largest_batch() const {
  const int64_t length = std::max<int64_t>({shortest_, batching_.fixed_length, 1});
  return std::max<int64_t>(std::min({batching_.tokens / length, batching_.most_rows, window_}), 1);
}

// A window's answers are held twice, since they are reordered for R.
void TextCall::choose_window() {
  constexpr int64_t kNegligible = 1 << 18, kMostBytes = 32 << 20;
  int64_t row_bytes = 1;
  for (const TensorType& output : outputs_) row_bytes += 8 * element_count(output.shape);
  window_ = std::max<int64_t>(static_cast<int64_t>(texts_.size()), 1);
  if (window_ <= kNegligible / row_bytes) return;
  const runtime::Engine& engine = placer_.engine();
  const int64_t spare = engine.allowance() - engine.memory_for(*longest_plan_);
  window_ = std::clamp<int64_t>(std::min(spare / 8, kMostBytes) / row_bytes, 1, window_);
}

void TextCall::run_alone(const TextBatch& batch, Window& window,
                         runtime::Stopwatch* stopwatch) const {
  runtime::Engine& engine = placer_.engine();
  const std::shared_ptr<runtime::Plan> plan = engine.plan(model_->shapes_of(batch));
  if (batch.texts.size() > 1 && !engine.fits(*plan)) {
    const auto middle = batch.texts.begin() + static_cast<ptrdiff_t>(batch.texts.size() / 2);
    run_alone({{batch.texts.begin(), middle}, batch.length}, window, stopwatch);
    run_alone({{middle, batch.texts.end()}, batch.length}, window, stopwatch);
    return;
  }
  engine.require_fit(*plan, "Predicting one text");
  // Made-up inputs would not do, since their masks may hide every token.
  placer_.vouch_for(*plan, &model_->rows(), [&](const std::vector<Shape>& shapes) {
    TextBatch some{{}, batch.length};
    for (int64_t row = 0; row < shapes[0][0]; ++row)
      some.texts.push_back(batch.texts[row % batch.texts.size()]);
    std::vector<Tensor> inputs(shapes.size());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = model_->input_for(i, some, pad_id_);
    return inputs;
  });
  Window::BatchFeed feed(window, batch);
  noise::begin_batch(batch.texts[0] - texts_.data(), 1);
  engine.run(*plan, feed, 1, stopwatch);
  placer_.review(*plan);
}

// Each thread takes whole batches through their plans. False, with nothing run, if they do not fit.
bool TextCall::run_side_by_side(const TextBatch* first, const TextBatch* last, Window& window,
                                runtime::Stopwatch* stopwatch) const {
  runtime::Engine& engine = placer_.engine();
  runtime::ThreadPool& pool = *engine.pool();
  std::vector<std::shared_ptr<runtime::Plan>> plans;
  runtime::Plan* largest = nullptr;
  for (const TextBatch* batch = first; batch != last; ++batch) {
    const bool is_same =
        batch != first && model_->shapes_of(*batch) == model_->shapes_of(batch[-1]);
    plans.push_back(is_same ? plans.back() : engine.plan(model_->shapes_of(*batch), {pool.size()}));
    runtime::Plan& plan = *plans.back();
    if (is_same) continue;
    if (plan.program().rest || !engine.fits(plan)) return false;
    engine.prepare(plan);
    if (largest == nullptr || plan.needs().workspace > largest->needs().workspace) largest = &plan;
  }
  char* arena = engine.arena_for(*largest);
  std::vector<runtime::Stopwatch> stopwatches(pool.size());
  pool.run(last - first, [&](int64_t index, int thread) {
    Window::BatchFeed feed(window, first[index]);
    noise::begin_batch(first[index].texts[0] - texts_.data(), 1);
    plans[index]->run(arena + largest->arena_offset(thread), feed, 1,
                      stopwatch != nullptr ? &stopwatches[thread] : nullptr);
  });
  for (size_t i = 0; stopwatch != nullptr && i < stopwatches.size(); ++i)
    stopwatch->add_share(stopwatches[i], pool.size());
  return true;
}

// Batches go in rounds, since only so many plans should be held at once. A round is shared among
// the threads if each gets enough of it to finish at about the same time.
void TextCall::run_window(const std::vector<TextBatch>& batches, Window& window,
                          runtime::Stopwatch* stopwatch) const {
  constexpr int64_t kBatchesForEachThread = 4;
  const int64_t least = may_tile_ ? kBatchesForEachThread * placer_.engine().pool()->size() : 1;
  const int64_t most_plans = std::max<int64_t>(least, 16);
  const TextBatch* end = batches.data() + batches.size();
  for (const TextBatch *first = batches.data(), *last = first; first != end; first = last) {
    for (int64_t plans = 0; last != end && (plans < most_plans || end - last < least); ++last)
      plans += last == first || model_->shapes_of(*last) != model_->shapes_of(last[-1]) ? 1 : 0;
    if (may_tile_ && last - first >= least && run_side_by_side(first, last, window, stopwatch))
      continue;
    for (; first != last; ++first) run_alone(*first, window, stopwatch);
  }
}

void TextCall::run(channel::Link& link, runtime::Stopwatch* stopwatch) const {
  const auto rows = static_cast<int64_t>(texts_.size());
  for (int64_t done = 0; done < rows; done += window_) {
    const int64_t count = std::min(window_, rows - done);
    const text::Encoding* first = texts_.data() + done;
    Window window(*this, done, count);
    for_text_of(longest_, [&] {
      run_window(batches_of(first, first + count, batching_), window, stopwatch);
    });
    window.send(link);
  }
}

}  // namespace ferry::worker
