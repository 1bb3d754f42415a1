// TFRecord files of tf.Example messages.
#pragma once

#include <map>

#include "data/builder.h"

namespace ferry::data {

// Whether the bytes open with a length and its checksum.
bool is_tfrecord(std::string_view head);

// Takes a file in chunks of any size, and gives each feature as a column of lists.
class TfRecordParser {
 public:
  // The first batch that has rows decides the columns: all the features that its records have.
  std::shared_ptr<Batch> parse(std::string_view chunk, bool is_last);

 private:
  std::vector<std::string_view> take_records(std::string_view& bytes) const;
  void add_example(std::string_view example, std::vector<Builder>& columns, int64_t row) const;

  struct Feature {
    size_t column;
    uint64_t kind;
  };

  std::map<std::string, Feature, std::less<>> features_;
  std::string unparsed_;
  int64_t records_ = 0;
};

}  // namespace ferry::data
