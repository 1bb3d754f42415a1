#include "data/builder.h"

#include <deque>
#include <limits>

#include "core/error.h"

namespace ferry::data {
namespace {

constexpr const char* kList = "+l";
constexpr const char* kStruct = "+s";
constexpr int64_t kNullable = 2;

// What an exported struct points to. Each child has its own, since a consumer may take one away.
template <class Struct, class Contents>
struct Exported {
  Contents contents;
  std::deque<Owned<Struct>> children;
  std::vector<Struct*> pointers;

  Struct& add_child() { return *pointers.emplace_back(&children.emplace_back()); }

  static void hand_over(std::unique_ptr<Exported> self, Struct& target) {
    target.n_children = static_cast<int64_t>(self->pointers.size());
    target.children = self->pointers.data();
    target.private_data = self.release();
    target.release = [](Struct* released) {
      delete static_cast<Exported*>(released->private_data);
      released->release = nullptr;
    };
  }
};

}  // namespace

Builder::Builder(std::string name, std::string format)
    : name_(std::move(name)), format_(std::move(format)) {
  if (format_ == kBytes || format_ == kText || format_ == kList) offsets_.push_back(0);
  // Arrow wants an address even for no values.
  values_.reserve(8);
}

Builder Builder::list_of(std::string name, std::string item_format) {
  Builder list(std::move(name), kList);
  list.children_.emplace_back("item", std::move(item_format));
  return list;
}

Builder Builder::lists_of(std::string name, std::string item_format, std::vector<char> numbers,
                          int64_t rows, int64_t width) {
  Builder list = list_of(std::move(name), std::move(item_format));
  if (!numbers.empty()) list.items().values_ = std::move(numbers);
  for (int64_t row = 0; row < rows; ++row) {
    list.items().length_ += width;
    list.end_list();
  }
  return list;
}

void Builder::end_element(bool is_valid) {
  if (!is_valid || nulls_ > 0) validity_.resize(length_ / 8 + 1, 0xFF);
  if (!is_valid) {
    validity_[length_ / 8] &= ~(1U << (length_ % 8));
    ++nulls_;
  }
  ++length_;
}

void Builder::push_offset(int64_t end) {
  if (end > std::numeric_limits<int32_t>::max())
    fail(ErrorKind::format, {"Column ", quote(name_), " has more than 2 GB in one batch."});
  offsets_.push_back(static_cast<int32_t>(end));
}

void Builder::add_numbers(std::string_view packed) {
  values_.insert(values_.end(), packed.begin(), packed.end());
  length_ += static_cast<int64_t>(packed.size() / number_size());
  if (nulls_ > 0) validity_.resize(length_ / 8 + 1, 0xFF);
}

void Builder::add_bytes(std::string_view bytes) {
  values_.insert(values_.end(), bytes.begin(), bytes.end());
  push_offset(static_cast<int64_t>(values_.size()));
  end_element(true);
}

void Builder::add_null() {
  if (offsets_.empty()) {
    values_.resize(values_.size() + number_size());
  } else {
    push_offset(offsets_.back());
  }
  end_element(false);
}

void Builder::end_list() {
  push_offset(items().length());
  end_element(true);
}

void Builder::export_schema(ArrowSchema& schema) const {
  using Holder = Exported<ArrowSchema, std::pair<std::string, std::string>>;
  auto holder = std::make_unique<Holder>();
  holder->contents = {name_, format_};
  for (const Builder& child : children_) child.export_schema(holder->add_child());
  schema.name = holder->contents.first.c_str();
  schema.format = holder->contents.second.c_str();
  schema.flags = kNullable;
  Holder::hand_over(std::move(holder), schema);
}

void Builder::export_array(ArrowArray& array) && {
  struct Buffers {
    std::vector<uint8_t> validity;
    std::vector<int32_t> offsets;
    std::vector<char> values;
    std::vector<const void*> addresses;
  };
  using Holder = Exported<ArrowArray, Buffers>;
  auto holder = std::make_unique<Holder>();
  for (Builder& child : children_) std::move(child).export_array(holder->add_child());
  Buffers& own = holder->contents;
  own = {std::move(validity_), std::move(offsets_), std::move(values_), {}};
  own.addresses.push_back(nulls_ > 0 ? own.validity.data() : nullptr);
  if (!own.offsets.empty()) own.addresses.push_back(own.offsets.data());
  if (format_[0] != '+') own.addresses.push_back(own.values.data());
  array.length = length_;
  array.null_count = nulls_;
  array.n_buffers = static_cast<int64_t>(own.addresses.size());
  array.buffers = own.addresses.data();
  Holder::hand_over(std::move(holder), array);
}

std::shared_ptr<Batch> Builder::finish(std::vector<Builder> columns, int64_t rows) {
  Builder root("", kStruct);
  root.children_ = std::move(columns);
  root.length_ = rows;
  auto batch = std::make_shared<Batch>();
  root.export_schema(batch->schema);
  std::move(root).export_array(batch->array);
  return batch;
}

}  // namespace ferry::data
