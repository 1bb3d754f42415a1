#include "worker/training_rows.h"

#include <algorithm>

namespace ferry::worker {

using training::Rows;

namespace {

// Each length needs a plan of its own, so few are used. None is more than a quarter too long.
int64_t rounded_length(int64_t length) {
  int64_t step = 4;
  while (8 * step < length) step *= 2;
  return round_up(length, step);
}

}  // namespace

TrainingRows::TrainingRows(channel::Link& link, training::Trainer& trainer,
                           training::Machine& machine, std::vector<TensorType> examples,
                           std::optional<TextInput> text, int64_t batch)
    : link_(link),
      trainer_(trainer),
      machine_(machine),
      examples_(std::move(examples)),
      text_(std::move(text)),
      batch_(batch) {
  int64_t widest = 0;
  for (const TensorType& type : examples_)
    widest = std::max(widest, training::bytes_of_row({type}));
  const std::optional<training::Stage>& front = trainer.course().front;
  const int64_t past_front = training::bytes_of_row(front ? front->rows.outputs : examples_);
  const int64_t row_bytes = training::bytes_of_row(examples_) + widest + past_front;
  machine.hold(std::min(batch, os::kUnlimited / std::max<int64_t>(row_bytes, 1)) * row_bytes,
               "Holding a batch");
  arrived_ = training::make_rows(examples_, batch);
  spare_ = Tensor(DType::u8, {batch, widest});
}

bool TrainingRows::can_store() const {
  const auto is_string = [](const TensorType& type) { return type.dtype == DType::string; };
  return trainer_.course().front ||
         (!text_ && std::none_of(examples_.begin(), examples_.end(), is_string));
}

Rows TrainingRows::from_stream(int64_t count) {
  Rows rows = training::some_rows(arrived_, 0, count);
  for (const Tensor& tensor : rows) link_.read_rows(tensor, count, spare_.data());
  if (!trainer_.course().front) return rows;
  Rows results = trainer_.run_front({rows.begin(), rows.end() - 1});
  results.push_back(rows.back());
  return results;
}

Rows TrainingRows::from_store(const training::RowStore& store, int64_t count) {
  Ints numbers(count);
  link_.read(DType::i64, reinterpret_cast<char*>(numbers.data()), count);
  if (gathered_.empty()) fail(ErrorKind::crash, {"No rows were kept."});
  Rows rows = training::some_rows(gathered_, 0, count);
  store.gather(numbers.data(), rows);
  return rows;
}

Tensor TrainingRows::targets_from_stream(int64_t count) {
  Tensor targets = training::make_rows({examples_.back()}, count)[0];
  for (int64_t first = 0; first < count; first += batch_) {
    const int64_t some = std::min(batch_, count - first);
    link_.read_rows(training::some_rows(targets, first, some), some, spare_.data());
  }
  return targets;
}

Rows TrainingRows::inputs_for(TextBatch batch) const {
  if (text_->pads)
    batch.length =
        std::max(batch.length, std::min(rounded_length(batch.length), text_->max_length));
  Rows inputs;
  for (size_t i = 0; i + 1 < examples_.size(); ++i) {
    const Tensor input = text_->model->input_for(i, batch, text_->pad_id);
    inputs.push_back(training::some_rows(input, 0, static_cast<int64_t>(batch.texts.size()))
                         .converted(examples_[i].dtype));
  }
  return inputs;
}

// The frozen layers take texts of like length together, as they would to predict.
std::vector<Rows> TrainingRows::through_front(const text::Encoding* first, const Tensor& targets) {
  const int64_t tokens = machine_.gpu() != nullptr ? 16384 : 512;
  const int64_t count = targets.shape()[0];
  const TextBatching batching{tokens, count, text_->pads ? tokens / 8 : 0,
                              text_->model->fixed_length()};
  Rows results;
  for (const TextBatch& batch : batches_of(first, first + count, batching)) {
    const Rows outputs = trainer_.run_front(inputs_for(batch));
    if (results.empty()) results = training::make_rows(training::examples_of(outputs), count);
    for (size_t i = 0; i < outputs.size(); ++i) {
      for (size_t row = 0; row < batch.texts.size(); ++row)
        training::copy_row(outputs[i], static_cast<int64_t>(row), results[i],
                           batch.texts[row] - first);
    }
  }
  results.push_back(targets);
  return {results};
}

std::vector<Rows> TrainingRows::from_texts(int64_t first, int64_t count) {
  const Tensor targets = targets_from_stream(count);
  const text::Encoding* texts = texts_.data() + first;
  if (trainer_.course().front) return through_front(texts, targets);
  const TextBatching batching{os::kUnlimited, count, text_->pads ? os::kUnlimited : 0,
                              text_->model->fixed_length()};
  std::vector<Rows> groups;
  for (const TextBatch& batch : batches_of(texts, texts + count, batching)) {
    const auto size = static_cast<int64_t>(batch.texts.size());
    Rows& group = groups.emplace_back(inputs_for(batch));
    group.push_back(training::make_rows({examples_.back()}, size)[0]);
    for (int64_t row = 0; row < size; ++row)
      training::copy_row(targets, batch.texts[row] - texts, group.back(), row);
  }
  return groups;
}

void TrainingRows::check_texts(int64_t count) const {
  if (!text_ || static_cast<int64_t>(texts_.size()) != count)
    fail(ErrorKind::crash, {"The texts did not come before their command."});
  if (std::any_of(texts_.begin(), texts_.end(), [](const auto& text) { return text.ids.empty(); }))
    fail(ErrorKind::input, {"One of the texts has no tokens."}, "Leave empty texts out.");
}

void TrainingRows::for_each_batch(const Json& command,
                                  const std::function<void(const std::vector<Rows>&)>& visit) {
  const std::string& source = command.at("from").string();
  const int64_t count = command.at("rows").integer();
  if (source == "texts") check_texts(count);
  const auto store =
      source == "store" ? stores_.find(command.at("store").integer()) : stores_.end();
  if (source == "store" && store == stores_.end()) fail(ErrorKind::crash, {"No rows were kept."});
  for (int64_t first = 0; first < count; first += batch_) {
    const int64_t some = std::min(batch_, count - first);
    if (source == "texts") {
      visit(from_texts(first, some));
    } else {
      visit({source == "store" ? from_store(store->second, some) : from_stream(some)});
    }
  }
  texts_.clear();
}

int64_t TrainingRows::store(const Json& command) {
  constexpr int64_t kUsualMost = 1'000'000'000;
  if (!can_store()) fail(ErrorKind::crash, {"These rows cannot be kept."});
  const int64_t most = command["most_bytes"].integer_or(std::min(kUsualMost, machine_.spare() / 4));
  training::RowStore& kept =
      stores_
          .try_emplace(command.at("store").integer(), machine_, command.at("path").string(), most)
          .first->second;
  int64_t done = 0;
  const auto keep = [&](const std::vector<Rows>& groups) {
    // Evaluating takes plans of its own, with the weights packed.
    kept.append(groups[0], 2 * trainer_.peak());
    if (gathered_.empty())
      gathered_ = training::make_rows(training::examples_of(groups[0]), batch_);
    progress::set_rows(done += training::count_of(groups[0]));
  };
  if (command.at("from").string() != "texts") {
    for_each_batch(command, keep);
    return kept.size();
  }
  // The more texts are sorted by length at once, the less they are padded.
  const int64_t window = batch_ * ceil_div(1024, batch_);
  const int64_t count = command.at("rows").integer();
  check_texts(count);
  while (done < count) keep(from_texts(done, std::min(window, count - done)));
  texts_.clear();
  return kept.size();
}

}  // namespace ferry::worker
