#include "core/strings.h"

#include <deque>
#include <mutex>
#include <unordered_map>

#include "core/error.h"

namespace ferry {
namespace {

// An id is a slot's number, and above that the count of texts that the slot had before.
class TextPool {
 public:
  int64_t id_of(std::string_view text) {
    if (const auto found = ids_.find(text); found != ids_.end()) return found->second;
    check_room(static_cast<int64_t>(text.size()));
    if (free_.empty()) {
      free_.push_back(static_cast<int64_t>(slots_.size()));
      slots_.emplace_back();
    }
    const int64_t id = free_.back();
    Slot& slot = slots_[id & kSlotMask];
    slot = {std::string(text), id};
    free_.pop_back();
    bytes += cost_of(slot.text);
    unheld_.push_back(id);
    return ids_[slot.text] = id;
  }

  std::string_view text_of(int64_t id) { return slot_of(id).text; }

  void hold(const Ints& ids) {
    for (const int64_t id : ids) ++slot_of(id).holders;
  }

  void let_go(const Ints& ids) {
    for (const int64_t id : ids) {
      if (--slots_[id & kSlotMask].holders == 0) unheld_.push_back(id);
    }
  }

  void drop_unheld() {
    for (const int64_t id : unheld_) {
      Slot& slot = slots_[id & kSlotMask];
      if (slot.id != id || slot.holders > 0) continue;
      ids_.erase(slot.text);
      bytes -= cost_of(slot.text);
      std::string().swap(slot.text);
      slot.id = kNoId;
      free_.push_back((id + kSlotMask + 1) & kIdMask);
    }
    unheld_.clear();
  }

  std::mutex mutex;
  int64_t bytes = 0;

 private:
  static constexpr int64_t kSlotMask = (int64_t{1} << 26) - 1;
  static constexpr int64_t kIdMask = (int64_t{1} << 53) - 1;  // so that a double holds any id
  static constexpr int64_t kNoId = -1;
  static constexpr int64_t kOverhead = 128;
  static_assert(limits::kAllStringBytes / kOverhead < kSlotMask);

  struct Slot {
    std::string text;
    int64_t id = kNoId;
    int64_t holders = 0;
  };

  static int64_t cost_of(std::string_view text) {
    return static_cast<int64_t>(text.size()) + kOverhead;
  }

  void check_room(int64_t size) const {
    if (size > limits::kStringBytes) {
      fail(ErrorKind::input,
           {"A string takes ", size, " bytes, and the limit is ", limits::kStringBytes, "."});
    }
    if (bytes + size + kOverhead > limits::kAllStringBytes) {
      fail(ErrorKind::memory,
           {"The strings would take over ", format_bytes(limits::kAllStringBytes), "."},
           "Predict fewer rows at a time.");
    }
  }

  Slot& slot_of(int64_t id) {
    const auto number = static_cast<size_t>(id & kSlotMask);
    if (id < 0 || number >= slots_.size() || slots_[number].id != id)
      fail(ErrorKind::crash, {"A string has been lost."});
    return slots_[number];
  }

  std::deque<Slot> slots_{{"", 0, 1}};  // a deque never moves them, so the keys below stay valid
  std::unordered_map<std::string_view, int64_t> ids_{{"", 0}};
  Ints free_;    // the next id of each empty slot
  Ints unheld_;  // ids that were new or let go since the last drop
};

// It is never destroyed, since static tensors may outlive any other static.
TextPool& text_pool() {
  static TextPool& pool = *new TextPool;
  return pool;
}

class TextHolder {
 public:
  explicit TextHolder(Ints ids) : ids_(std::move(ids)) {
    const std::lock_guard lock(text_pool().mutex);
    text_pool().hold(ids_);
  }
  TextHolder(const TextHolder&) = delete;
  TextHolder& operator=(const TextHolder&) = delete;
  ~TextHolder() {
    const std::lock_guard lock(text_pool().mutex);
    text_pool().let_go(ids_);
  }

  static Tensor tensor_of(Ints ids, Shape shape) {
    const auto count = static_cast<int64_t>(ids.size());
    const auto holder = std::make_shared<TextHolder>(std::move(ids));
    return Tensor::view(DType::string, {count}, holder->ids_.data(), holder)
        .reshaped(std::move(shape));
  }

 private:
  Ints ids_;
};

}  // namespace

int64_t id_of_text(std::string_view text) {
  const std::lock_guard lock(text_pool().mutex);
  return text_pool().id_of(text);
}

std::string_view text_of_id(int64_t id) {
  const std::lock_guard lock(text_pool().mutex);
  return text_pool().text_of(id);
}

Tensor holding_texts(const Tensor& strings) {
  return TextHolder::tensor_of(strings.to_ints(), strings.shape());
}

void drop_unheld_texts() {
  const std::lock_guard lock(text_pool().mutex);
  text_pool().drop_unheld();
}

int64_t bytes_of_texts() {
  const std::lock_guard lock(text_pool().mutex);
  return text_pool().bytes;
}

Tensor string_tensor(Shape shape, const std::vector<std::string>& texts) {
  Ints ids;
  ids.reserve(texts.size());
  for (const std::string& text : texts) ids.push_back(id_of_text(text));
  return TextHolder::tensor_of(std::move(ids), std::move(shape));
}

std::vector<std::string> texts_of(const Tensor& strings) {
  std::vector<std::string> texts;
  texts.reserve(strings.count());
  for (const int64_t id : strings.to_ints()) texts.emplace_back(text_of_id(id));
  return texts;
}

}  // namespace ferry
