#include "runtime/row_trial.h"

#include <algorithm>
#include <numeric>

#include "ops/movement.h"
#include "runtime/comparison.h"
#include "runtime/quantization_noise.h"

namespace ferry::runtime {
namespace {

int64_t count_of(const Rows& rows) { return rows[0].shape()[0]; }

Ints numbers_from(int64_t first, int64_t last) {
  Ints numbers(last - first);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

// The rows are numbered through `first`, and on through `second`.
Rows pick(const Rows& first, const Ints& numbers, const Rows& second = {}) {
  Rows picked;
  for (size_t i = 0; i < first.size(); ++i) {
    Shape shape = first[i].shape();
    const int64_t own = std::exchange(shape[0], static_cast<int64_t>(numbers.size()));
    const int64_t width = size_between(shape, 1, shape.size());
    const Tensor& target = picked.emplace_back(first[i].dtype(), shape);
    for (int64_t row = 0; row < shape[0]; ++row) {
      const bool is_own = numbers[row] < own;
      ops::copy_run(is_own ? first[i] : second[i], (numbers[row] - (is_own ? 0 : own)) * width,
                    target, row * width, width);
    }
  }
  return picked;
}

// Padding repeats the first row, which is sure to be valid input.
std::vector<Tensor> as_fed(const RowModel& model, const Rows& inputs, int64_t batch) {
  Ints padded = numbers_from(0, count_of(inputs));
  padded.resize(batch, 0);
  Rows fed = batch > count_of(inputs) ? pick(inputs, padded) : inputs;
  const std::vector<Shape> shapes = model.input_shapes(batch);
  for (size_t i = 0; i < fed.size(); ++i) {
    if (model.shared[i]) fed[i] = pick({inputs[i]}, {0})[0].reshaped(shapes[i]);
  }
  return fed;
}

Rows run_halves(Engine& engine, const RowModel& model, const Rows& inputs, Stopwatch* stopwatch) {
  const int64_t count = count_of(inputs);
  const int64_t half =
      count > model.least_batch ? round_up(count / 2, model.least_batch) : count / 2;
  const Rows front = run_together(engine, model, pick(inputs, numbers_from(0, half)), stopwatch);
  const Rows back = run_together(engine, model, pick(inputs, numbers_from(half, count)), stopwatch);
  return pick(front, numbers_from(0, count), back);
}

// Each row alone, all of them backwards, and batches of two and three in yet another order.
std::vector<Ints> arrangements_of(const Ints& sample) {
  std::vector<Ints> batches;
  batches.reserve(sample.size() + 3);
  for (const int64_t row : sample) batches.push_back({row});
  const size_t count = sample.size();
  if (count > 1) batches.emplace_back(sample.rbegin(), sample.rend());
  if (count > 2) batches.push_back({sample[2], sample[0]});
  if (count > 3) batches.push_back({sample[1], sample[count - 1], sample[2]});
  return batches;
}

// The floats of the second are spread from [0, 1) to [-8, 8), so that they cross more thresholds.
// Where that could make a dynamic scale coarser, floats are the inputs' own, backwards.
Rows strangers_for(const RowModel& model, const Rows& inputs, const Rows& made_up,
                   bool keeps_range) {
  Rows strangers;
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::vector<double> values = made_up[i].to_reals();
    for (size_t j = values.size() / 2; j < values.size() && is_float(inputs[i].dtype()); ++j)
      values[j] = 16 * values[j] - 8;
    if (keeps_range && is_float(inputs[i].dtype())) {
      values = pick({inputs[i]}, {0, count_of(inputs) - 1})[0].to_reals();
      std::reverse(values.begin(), values.end());
    }
    strangers.push_back(model.shared[i]
                            ? pick({inputs[i]}, {0, 0})[0]
                            : Tensor::of_reals(inputs[i].dtype(), made_up[i].shape(), values));
  }
  return strangers;
}

}  // namespace

bool fits_together(Engine& engine, const RowModel& model, int64_t count) {
  int64_t elements = 0;
  for (const Shape& example : model.examples) elements += element_count(example);
  for (const TensorType& output : model.outputs) elements += element_count(output.shape);
  // Each element is held twice, for the stream and for the run, and takes up to eight bytes.
  const int64_t copies = 2 * 8 * elements * count;
  const std::shared_ptr<Plan> plan = plan_rows(engine, model, count);
  constexpr int64_t kNegligible = 1 << 20;
  return engine.fits(*plan) &&
         (copies < kNegligible || engine.memory_for(*plan) + copies <= engine.allowance());
}

Rows run_together(Engine& engine, const RowModel& model, const Rows& inputs, Stopwatch* stopwatch) {
  const int64_t count = count_of(inputs);
  const int64_t batch = std::max(count, model.least_batch);
  if (model.is_declared && count > model.fixed_batch)
    return run_halves(engine, model, inputs, stopwatch);
  Rows outputs;
  try {
    outputs = engine.run(*plan_rows(engine, model, batch), as_fed(model, inputs, batch), stopwatch);
  } catch (const Error& error) {
    const bool may_be_too_many = error.kind == ErrorKind::input || error.kind == ErrorKind::memory;
    if (count <= model.least_batch || !may_be_too_many || error.on_gpu) throw;
    return run_halves(engine, model, inputs, stopwatch);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    check_row_shape(model, i, outputs[i].shape(), batch);
    outputs[i] = model.by_rows(i, outputs[i]);
  }
  return batch > count ? pick(outputs, numbers_from(0, count)) : outputs;
}

bool try_halves(Engine& engine, const RowModel& model, const Rows& inputs, const Rows& outputs,
                double tolerance) {
  return count_of(inputs) < 2 ||
         largest_error(run_halves(engine, model, inputs, nullptr), outputs) <=
             allowing_for_noise(engine.graph(), tolerance);
}

std::optional<int64_t> try_rows(Engine& engine, const RowModel& model, const Rows& inputs,
                                const Rows& outputs, const Rows& made_up, double tolerance) {
  constexpr int64_t kMostTried = 5;
  tolerance = allowing_for_noise(engine.graph(), tolerance);
  const int64_t count = count_of(inputs);
  const int64_t tried = std::min(count, kMostTried);
  Ints sample;
  for (int64_t i = 0; i < tried; ++i)
    sample.push_back(i * (count - 1) / std::max<int64_t>(tried - 1, 1));

  // The whole sample sets the scale, since one row's answer may be near zero.
  const Rows expected = pick(outputs, sample);
  const auto agree = [&](const Ints& rows, const Rows& answers) {
    Ints merged = sample;
    for (size_t i = 0; i < rows.size(); ++i)
      std::replace(merged.begin(), merged.end(), rows[i], count + static_cast<int64_t>(i));
    return largest_error(pick(outputs, merged, answers), expected) <= tolerance;
  };
  for (const Ints& rows : arrangements_of(sample)) {
    if (!agree(rows, run_together(engine, model, pick(inputs, rows)))) return std::nullopt;
  }
  // Made-up rows are run too, since one row, or rows that are all alike, cannot show mixing.
  const Rows company = strangers_for(model, inputs, made_up, quantizes(engine.graph()));
  for (const Ints& pair : {Ints{0, count}, {count, 0}, {0, count + 1}, {count + 1, 0}}) {
    try {
      const Rows answers = run_together(engine, model, pick(inputs, pair, company));
      if (!agree({0}, pick(answers, {pair[0] == 0 ? 0 : 1}))) return std::nullopt;
    } catch (const Error& error) {
      // Made-up examples need not be valid input.
      if (error.kind != ErrorKind::input) throw;
    }
  }
  return tried;
}

}  // namespace ferry::runtime
