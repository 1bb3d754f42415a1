#include "os/descriptor.h"

#include "os/blocks.h"
#include "os/environment.h"
#include "os/windows/win32.h"

namespace ferry::os {
namespace {

// Makes a read or a write at `offset`, and gives its result as move_in_blocks() takes it.
template <class Call, class Data>
int64_t move_at(Call call, const Descriptor& file, int64_t offset, Data* data, size_t bytes) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  DWORD moved = 0;
  if (!call(handle_of(file), data, static_cast<DWORD>(bytes), &moved, &place)) return -1;
  if (moved > 0) return moved;
  ::SetLastError(ERROR_HANDLE_EOF);
  return -1;
}

}  // namespace

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::CloseHandle(handle_of(*this));
}

Descriptor Descriptor::inherited(int number) {
  const std::string listed = variable(kHandlesVariable).value_or("");
  const std::vector<std::string_view> handles = split(listed, ',');
  const auto index = static_cast<size_t>(number - 1);
  const auto handle = index < handles.size() ? parse_integer(handles[index]) : std::nullopt;
  return Descriptor(static_cast<int>(handle.value_or(-1)));
}

int64_t Descriptor::size() const {
  LARGE_INTEGER bytes{};
  if (!::GetFileSizeEx(handle_of(*this), &bytes))
    fail_system(ErrorKind::io, "Finding a file's size");
  return bytes.QuadPart;
}

void Descriptor::read_at(int64_t offset, void* target, int64_t bytes) const {
  move_in_blocks(bytes, "Reading", [&](int64_t done, size_t count) {
    return move_at(::ReadFile, *this, offset + done, static_cast<char*>(target) + done, count);
  });
}

void Descriptor::write_at(int64_t offset, std::string_view bytes) const {
  move_in_blocks(static_cast<int64_t>(bytes.size()), "Writing", [&](int64_t done, size_t count) {
    return move_at(::WriteFile, *this, offset + done, bytes.data() + done, count);
  });
}

Descriptor duplicate_error_stream() { return duplicate(::GetStdHandle(STD_ERROR_HANDLE), false); }

void fail_system(ErrorKind kind, std::string_view action) {
  const DWORD code = ::GetLastError();
  const bool lacks_memory = code == ERROR_NOT_ENOUGH_MEMORY || code == ERROR_OUTOFMEMORY ||
                            code == ERROR_COMMITMENT_LIMIT;
  fail(lacks_memory ? ErrorKind::memory : kind, {action, " failed: ", error_text(code), "."},
       code == ERROR_SHARING_VIOLATION ? "Close the program that has the file open." : "");
}

}  // namespace ferry::os
