#include "worker/plan_check.h"

#include <algorithm>
#include <cstring>

#include "core/noise.h"
#include "core/progress.h"
#include "core/strided.h"
#include "runtime/quantization_noise.h"
#include "worker/log.h"
#include "worker/trust.h"

namespace ferry::worker {
namespace {

// Odd, so that a kernel which mistakes rows for others a power of two away is caught.
constexpr int64_t kSampleRows = 3;

PlanCheck::Shapes size_class_of(PlanCheck::Shapes shapes) {
  for (Shape& shape : shapes) {
    for (int64_t& size : shape) {
      int64_t power = 1;
      while (power < size) power *= 2;
      size = power;
    }
  }
  return shapes;
}

// Fills all the bytes with copies of the first `period`.
void repeat_start(char* start, int64_t period, int64_t bytes) {
  for (int64_t done = period; done > 0 && done < bytes; done *= 2)
    std::memcpy(start + done, start, std::min(done, bytes - done));
}

Ints strides_in_r(const Shape& shape) {
  Ints strides = row_major_strides({shape.rbegin(), shape.rend()});
  std::reverse(strides.begin(), strides.end());
  return strides;
}

// Feeds copies of some rows, by whichever way the plan takes them, and measures what comes back.
class CopiesFeed final : public runtime::Feed, runtime::Conduit {
 public:
  CopiesFeed(const std::vector<Tensor>& inputs, const std::vector<Tensor>& expected, bool rounds)
      : inputs_(inputs), expected_(expected), rounds_(rounds) {}

  void fill_input(size_t index, const Tensor& input, char* /*spare*/) override {
    const Tensor sample = inputs_[index].converted(input.dtype());
    std::memcpy(input.data(), sample.data(), std::min(sample.bytes(), input.bytes()));
    repeat_start(input.data(), sample.bytes(), input.bytes());
  }

  void take_output(size_t index, const Tensor& output, char* /*spare*/) override {
    measure(output, row_major_strides(output.shape()), expected_[index]);
  }

  runtime::Conduit* conduit() override { return this; }

  double error = 0;

 private:
  void read_input(size_t index, const TensorType& type, const Taker& take) override {
    const Tensor sample = inputs_[index].converted(type.dtype);
    if (sample.count() == 0 || sample.rank() == 0) return take(sample.data(), sample.bytes());
    const int64_t size = size_of(type.dtype);
    const Ints strides = row_major_strides(sample.shape());
    Shape shape = sample.shape();
    shape[0] = std::min(shape[0], type.shape[0]);
    const Tensor batch(type.dtype, type.shape);
    StridedCopy(shape, strides, strides_in_r(type.shape), size).run(sample.data(), batch.data());
    const int64_t column_bytes = type.shape[0] * size;
    for (int64_t at = 0; at < batch.bytes(); at += column_bytes)
      repeat_start(batch.data() + at, shape[0] * size, column_bytes);
    take(batch.data(), batch.bytes());
  }

  void write_output(size_t index, const TensorType& type, const Giver& give) override {
    const Tensor output(type.dtype, type.shape);
    if (output.count() > 0) give(output.data(), output.bytes());
    measure(output, strides_in_r(type.shape), expected_[index]);
  }

  // Rows past the end of the batch are taken to be right, so that all errors have one scale.
  void measure(const Tensor& output, const Ints& strides, const Tensor& expected) {
    const int64_t size = size_of(output.dtype());
    const Tensor block(output.dtype(), expected.shape());
    Shape shape = output.shape();
    for (int64_t first = 0; first < output.shape()[0]; first += expected.shape()[0]) {
      shape[0] = std::min(expected.shape()[0], output.shape()[0] - first);
      block.assign(expected);
      gather_strided(output.data() + first * strides[0] * size, strides, block.data(), shape, size);
      error = std::max(error, error_between({block}, {expected}, rounds_));
    }
  }

  const std::vector<Tensor>& inputs_;
  const std::vector<Tensor>& expected_;
  bool rounds_;
};

bool can_be_copied(const runtime::RowModel& rows) {
  return rows.fixed_batch == 0 && !rows.is_staged &&
         std::all_of(rows.output_runs.begin(), rows.output_runs.end(),
                     [](int64_t run) { return run == 1; });
}

}  // namespace

void PlanCheck::note_passed(const Shapes& shapes) {
  passed_.insert(shapes);
  whole_classes_.insert(size_class_of(shapes));
}

std::optional<PlanCheck::Answer> PlanCheck::answer_for(const Shapes& shapes,
                                                       const Sampler& sample) const {
  try {
    std::vector<Tensor> inputs = sample(shapes);
    std::vector<Tensor> outputs = judge_()->run(inputs);
    return Answer{shapes, std::move(inputs), std::move(outputs)};
  } catch (const Error& error) {
    if (error.kind != ErrorKind::input && error.kind != ErrorKind::memory) throw;
    log_line({"The CPU could not run a sample to compare with the GPU's. ", error.message});
    return std::nullopt;
  }
}

// Nothing if the CPU has no answer.
std::optional<double> PlanCheck::error_by_rows(runtime::Plan& plan, const Shapes& shapes,
                                               const runtime::RowModel& rows,
                                               const Sampler& sample) {
  const auto with_rows = [&](int64_t count) {
    Shapes fewer = shapes;
    for (size_t i = 0; i < fewer.size(); ++i) {
      if (!rows.shared[i]) fewer[i][0] = count;
    }
    return fewer;
  };
  const Shapes wanted = with_rows(kSampleRows);
  if (!few_rows_ || few_rows_->shapes != wanted) {
    if (row_classes_.count(size_class_of(shapes)) > 0) return 0;
    few_rows_ = answer_for(wanted, sample);
    // A model that refuses made-up rows has an example of its own, of this size.
    if (!few_rows_) few_rows_ = answer_for(with_rows(rows.least_batch), sample);
    if (!few_rows_) return std::nullopt;
    few_rows_->shapes = wanted;
  }
  CopiesFeed feed(few_rows_->inputs, few_rows_->outputs, rounds_);
  tested_.run(plan, feed);
  return feed.error;
}

std::optional<double> PlanCheck::error_of_whole(runtime::Plan& plan, const Shapes& shapes,
                                                const Sampler& sample) {
  if (whole_classes_.count(size_class_of(shapes)) > 0) return 0;
  const std::optional<Answer> answer = answer_for(shapes, sample);
  if (!answer) return std::nullopt;
  return error_between(tested_.run(plan, answer->inputs), answer->outputs, rounds_);
}

std::optional<double> PlanCheck::failure_of(runtime::Plan& plan, const runtime::RowModel* rows,
                                            const Sampler& sample) {
  Shapes shapes;
  for (const passes::ValueId id : plan.program().inputs)
    shapes.push_back(plan.program().tensor(id).shape());
  if (passed_.count(shapes) > 0) return std::nullopt;
  progress::set_phase("Checking the GPU");
  const noise::Seeding still;
  const double tolerance = runtime::allowing_for_noise(tested_.graph(), trusted_error(rounds_));
  const bool by_rows = rows != nullptr && can_be_copied(*rows) && !plan.program().rest;
  std::optional<double> error = by_rows ? error_by_rows(plan, shapes, *rows, sample) : std::nullopt;
  // Rows that are not proved independent may have changed each other's answers.
  const bool is_whole = !by_rows || (error > tolerance && !rows->proof.holds());
  if (is_whole) error = error_of_whole(plan, shapes, sample);
  if (error > tolerance) return error;
  constexpr size_t kMostKept = 4096;
  if (passed_.size() == kMostKept) passed_.clear();
  passed_.insert(shapes);
  (is_whole ? whole_classes_ : row_classes_).insert(size_class_of(shapes));
  progress::set_phase("Predicting");
  return std::nullopt;
}

}  // namespace ferry::worker
