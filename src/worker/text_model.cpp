#include "worker/text_model.h"

#include <algorithm>

#include "worker/log.h"

namespace ferry::worker {
namespace {

// Two lengths show which axes follow the tokens. Neither is a batch size that the proof uses.
constexpr int64_t kShortText = 5;
constexpr int64_t kLongerText = 7;

}  // namespace

std::string TextModel::key_of(const Json& settings) {
  return settings["roles"].dump() + settings["fixed_length"].dump();
}

TextModel::TextModel(const Json& settings, ShapeReader& shapes, Placer& placer, const Model& model)
    : key_(key_of(settings)),
      roles_(settings.at("roles").strings()),
      fixed_length_(settings["fixed_length"].integer_or(0)),
      rows_(study(fixed_length_ > 0 ? fixed_length_ : kLongerText, shapes, placer, model)) {
  const int64_t length = rows_.examples.at(0).at(0);
  const runtime::RowModel other =
      fixed_length_ > 0 ? rows_ : study(kShortText, shapes, placer, model);
  if (!other.proof.holds()) rows_.proof = other.proof;
  for (size_t i = 0; i < rows_.outputs.size(); ++i) {
    const Shape& shape = rows_.outputs[i].shape;
    const bool follows = fixed_length_ > 0 ? shape.size() > 1 : shape != other.outputs[i].shape;
    is_by_token_.push_back(follows && !shape.empty() && shape[0] == length);
    if (output_for(i, other.examples[0][0]).shape == other.outputs[i].shape) continue;
    fail(ErrorKind::input,
         {"Output ", i + 1, " has neither one answer for each text, nor one for each token."},
         "Use `ferry_tokenize()`, and give the ids to `ferry_run()`.");
  }
}

runtime::RowModel TextModel::study(int64_t length, ShapeReader& shapes, Placer& placer,
                                   const Model& model) const {
  const Workload workload =
      shapes.rows_in(Json::object({{"examples", std::vector<Shape>(roles_.size(), {length})}}));
  if (workload.rows->is_staged) shapes.try_out(placer.place(workload), model);
  const passes::Proof& proof = workload.rows->proof;
  if (proof.verdict == passes::Proof::Verdict::mixed)
    fail(ErrorKind::input, {proof.reason}, runtime::kRunRemedy);
  return *workload.rows;
}

bool TextModel::has_token_outputs() const {
  return std::find(is_by_token_.begin(), is_by_token_.end(), true) != is_by_token_.end();
}

TensorType TextModel::output_for(size_t output, int64_t length) const {
  TensorType type = rows_.outputs[output];
  if (is_by_token_[output]) type.shape[0] = length;
  return type;
}

int64_t TextModel::most_rows() const {
  if (!rows_.proof.holds()) return 1;
  return rows_.fixed_batch > 0 ? rows_.fixed_batch
                               : std::max(rows_.preferred_batch, rows_.preferred_gpu_batch);
}

Workload TextModel::workload_at(int64_t length, int64_t gpu_batch) const {
  const auto rows = std::make_shared<runtime::RowModel>(rows_);
  rows->examples.assign(roles_.size(), {fixed_length_ > 0 ? fixed_length_ : length});
  rows->preferred_gpu_batch = std::min(gpu_batch, most_rows());
  return Workload::of_rows(rows);
}

std::vector<Shape> TextModel::shapes_of(const TextBatch& batch) const {
  const int64_t rows = std::max(static_cast<int64_t>(batch.texts.size()), rows_.least_batch);
  return std::vector<Shape>(roles_.size(), {rows, batch.length});
}

Tensor TextModel::input_for(size_t input, const TextBatch& batch, int32_t pad_id) const {
  Tensor tensor(DType::i64, shapes_of(batch)[input]);
  const std::string& role = roles_[input];
  std::fill_n(tensor.data<int64_t>(), tensor.count(), role == "ids" ? pad_id : 0);
  for (size_t row = 0; row < static_cast<size_t>(tensor.shape()[0]); ++row) {
    const text::Encoding& text = *batch.texts[row < batch.texts.size() ? row : 0];
    int64_t* first = tensor.data<int64_t>() + row * batch.length;
    if (role == "ids") std::copy(text.ids.begin(), text.ids.end(), first);
    if (role == "types") std::copy(text.types.begin(), text.types.end(), first);
    if (role == "mask") std::fill_n(first, text.ids.size(), 1);
  }
  return tensor;
}

bool TextModel::allows_padding(Placer& placer, const text::Encoding& sample, int32_t pad_id) {
  if (allows_padding_) return *allows_padding_;
  text::Encoding start = sample;
  start.ids.resize(kShortText, sample.ids.back());
  start.types.resize(kShortText);
  const auto outputs_at = [&](int64_t length) {
    std::vector<Tensor> inputs(roles_.size());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = input_for(i, {{&start}, length}, pad_id);
    return placer.engine().run(inputs);
  };
  const std::vector<Tensor> plain = outputs_at(kShortText);
  const std::vector<Tensor> padded = outputs_at(kLongerText);
  bool agrees = true;
  for (size_t i = 0; i < plain.size(); ++i) {
    const Shape compared{
        std::min(element_count(output_for(i, kShortText).shape), padded[i].count())};
    const auto front = [&](const Tensor& x) { return Tensor::view(x.dtype(), compared, x.data()); };
    agrees = agrees && compared[0] <= plain[i].count() &&
             relative_error(front(padded[i]), front(plain[i])) <= placer.tolerance() / 10;
  }
  if (!agrees) log_line({"Padding changes the model's answer, so texts run at their own length."});
  return *(allows_padding_ = agrees);
}

}  // namespace ferry::worker
