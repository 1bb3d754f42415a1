#include "formats/torch7/stream.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/error.h"
#include "core/limits.h"
#include "core/progress.h"

namespace ferry::formats::torch7 {
namespace {

using Kind = Object::Kind;

enum Tag { kNil, kNumber, kString, kTable, kInstance, kBoolean, kOldFunction, kLastFunction = 8 };

[[noreturn]] void refuse_damage(std::string_view what) {
  fail(ErrorKind::format, {"The file is truncated or damaged: ", what, "."});
}

// Reads numbers as bytes or as text. Text has spaces within an array, and a line for each.
class Scanner {
 public:
  // A C long has 4 bytes on Windows and on 32-bit machines.
  Scanner(const Bytes& file, DType long_type)
      : file_(file),
        rest_(file.view),
        is_text_(starts_with(file.view, "3") || starts_with(file.view, "4")),
        long_type_(long_type) {}

  DType long_type() const { return long_type_; }

  Tensor array(DType type, int64_t count) {
    // Bytes stand as they are in either form.
    const bool is_raw = !is_text_ || size_of(type) == 1;
    if (count < 0 || count > static_cast<int64_t>(rest_.size()) / (is_raw ? size_of(type) : 1))
      refuse_damage("an array runs past its end");
    Tensor values =
        is_raw ? Tensor::view(type, {count}, rest_.data(), file_.owner) : Tensor(type, {count});
    if (is_raw) rest_.remove_prefix(values.bytes());
    for (int64_t i = 0; i < count && !is_raw; ++i) {
      const double value = written_number();
      convert_elements(DType::f64, &value, type, values.data() + i * size_of(type), 1);
    }
    if (is_text_ && count > 0) end_line();
    return values;
  }

  int64_t integer() { return array(DType::i32, 1).to_ints()[0]; }
  int64_t long_integer() { return array(long_type_, 1).to_ints()[0]; }
  double real() { return array(DType::f64, 1).to_reals()[0]; }

  std::string_view text() {
    const int64_t length = integer();
    const std::string_view start = rest_;
    return start.substr(0, array(DType::u8, length).count());
  }

 private:
  double written_number() {
    constexpr std::string_view kSpaces = " \t\r\n";
    rest_.remove_prefix(std::min(rest_.find_first_not_of(kSpaces), rest_.size()));
    const std::string_view word = rest_.substr(0, rest_.find_first_of(kSpaces));
    rest_.remove_prefix(word.size());
    progress::beat();
    if (word == "nan" || word == "-nan") return NAN;
    if (word == "inf" || word == "-inf") return word[0] == '-' ? -HUGE_VAL : HUGE_VAL;
    const std::optional<double> value = parse_real(word);
    if (!value) refuse_damage("a number is missing");
    return *value;
  }

  void end_line() {
    if (starts_with(rest_, "\r\n")) rest_.remove_prefix(1);
    if (starts_with(rest_, "\n")) rest_.remove_prefix(1);
  }

  const Bytes& file_;
  std::string_view rest_;
  bool is_text_;
  DType long_type_;
};

// The type in a name such as "torch.CudaHalfStorage", if it ends so.
std::optional<DType> element_type(std::string_view name, std::string_view ending, DType long_type) {
  constexpr std::string_view kPackage = "torch.";
  if (!starts_with(name, kPackage) || !ends_with(name, ending)) return std::nullopt;
  name = name.substr(kPackage.size(), name.size() - kPackage.size() - ending.size());
  // A GPU's arrays are written as the CPU's are.
  constexpr std::string_view kGpu = "Cuda";
  if (name == kGpu) return DType::f32;
  if (starts_with(name, kGpu)) name.remove_prefix(kGpu.size());
  const std::pair<std::string_view, DType> types[] = {
      {"Byte", DType::u8}, {"Char", DType::i8},  {"Short", DType::i16}, {"Int", DType::i32},
      {"Long", long_type}, {"Half", DType::f16}, {"Float", DType::f32}, {"Double", DType::f64}};
  for (const auto& [known, type] : types) {
    if (name == known) return type;
  }
  return std::nullopt;
}

// Graphs nest thousands of values deep, so this keeps its own stack and does not recurse.
class Parser {
 public:
  Parser(const Bytes& file, DType long_type) : in_(file, long_type) {}

  std::deque<Object> read_all() {
    read_value();
    while (!unfinished_.empty()) {
      Object* parent = unfinished_.back().first;
      if (--unfinished_.back().second == 0) unfinished_.pop_back();
      parent->parts.push_back(&read_value());
      progress::beat();
    }
    return std::move(objects_);
  }

 private:
  void expect_parts(Object& object, int64_t count) {
    if (count < 0) refuse_damage("a table has a negative size");
    if (count > 0) unfinished_.emplace_back(&object, count);
  }

  const Object& read_value() {
    if (++values_ > kMostValues)
      fail(ErrorKind::format, {"It is past the limit of ", kMostValues, " values."});
    const int64_t tag = in_.integer();
    if (tag < kNil || tag > kLastFunction) refuse_damage("a value has an unknown type");
    Object** place = nullptr;
    if (tag == kTable || tag == kInstance || tag > kOldFunction) {
      place = &numbered_[in_.integer()];
      if (*place != nullptr) return **place;
    }
    Object& object = objects_.emplace_back();
    if (place != nullptr) *place = &object;
    read_body(object, tag);
    return object;
  }

  void read_body(Object& object, int64_t tag) {
    switch (tag) {
      case kNil: return;
      case kNumber:
      case kBoolean:
        object.kind = tag == kNumber ? Kind::number : Kind::boolean;
        object.number = tag == kNumber ? in_.real() : static_cast<double>(in_.integer());
        return;
      case kString:
        object.kind = Kind::string;
        object.text = in_.text();
        return;
      case kTable: object.kind = Kind::table; return expect_parts(object, 2 * in_.integer());
      case kInstance: return read_instance(object);
      default:
        object.kind = Kind::function;
        in_.text();
        return expect_parts(object, 1);  // its upvalues, which later values may refer to
    }
  }

  void read_instance(Object& object) {
    object.text = in_.text();
    // The oldest files have no version before the class.
    if (starts_with(object.text, "V ")) object.text = in_.text();
    if (const auto type = element_type(object.text, "Storage", in_.long_type())) {
      object.kind = Kind::storage;
      object.array = std::make_unique<Object::Array>();
      object.array->elements = in_.array(*type, in_.long_integer());
    } else if (element_type(object.text, "Tensor", in_.long_type())) {
      read_tensor(object);
    } else if (object.text == "tds.Vec" || object.text == "tds.Hash") {
      // These are stepped over. Checkpoints keep vocabularies in them.
      const int64_t size = std::min<int64_t>(in_.long_integer(), kMostValues);
      expect_parts(object, std::max<int64_t>(size, -1) * (object.text == "tds.Vec" ? 1 : 2));
    } else {
      object.kind = Kind::instance;
      // nn.GPU writes its device before its fields.
      expect_parts(object, object.text == "nn.GPU" ? 2 : 1);
    }
  }

  void read_tensor(Object& object) {
    const int64_t rank = in_.integer();
    if (rank > limits::kRank) refuse_damage(cat({"a tensor has over ", limits::kRank, " axes"}));
    object.kind = Kind::tensor;
    object.array = std::make_unique<Object::Array>();
    object.array->shape = in_.array(in_.long_type(), rank).to_ints();
    object.array->strides = in_.array(in_.long_type(), rank).to_ints();
    object.array->offset = std::max<int64_t>(in_.long_integer(), 0) - 1;
    expect_parts(object, 1);
  }

  Scanner in_;
  std::deque<Object> objects_;
  std::map<int64_t, Object*> numbered_;
  std::vector<std::pair<Object*, int64_t>> unfinished_;  // with the parts that each still lacks
  size_t values_ = 0;
};

const Object& nil() {
  static const Object object;
  return object;
}

}  // namespace

const std::vector<const Object*>& Object::entries() const {
  const Object& table = kind == Kind::instance ? *parts.back() : *this;
  return table.kind == Kind::table ? table.parts : nil().parts;
}

const Object& Object::operator[](std::string_view key) const {
  const std::vector<const Object*>& all = entries();
  for (size_t i = 0; i < all.size(); i += 2) {
    if (all[i]->kind == Kind::string && all[i]->text == key) return *all[i + 1];
  }
  return nil();
}

std::vector<const Object*> Object::items() const {
  const std::vector<const Object*>& all = entries();
  std::vector<const Object*> found(all.size() / 2, nullptr);
  for (size_t i = 0; i < all.size(); i += 2) {
    const double key = all[i]->kind == Kind::number ? all[i]->number : 0;
    if (key >= 1 && key <= static_cast<double>(found.size()) && key == std::floor(key))
      found[static_cast<size_t>(key) - 1] = all[i + 1];
  }
  found.erase(std::find(found.begin(), found.end(), nullptr), found.end());
  return found;
}

std::deque<Object> read_objects(const Bytes& file) {
  try {
    return Parser(file, DType::i64).read_all();
  } catch (const Error& first) {
    // Nothing in a file says how long its longs are.
    try {
      return Parser(file, DType::i32).read_all();
    } catch (const Error&) {
      throw first;
    }
  }
}

// The root is a table or an instance, and has the number 1.
bool looks_like_stream(std::string_view start) {
  using namespace std::string_view_literals;
  if (start.empty()) return false;
  if (start[0] == kTable || start[0] == kInstance) return start.substr(1, 7) == "\0\0\0\1\0\0\0"sv;
  return (start[0] == '3' || start[0] == '4') &&
         (start.substr(1, 3) == "\n1\n" || start.substr(1, 5) == "\r\n1\r\n");
}

}  // namespace ferry::formats::torch7
