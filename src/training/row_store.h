// Rows that are kept from epoch to epoch: in memory while there is room, and then in a file.
#pragma once

#include "training/machine.h"
#include "training/rows.h"

namespace ferry::training {

class RowStore {
 public:
  // The file at `path` is made only if it is needed. Up to `most_bytes` stay in memory.
  RowStore(Machine& machine, std::string path, int64_t most_bytes)
      : machine_(machine), path_(std::move(path)), most_bytes_(most_bytes) {}

  int64_t size() const { return size_; }

  // All rows must have the same types. The machine keeps `headroom` to spare.
  void append(const Rows& rows, int64_t headroom);

  // Fills `rows` with those of these numbers. Gives a crash error for one that is not there.
  void gather(const int64_t* numbers, const Rows& rows) const;

 private:
  void make_room(int64_t headroom);
  char* address_of(int64_t row) const;

  Machine& machine_;
  std::string path_;
  int64_t most_bytes_;
  int64_t size_ = 0;
  int64_t row_bytes_ = 0;  // a row has each tensor's share in turn
  int64_t block_rows_ = 1;
  std::vector<os::Pages> blocks_;
  int64_t rows_in_memory_ = 0;  // that the blocks have room for
  os::Descriptor file_;
};

}  // namespace ferry::training
