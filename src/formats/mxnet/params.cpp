#include "formats/mxnet/params.h"

#include "core/graph_check.h"
#include "core/limits.h"
#include "formats/byte_reader.h"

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

Tensor read_array(ByteReader& reader, const Bytes& file) {
  const auto magic = reader.read<uint32_t>();
  const bool legacy = magic < kArrayV1 || magic > kArrayV3;
  if (magic == kArrayV2 || magic == kArrayV3) {
    const auto storage = reader.read<uint32_t>();
    if (storage > 2)
      fail(ErrorKind::format, {"The file is damaged: an array has an unknown storage type."});
    if (storage > 0) fail(ErrorKind::unsupported, {"It uses what ferry lacks: sparse arrays."});
  }
  const int32_t rank = legacy ? static_cast<int32_t>(magic) : reader.read<int32_t>();
  if (rank == (magic == kArrayV3 ? -1 : 0)) return {DType::f32, {0}};
  if (rank < 0 || rank > limits::kRank)
    fail(ErrorKind::format, {"The file is damaged: an array has ", rank, " axes."});
  Shape shape(rank);
  for (int64_t& size : shape) size = legacy ? reader.read<uint32_t>() : reader.read<int64_t>();

  reader.take(8);  // the device that held it, which changes nothing in the data
  const auto code = reader.read<uint32_t>();
  if (code >= std::size(kArrayTypes))
    fail(ErrorKind::format, {"The file is damaged: an array has an unknown element type."});
  const DType dtype = kArrayTypes[code];
  return Tensor::view(dtype, shape, reader.take(element_count(shape) * size_of(dtype)).data(),
                      file.owner);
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
