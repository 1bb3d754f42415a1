// The values in a file that torch.save() wrote, in its binary or its ASCII form.
#pragma once

#include <deque>

#include "core/tensor.h"

namespace ferry::formats::torch7 {

// docs/torch7.md lists this.
constexpr size_t kMostValues = 10'000'000;

// A Lua value. Values refer to each other freely, and in cycles.
struct Object {
  enum class Kind { nil, number, boolean, string, table, function, instance, storage, tensor };

  Kind kind = Kind::nil;
  double number = 0;      // also a boolean's value
  std::string_view text;  // a string, or the name of a class

  // A table's keys and values in turn. The last of an instance's is the table of its fields, and a
  // tensor's one is its storage.
  std::vector<const Object*> parts;

  // A storage's elements, or where a tensor's lie in its storage. Few values have these.
  struct Array {
    Tensor elements;
    Shape shape;
    Ints strides;
    int64_t offset = 0;
  };
  std::unique_ptr<Array> array;

  bool is_nil() const { return kind == Kind::nil; }

  // A table's entry, or an instance's field. Nil if there is none.
  const Object& operator[](std::string_view key) const;

  // The keys and values, in turn, of a table or of an instance's fields.
  const std::vector<const Object*>& entries() const;

  // The entries at 1, 2, 3 and so on, up to the first gap.
  std::vector<const Object*> items() const;
};

// The first is the file's root. They point into `file`. A function's code is skipped, never run.
std::deque<Object> read_objects(const Bytes& file);

bool looks_like_stream(std::string_view start);

}  // namespace ferry::formats::torch7
