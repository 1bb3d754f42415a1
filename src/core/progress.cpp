#include "core/progress.h"

namespace ferry::progress {
namespace {

Record private_record;
Record* current_record = &private_record;
thread_local bool is_publisher = false;
thread_local char own_layer[sizeof(Record::layer)];

template <size_t Size>
void set_text(char (&field)[Size], std::string_view text) {
  field[text.copy(field, Size - 1)] = '\0';
  beat();
}

}  // namespace

void publish_to(Record* record) {
  current_record = record;
  is_publisher = true;
}

void beat() {
  // Not an atomic increment, which is slow: a lost beat is harmless, since only change matters.
  std::atomic<uint64_t>& beats = current_record->beats;
  beats.store(beats.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

void set_phase(std::string_view phase) {
  set_text(current_record->phase, phase);
  set_layer("");
}

void set_layer(std::string_view layer) {
  set_text(is_publisher ? current_record->layer : own_layer, layer);
}

void claim_layer() {
  if (own_layer[0] != '\0') set_text(current_record->layer, own_layer);
}

void set_gpu(std::string_view gpu) { set_text(current_record->gpu, gpu); }

void set_rows(int64_t rows) { current_record->rows.store(rows, std::memory_order_relaxed); }

void set_loss(double loss) { current_record->loss.store(loss, std::memory_order_relaxed); }

}  // namespace ferry::progress
