#include "core/strings.h"

#include <deque>
#include <mutex>
#include <unordered_map>

#include "core/error.h"

namespace ferry {
namespace {

struct TextPool {
  std::mutex mutex;
  std::deque<std::string> texts{""};  // a deque never moves them, so the keys below stay valid
  std::unordered_map<std::string_view, int64_t> ids{{"", 0}};
};

TextPool& text_pool() {
  static TextPool pool;
  return pool;
}

}  // namespace

int64_t id_of_text(std::string_view text) {
  TextPool& pool = text_pool();
  const std::lock_guard lock(pool.mutex);
  if (const auto found = pool.ids.find(text); found != pool.ids.end()) return found->second;
  const auto id = static_cast<int64_t>(pool.texts.size());
  return pool.ids[pool.texts.emplace_back(text)] = id;
}

std::string_view text_of_id(int64_t id) {
  TextPool& pool = text_pool();
  const std::lock_guard lock(pool.mutex);
  if (static_cast<uint64_t>(id) >= pool.texts.size())
    fail(ErrorKind::crash, {"A string has been lost."});
  return pool.texts[id];
}

Tensor string_tensor(Shape shape, const std::vector<std::string>& texts) {
  Ints ids;
  ids.reserve(texts.size());
  for (const std::string& text : texts) ids.push_back(id_of_text(text));
  return Tensor::of_ints(ids).reshaped(std::move(shape)).converted(DType::string);
}

std::vector<std::string> texts_of(const Tensor& strings) {
  std::vector<std::string> texts;
  texts.reserve(strings.count());
  for (const int64_t id : strings.to_ints()) texts.emplace_back(text_of_id(id));
  return texts;
}

}  // namespace ferry
