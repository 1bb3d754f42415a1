#include "formats/mxnet/params.h"

#include <algorithm>

#include "core/byte_reader.h"
#include "core/graph_check.h"
#include "core/limits.h"
#include "os/memory.h"

namespace ferry::formats::mxnet {
namespace {

constexpr uint64_t kListMagic = 0x112;

// An array opens with one of these. Before 0.10.1 it opens with its rank.
constexpr uint32_t kArrayV1 = 0xF993FAC8;
constexpr uint32_t kArrayV2 = 0xF993FAC9;
constexpr uint32_t kArrayV3 = 0xF993FACA;

constexpr DType kArrayTypes[] = {DType::f32, DType::f64, DType::f16,     DType::u8,  DType::i32,
                                 DType::i8,  DType::i64, DType::boolean, DType::i16, DType::u16,
                                 DType::u32, DType::u64, DType::bf16};

enum Storage : uint32_t { kDense, kRowSparse, kCompressedRows };

// Nothing for an array that is empty, and ends here.
std::optional<Shape> read_array_shape(ByteReader& reader, uint32_t magic) {
  const bool legacy = magic < kArrayV1 || magic > kArrayV3;
  const int32_t rank = legacy ? static_cast<int32_t>(magic) : reader.read<int32_t>();
  if (rank == (magic == kArrayV3 ? -1 : 0)) return std::nullopt;
  if (rank < 0 || rank > limits::kRank)
    fail(ErrorKind::format, {"The file is damaged: an array has ", rank, " axes."});
  Shape shape(rank);
  for (int64_t& size : shape) size = legacy ? reader.read<uint32_t>() : reader.read<int64_t>();
  return shape;
}

DType read_array_type(ByteReader& reader) {
  const auto code = reader.read<uint32_t>();
  if (code >= std::size(kArrayTypes))
    fail(ErrorKind::format, {"The file is damaged: an array has an unknown element type."});
  return kArrayTypes[code];
}

// Where each run of stored values goes in the dense array.
Ints sparse_places(const Shape& shape, const std::vector<Ints>& indices) {
  const auto checked = [](int64_t index, int64_t size) {
    if (index < 0 || index >= size)
      fail(ErrorKind::format, {"The file is damaged: a sparse array has an index out of range."});
    return index;
  };
  const int64_t row_length = size_between(shape, 1, shape.size());
  Ints places;
  if (indices.size() == 1) {
    for (const int64_t row : indices[0]) places.push_back(checked(row, shape[0]) * row_length);
    return places;
  }
  for (size_t row = 0; row + 1 < indices[0].size(); ++row) {
    while (static_cast<int64_t>(places.size()) < indices[0][row + 1]) {
      const int64_t column = indices[1][checked(static_cast<int64_t>(places.size()),
                                                static_cast<int64_t>(indices[1].size()))];
      places.push_back(checked(static_cast<int64_t>(row), shape[0]) * row_length +
                       checked(column, row_length));
    }
  }
  return places;
}

Tensor densified(const Tensor& values, const Shape& shape, const std::vector<Ints>& indices) {
  const int64_t size = size_of(values.dtype());
  // Its zeros take no memory until they are copied, by when the model's size has been checked.
  const os::Pages zeros = os::allocate_pages(element_count(shape) * size);
  const Ints places = shape.empty() ? Ints{} : sparse_places(shape, indices);
  const int64_t run =
      indices.size() == 1 && !shape.empty() ? size_between(shape, 1, shape.size()) : 1;
  if (static_cast<int64_t>(places.size()) * run != values.count())
    fail(ErrorKind::format,
         {"The file is damaged: a sparse array's values do not match its indices."});
  for (size_t i = 0; i < places.size(); ++i)
    std::copy_n(values.data() + i * run * size, run * size, zeros.get() + places[i] * size);
  return Tensor::view(values.dtype(), shape, zeros.get(), zeros);
}

Tensor read_array(ByteReader& reader, const Bytes& file) {
  const auto magic = reader.read<uint32_t>();
  const uint32_t storage =
      magic == kArrayV2 || magic == kArrayV3 ? reader.read<uint32_t>() : kDense;
  if (storage > kCompressedRows)
    fail(ErrorKind::format, {"The file is damaged: an array has an unknown storage type."});
  const auto any_shape = [&] { return read_array_shape(reader, magic).value_or(Shape{0}); };
  const Shape stored_shape = storage == kDense ? Shape{} : any_shape();
  const std::optional<Shape> shape = read_array_shape(reader, magic);
  if (!shape) return {DType::f32, {0}};
  reader.take(8);  // the device that held it, which changes nothing in the data
  std::vector<TensorType> parts{
      {read_array_type(reader), storage == kDense ? *shape : stored_shape}};
  // A row-sparse array has one list of indices, and a compressed one two.
  while (parts.size() <= storage) parts.push_back({read_array_type(reader), any_shape()});
  const auto take = [&](const TensorType& type) {
    return Tensor::view(type.dtype, type.shape,
                        reader.take(element_count(type.shape) * size_of(type.dtype)).data(),
                        file.owner);
  };
  Tensor values = take(parts[0]);
  std::vector<Ints> indices;
  for (size_t i = 1; i < parts.size(); ++i) indices.push_back(take(parts[i]).to_ints());
  if (storage == kDense) return values;
  // Weights are floats, and converting the dense array later would touch all of its zeros.
  return densified(is_float(values.dtype()) ? values : values.converted(DType::f32), *shape,
                   indices);
}

}  // namespace

bool looks_like_params(std::string_view start) {
  return start.size() >= sizeof kListMagic && ByteReader(start).read<uint64_t>() == kListMagic;
}

NamedTensors read_params(const Bytes& bytes) {
  if (!looks_like_params(bytes.view)) {
    fail(ErrorKind::format,
         {bytes.view.empty() ? "The file is empty." : "It is not an MXNet parameter file."});
  }
  ByteReader reader(bytes.view);
  reader.take(16);
  const auto count = reader.read<uint64_t>();
  check_count(count, "arrays");
  std::vector<Tensor> arrays;
  while (arrays.size() < count) arrays.push_back(read_array(reader, bytes));

  const auto names = reader.read<uint64_t>();
  if (names != 0 && names != count)
    fail(ErrorKind::format, {"The file is damaged: its arrays and names differ in number."});
  NamedTensors named;
  for (size_t i = 0; i < count; ++i) {
    std::string name =
        names == 0 ? std::to_string(i) : printable(reader.take(reader.read<uint64_t>()));
    if (starts_with(name, "arg:") || starts_with(name, "aux:")) name.erase(0, 4);
    if (!named.emplace(name, arrays[i]).second)
      fail(ErrorKind::format, {"Two arrays are named ", quote(name), "."});
  }
  return named;
}

}  // namespace ferry::formats::mxnet
