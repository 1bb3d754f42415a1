// The rows that a command of training is about: from the stream, from texts, or from a store.
#pragma once

#include "channel/link.h"
#include "training/row_store.h"
#include "training/trainer.h"
#include "worker/text_batches.h"

namespace ferry::worker {

// How texts become a model's inputs.
struct TextInput {
  std::shared_ptr<TextModel> model;
  int32_t pad_id;
  int64_t max_length;
  bool pads;  // whether texts of several lengths may run together
};

class TrainingRows {
 public:
  // `examples` has the stored type and one example's shape for each input, and then the target.
  TrainingRows(channel::Link& link, training::Trainer& trainer, training::Machine& machine,
               std::vector<TensorType> examples, std::optional<TextInput> text, int64_t batch);

  // For the next command whose rows are `from` texts.
  void hold_texts(std::vector<text::Encoding> texts) { texts_ = std::move(texts); }

  // Gives each batch as the trainer takes it, past the frozen front. Texts that have no front to
  // go through come in a group for each length.
  void for_each_batch(const Json& command,
                      const std::function<void(const std::vector<training::Rows>&)>& visit);

  // Whether all rows have the same shapes past the front, and mean the same in any command.
  bool can_store() const;

  // Adds the command's rows to the store that it names, and gives the size of that.
  int64_t store(const Json& command);

 private:
  training::Rows from_stream(int64_t count);
  training::Rows from_store(const training::RowStore& store, int64_t count);
  Tensor targets_from_stream(int64_t count);
  std::vector<training::Rows> from_texts(int64_t first, int64_t count);
  std::vector<training::Rows> through_front(const text::Encoding* first, const Tensor& targets);
  training::Rows inputs_for(TextBatch batch) const;
  void check_texts(int64_t count) const;

  channel::Link& link_;
  training::Trainer& trainer_;
  training::Machine& machine_;
  std::vector<TensorType> examples_;
  std::optional<TextInput> text_;
  int64_t batch_;
  training::Rows arrived_;   // room for a batch from the stream
  Tensor spare_;             // for reordering any of its tensors
  training::Rows gathered_;  // room for a batch from a store
  std::vector<text::Encoding> texts_;
  std::map<int64_t, training::RowStore> stores_;
};

}  // namespace ferry::worker
