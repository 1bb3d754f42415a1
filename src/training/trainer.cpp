#include "training/trainer.h"

#include <algorithm>
#include <cmath>

#include "core/noise.h"
#include "passes/simplify.h"
#include "training/gpu_check.h"

namespace ferry::training {
namespace {

// In a checkpoint, these come before a weight's name: first for the optimiser's state, in its
// order.
constexpr const char* kStatePrefixes[] = {"weight/", "mean/", "square/"};
constexpr const char* kBestPrefix = "best/";

// The loss and the scores come before the gradients.
constexpr size_t kFirstGradient = 2;

DType at_least_single(DType type) { return type == DType::f64 ? type : DType::f32; }

Tensor copy_of(const Tensor& source, DType type) {
  Tensor copy(type, source.shape());
  copy.assign(source);
  return copy;
}

const Tensor& entry_like(const Checkpoint& checkpoint, const std::string& key, const Tensor& like) {
  const auto found = checkpoint.tensors.find(key);
  if (found == checkpoint.tensors.end() || found->second.shape() != like.shape())
    fail(ErrorKind::format, {"The checkpoint lacks ", quote(key), "."},
         "Delete it to start again.");
  return found->second;
}

[[noreturn]] void diverge(std::string_view what, int64_t step) {
  fail(ErrorKind::training, {what, " not finite at step ", step, "."},
       "Lower `learn_rate`, and check that the data are finite and on a moderate scale.");
}

}  // namespace

Trainer::Trainer(Course course, Method method, Ints seed, bool keeps_best, Machine& machine)
    : course_(std::move(course)),
      moments_(method.moments()),
      seed_(std::move(seed)),
      machine_(machine),
      must_check_front_(machine.gpu() != nullptr),
      must_check_step_(must_check_front_) {
  std::vector<Tensor> weights;
  for (const std::string& name : course_.trained) {
    const Tensor& weight = weights.emplace_back(course_.graph.weights.at(name));
    weight_bytes_ += weight.count() * size_of(machine.real_type());
    // From now on only the optimiser has their elements.
    course_.graph.weights[name] = Tensor::placeholder(weight.type());
    course_.back.graph.weights[name] =
        Tensor::placeholder({at_least_single(weight.dtype()), weight.shape()});
  }
  // With a GPU, the host has them only on their way to a checkpoint.
  machine.hold(weight_bytes_ * (1 + moments_ + (keeps_best ? 1 : 0)),
               "Holding the weights and the optimiser's state");
  if (machine.gpu() != nullptr) {
    machine.hold_on_gpu(weight_bytes_ * (2 + moments_),
                        "Holding the weights, their gradients and the optimiser's state");
    optimizer_ = make_gpu_optimizer(weights, method, machine);
  } else {
    optimizer_ = make_host_optimizer(weights, method, machine);
  }
  if (course_.front)
    front_.emplace(machine, course_.front->rows, "Running the frozen layers", course_.front->graph);
  training_.emplace(
      machine, course_.back.rows, "Training on one example at a time",
      [this](const std::vector<Shape>& shapes) {
        std::vector<std::string> varying = course_.trained;
        varying.insert(varying.end(), course_.held.begin(), course_.held.end());
        return passes::differentiate(course_.back.graph, shapes, varying);
      },
      Residents{course_.back.graph.inputs.size(), kFirstGradient, optimizer_->places()});
}

int64_t Trainer::peak() const { return std::max(training_->peak(), front_ ? front_->peak() : 0); }

const Tensor& Trainer::statistic(const std::string& name) {
  Tensor& kept = statistics_[name];
  if (!kept.has_data()) kept = copy_of(course_.back.graph.weights.at(name), machine_.real_type());
  return kept;
}

void Trainer::make_room_for_sums() {
  if (has_room_for_sums_) return;
  constexpr std::string_view kSubject = "Adding up a batch's gradients";
  machine_.gpu() != nullptr ? machine_.hold_on_gpu(weight_bytes_, kSubject)
                            : machine_.hold(weight_bytes_, kSubject);
  has_room_for_sums_ = true;
}

int64_t Trainer::part_for(const std::vector<Shape>& shapes, int64_t count) {
  const int64_t part = training_->part_for(shapes, count, has_room_for_sums_ ? 0 : weight_bytes_);
  if (part < count) make_room_for_sums();
  return part;
}

Trainer::Outlook Trainer::plan(const std::vector<Shape>& examples, int64_t batch) {
  std::vector<const runtime::Plan*> plans;
  if (front_) plans.push_back(front_->at(examples, front_->part_for(examples, 1)).plan.get());
  std::vector<Shape> shapes = front_ ? course_.back.rows.examples : examples;
  for (Shape& shape : course_.loss.input_examples()) shapes.push_back(std::move(shape));
  const int64_t part = part_for(shapes, batch);
  const Plans::Entry& entry = training_->at(shapes, part);
  plans.push_back(entry.plan.get());
  const passes::Differentiated& source = entry.source;
  for (const std::string& name : source.statistics) statistic(name);
  for (const std::string& name : course_.held) statistic(name);
  int64_t parameters = 0;
  for (size_t i = 0; i < course_.trained.size(); ++i)
    parameters += source.is_reached[i] ? optimizer_->weights()[i].count() : 0;
  if (parameters == 0) {
    fail(ErrorKind::input, {"The loss does not change with the weights that are to train."},
         "Choose other `layers`.");
  }
  const bool is_whole = training_->height_for(part) == batch;
  return {part, !is_whole && !source.statistics.empty(), parameters, source.rewrites, plans};
}

Rows Trainer::run_front(const Rows& inputs) {
  const int64_t count = count_of(inputs);
  std::vector<Shape> shapes;
  for (TensorType& type : examples_of(inputs)) shapes.push_back(std::move(type.shape));
  const runtime::RowModel& model = course_.front->rows;
  const int64_t most =
      machine_.gpu() != nullptr ? model.preferred_gpu_batch : model.preferred_batch;
  const int64_t part = front_->part_for(shapes, ceil_div(count, ceil_div(count, most)));
  const auto fed = [&](int64_t first, int64_t some) {
    Rows rows = some_rows(inputs, first, some);
    for (Tensor& input : rows) input = padded_to(input, front_->height_for(some));
    return rows;
  };
  if (std::exchange(must_check_front_, false)) {
    check_on_cpu(machine_, *front_, shapes, part,
                 [&](const Plans::Entry& /*entry*/, int64_t some) { return fed(0, some); });
  }
  Rows results;
  for (int64_t first = 0; first < count; first += part) {
    const int64_t some = std::min(part, count - first);
    const Rows outputs = machine_.run(*front_->at(shapes, some).plan, fed(first, some));
    if (results.empty()) results = make_rows(examples_of(outputs), count);
    for (size_t i = 0; i < outputs.size(); ++i)
      some_rows(results[i], first, some).assign(some_rows(outputs[i], 0, some));
  }
  return results;
}

std::vector<Shape> Trainer::shapes_for(const Rows& rows) const {
  std::vector<Shape> shapes;
  for (auto input = rows.begin(); input + 1 != rows.end(); ++input)
    shapes.emplace_back(input->shape().begin() + 1, input->shape().end());
  for (Shape& shape : course_.loss.input_examples()) shapes.push_back(std::move(shape));
  return shapes;
}

std::vector<Tensor> Trainer::inputs_for(const Plans::Entry& entry, const Rows& rows, int64_t batch,
                                        bool takes_weights) {
  const int64_t height = entry.shapes[0][0];
  if (loss_inputs_.empty() || count_of(loss_inputs_) != height) {
    const std::vector<Shape> shapes = course_.loss.input_examples();
    const DType real = machine_.real_type();
    loss_inputs_ = make_rows({{real, shapes[0]}, {real, shapes[1]}}, height);
  }
  course_.loss.fill_inputs(rows.back(), batch, loss_inputs_[0], loss_inputs_[1]);
  std::vector<Tensor> inputs;
  inputs.reserve(entry.source.input_shapes.size());
  for (size_t i = 0; i + 1 < rows.size(); ++i) inputs.push_back(padded_to(rows[i], height));
  inputs.insert(inputs.end(), loss_inputs_.begin(), loss_inputs_.end());
  if (takes_weights) {
    inputs.insert(inputs.end(), optimizer_->weights().begin(), optimizer_->weights().end());
    for (const std::string& name : course_.held) inputs.push_back(statistic(name));
    for (const std::string& name : entry.source.statistics) inputs.push_back(statistic(name));
  }
  return inputs;
}

std::vector<Tensor> Trainer::run(const Plans::Entry& entry, const Rows& rows, int64_t batch,
                                 bool takes_weights, Totals& totals) {
  std::vector<Tensor> outputs =
      machine_.run(*entry.plan, inputs_for(entry, rows, batch, takes_weights), entry.residents);
  if (outputs[1].count() != loss_inputs_[0].count())
    fail(ErrorKind::input, {"The model's output changes its shape from batch to batch."});
  totals.rows += count_of(rows);
  totals.loss += outputs[0].to_reals()[0] * static_cast<double>(batch);
  totals.metric += course_.loss.measure(outputs[1], loss_inputs_[0], count_of(rows));
  return outputs;
}

Gradients Trainer::run_part(const std::vector<Shape>& shapes, const Rows& rows, int64_t batch,
                            Totals& totals) {
  const Plans::Entry& entry = training_->at(shapes, count_of(rows));
  const std::vector<Tensor> outputs = run(entry, rows, batch, true, totals);
  if (!std::isfinite(totals.loss)) diverge("The loss was", steps_ + 1);
  const std::vector<std::string>& renewed = entry.source.statistics;
  for (size_t i = 0; i < renewed.size(); ++i)
    statistic(renewed[i]).assign(outputs[outputs.size() - renewed.size() + i]);
  Gradients gradients(course_.trained.size());
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (entry.source.is_reached[i]) gradients[i] = outputs[kFirstGradient + i];
  }
  return gradients;
}

bool Trainer::takes_one_row(const std::vector<Shape>& shapes) {
  try {
    if (!statistics_.empty()) training_->at(shapes, 1);
    return true;
  } catch (const Error& error) {
    if (error.kind != ErrorKind::input) throw;
    return false;
  }
}

void Trainer::step(const std::vector<Rows>& groups, double rate, Totals& totals) {
  int64_t batch = 0;
  for (const Rows& group : groups) batch += count_of(group);
  if (batch == 1 && !takes_one_row(shapes_for(groups[0]))) {
    ++steps_;
    return evaluate(groups[0], totals);
  }
  evaluating_.reset();
  if (groups.size() > 1) make_room_for_sums();
  Ints seed = seed_;
  seed.push_back(steps_);
  const noise::Seeding seeding(seed);
  int64_t done = 0;
  for (const Rows& group : groups) {
    const std::vector<Shape> shapes = shapes_for(group);
    const int64_t count = count_of(group);
    const int64_t part = part_for(shapes, count);
    if (std::exchange(must_check_step_, false)) {
      check_on_cpu(machine_, *training_, shapes, part,
                   [&](const Plans::Entry& entry, int64_t some) {
                     return inputs_for(entry, some_rows(group, 0, some), batch, true);
                   });
    }
    for (int64_t first = 0, some = 0; first < count; first += some) {
      // A batch norm could make nothing of one row that was left over.
      some = std::min(part > 2 && count - first == part + 1 ? part - 1 : part, count - first);
      noise::begin_batch(done, training_->height_for(some));
      const Gradients gradients = run_part(shapes, some_rows(group, first, some), batch, totals);
      if ((done += some) < batch) {
        optimizer_->accumulate(gradients);
      } else if (!optimizer_->step(gradients, steps_ + 1, rate)) {
        diverge("A weight or its gradient was", steps_ + 1);
      }
    }
  }
  ++steps_;
}

NamedTensors Trainer::present() const {
  NamedTensors tensors = statistics_;
  const std::vector<Tensor> weights = optimizer_->state(0);
  for (size_t i = 0; i < weights.size(); ++i) tensors[course_.trained[i]] = weights[i];
  return tensors;
}

void Trainer::evaluate(const Rows& rows, Totals& totals) {
  if (!evaluating_) {
    Graph graph = course_.back.graph;
    for (const auto& [name, weight] : present()) graph.weights[name] = weight;
    evaluating_.emplace(machine_, course_.back.rows, "Evaluating one example at a time",
                        passes::simplify(std::move(graph)));
  }
  const std::vector<Shape> shapes = shapes_for(rows);
  const int64_t count = count_of(rows);
  const int64_t part = evaluating_->part_for(shapes, count);
  for (int64_t first = 0; first < count; first += part) {
    const int64_t some = std::min(part, count - first);
    run(evaluating_->at(shapes, some), some_rows(rows, first, some), count, false, totals);
  }
  if (!std::isfinite(totals.loss)) diverge("The validation loss was", steps_);
}

void Trainer::keep_best() {
  for (const auto& [name, weight] : present()) {
    Tensor& kept = best_[name];
    if (!kept.has_data()) kept = Tensor(weight.dtype(), weight.shape());
    kept.assign(weight);
  }
}

Checkpoint Trainer::checkpoint() const {
  Checkpoint checkpoint;
  checkpoint.seed = seed_;
  checkpoint.step = steps_;
  for (int kind = 0; kind <= moments_; ++kind) {
    const std::vector<Tensor> state = optimizer_->state(kind);
    for (size_t i = 0; i < course_.trained.size(); ++i)
      checkpoint.tensors[kStatePrefixes[kind] + course_.trained[i]] = state[i];
  }
  for (const auto& [name, value] : statistics_)
    checkpoint.tensors[kStatePrefixes[0] + name] = value;
  for (const auto& [name, value] : best_) checkpoint.tensors[kBestPrefix + name] = value;
  return checkpoint;
}

void Trainer::restore(const Checkpoint& checkpoint) {
  evaluating_.reset();
  for (int kind = 0; kind <= moments_; ++kind) {
    std::vector<Tensor> state = optimizer_->weights();
    for (size_t i = 0; i < state.size(); ++i)
      state[i] = entry_like(checkpoint, kStatePrefixes[kind] + course_.trained[i], state[i]);
    optimizer_->restore(kind, state);
  }
  for (const auto& [name, value] : statistics_)
    value.assign(entry_like(checkpoint, kStatePrefixes[0] + name, value));
  best_.clear();
  if (checkpoint.tensors.count(kBestPrefix + course_.trained[0]) > 0) {
    for (const auto& [name, value] : present())
      best_[name] = copy_of(entry_like(checkpoint, kBestPrefix + name, value), value.dtype());
  }
  seed_ = checkpoint.seed;
  steps_ = checkpoint.step;
}

Graph Trainer::result(bool is_best, bool keeps_types) const {
  Graph graph = course_.graph;
  for (const auto& [name, value] : is_best && !best_.empty() ? best_ : present()) {
    Tensor& weight = graph.weights.at(name);
    weight = value.converted(keeps_types ? weight.dtype() : at_least_single(weight.dtype()));
  }
  return graph;
}

}  // namespace ferry::training
