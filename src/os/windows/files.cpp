#include "os/files.h"

#include <algorithm>
#include <memory>

#include "os/windows/win32.h"

namespace ferry::os {
namespace {

// Opens a file or a folder, and leaves others free to use, rename or delete it.
Descriptor open_existing(const std::string& path, DWORD access) {
  return owning(::CreateFileW(system_path(path).c_str(), access,
                              FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                              OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr));
}

PathKind kind_of_open(const Descriptor& file) {
  BY_HANDLE_FILE_INFORMATION facts{};
  if (::GetFileType(handle_of(file)) != FILE_TYPE_DISK ||
      !::GetFileInformationByHandle(handle_of(file), &facts))
    return PathKind::other;
  return (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? PathKind::folder
                                                                  : PathKind::file;
}

// Windows will not replace a file that is open. A virus scanner or an indexer soon lets go.
void move_over(const std::wstring& from, const std::wstring& to) {
  constexpr int kTries = 20;
  constexpr DWORD kPauseMilliseconds = 50;
  for (int i = 0; i < kTries; ++i) {
    if (::MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH))
      return;
    const DWORD code = ::GetLastError();
    if (code != ERROR_ACCESS_DENIED && code != ERROR_SHARING_VIOLATION &&
        code != ERROR_USER_MAPPED_FILE)
      fail_system(ErrorKind::io, "Renaming");
    ::Sleep(kPauseMilliseconds);
  }
  fail(ErrorKind::io, {"Another program has the file open, or you may not replace it."},
       "Close that program, or use another name.");
}

}  // namespace

PathKind kind_of(const std::string& path) {
  if (const Descriptor file = open_existing(path, 0)) return kind_of_open(file);
  const DWORD code = ::GetLastError();
  const bool is_there = code == ERROR_ACCESS_DENIED || code == ERROR_SHARING_VIOLATION;
  return is_there ? PathKind::other : PathKind::missing;
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  WIN32_FIND_DATAW entry{};
  HANDLE first = ::FindFirstFileW(system_path(path + "/*").c_str(), &entry);
  if (first == INVALID_HANDLE_VALUE) return names;
  const std::unique_ptr<void, decltype(&::FindClose)> search(first, ::FindClose);
  do {
    names.push_back(narrow(entry.cFileName));
  } while (::FindNextFileW(search.get(), &entry));
  return names;
}

std::optional<std::string> real_path(const std::string& path) {
  const Descriptor file = open_existing(path, 0);
  if (!file) return std::nullopt;
  const std::wstring final = filled_text([&](wchar_t* buffer, DWORD capacity) {
    return ::GetFinalPathNameByHandleW(handle_of(file), buffer, capacity, FILE_NAME_NORMALIZED);
  });
  // RAM disks and some drives in the cloud cannot answer.
  std::string real = narrow(final.empty() ? system_path(path) : final);
  std::replace(real.begin(), real.end(), '\\', '/');
  if (starts_with(real, "//?/UNC/")) return "//" + real.substr(8);
  return starts_with(real, "//?/") ? real.substr(4) : real;
}

Descriptor open_regular_file(const std::string& path) {
  const std::string name = quote(file_name_of(path));
  const std::string action = "Opening " + name;
  Descriptor file = open_existing(path, GENERIC_READ);
  if (!file) fail_system(ErrorKind::format, action);
  if (kind_of_open(file) != PathKind::file)
    fail(ErrorKind::format, {name, " is not a regular file."});
  return file;
}

std::string read_small_file(const std::string& path) {
  const Descriptor file = open_existing(path, GENERIC_READ);
  std::string text;
  char block[4096];
  DWORD count = 0;
  while (file && ::ReadFile(handle_of(file), block, sizeof block, &count, nullptr) && count > 0)
    text.append(block, count);
  return text;
}

void replace_file(const std::string& path, const std::string& temporary,
                  const std::function<void(const Descriptor&)>& write) {
  const PathKind old = kind_of(path);
  if (old == PathKind::folder || old == PathKind::other) {
    fail(ErrorKind::io, {old == PathKind::folder ? "It is a folder." : "It is not a regular file."},
         "Give the name of a file.");
  }
  const std::wstring target = system_path(path);
  if (old == PathKind::file &&
      (::GetFileAttributesW(target.c_str()) & FILE_ATTRIBUTE_READONLY) != 0)
    fail(ErrorKind::io, {"The file is read-only."}, "Allow writing to it, or use another name.");

  const std::wstring part = system_path(temporary);
  Descriptor file = owning(::CreateFileW(part.c_str(), GENERIC_WRITE, 0, nullptr, CREATE_NEW,
                                         FILE_ATTRIBUTE_NORMAL, nullptr));
  if (!file) fail_system(ErrorKind::io, "Creating a file in its folder");
  try {
    write(file);
    if (!::FlushFileBuffers(handle_of(file))) fail_system(ErrorKind::io, "Syncing");
    // It can be renamed or deleted only once it is closed.
    file = {};
    move_over(part, target);
  } catch (...) {
    file = {};
    ::DeleteFileW(part.c_str());
    throw;
  }
}

}  // namespace ferry::os
