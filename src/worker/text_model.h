// How a model takes texts' tokens, and what it gives for them.
#pragma once

#include "text/post_processor.h"
#include "worker/placer.h"

namespace ferry::worker {

// Texts that run together.
struct TextBatch {
  std::vector<const text::Encoding*> texts;
  int64_t length;  // to which each is padded
};

class TextModel {
 public:
  // `settings` has the `roles` of the inputs, and any `fixed_length`. Gives an input error if the
  // model mixes its rows, or if its outputs depend on a text's length in some odd way.
  TextModel(const Json& settings, ShapeReader& shapes, Placer& placer, const Model& model);

  bool was_made_for(const Json& settings) const { return key_ == key_of(settings); }

  // For short texts.
  const runtime::RowModel& rows() const { return rows_; }

  // Whether an output has a position for each token, on the axis after that of examples.
  bool is_by_token(size_t output) const { return is_by_token_[output]; }
  bool has_token_outputs() const;

  // What one text gives, among texts of up to `length` tokens.
  TensorType output_for(size_t output, int64_t length) const;

  int64_t fixed_length() const { return fixed_length_; }  // 0 if any will do

  // Rows that are not proved independent run alone.
  int64_t most_rows() const;

  Workload workload_at(int64_t length, int64_t gpu_batch) const;
  std::vector<Shape> shapes_of(const TextBatch& batch) const;

  // Rows past the batch's texts repeat its first.
  Tensor input_for(size_t input, const TextBatch& batch, int32_t pad_id) const;

  // Whether padding leaves an answer as it was. Having a mask does not prove that, so the first
  // call tries it on the `sample`.
  bool allows_padding(Placer& placer, const text::Encoding& sample, int32_t pad_id);

 private:
  static std::string key_of(const Json& settings);
  runtime::RowModel study(int64_t length, ShapeReader& shapes, Placer& placer,
                          const Model& model) const;

  std::string key_;
  std::vector<std::string> roles_;  // "ids", "mask" or "types"
  int64_t fixed_length_;
  runtime::RowModel rows_;
  std::vector<bool> is_by_token_;
  std::optional<bool> allows_padding_;
};

}  // namespace ferry::worker
