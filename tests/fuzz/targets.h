// What the fuzzers run. Bad bytes must give an Error and nothing worse. The unit tests replay
// findings/ through the same functions.
#pragma once

#include <string_view>

namespace ferry::fuzz {

void ferry_file(std::string_view bytes);
void onnx(std::string_view bytes);
void mxnet_params(std::string_view bytes);
void mxnet_symbol(std::string_view bytes);
void channel(std::string_view bytes);
void tfrecord(std::string_view bytes);
void huggingface(std::string_view bytes);
void tokenizer(std::string_view bytes);
void hdf5(std::string_view bytes);
void zip(std::string_view bytes);
void keras_file(std::string_view bytes);
void keras_config(std::string_view bytes);
void torch7(std::string_view bytes);
void checkpoint(std::string_view bytes);
void pattern(std::string_view bytes);
void csv_fields(std::string_view bytes);
void arrow_schema(std::string_view bytes);

}  // namespace ferry::fuzz
