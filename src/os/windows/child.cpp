#include "os/child.h"

#include <algorithm>
#include <cmath>
#include <cwchar>
#include <memory>

#include "os/command.h"
#include "os/windows/win32.h"

namespace ferry::os {
namespace {

constexpr const char* kStarting = "Starting the worker";

// As the C runtime reads it back: backslashes are doubled only before a quote.
std::string quoted_argument(const std::string& argument) {
  std::string text = "\"";
  size_t backslashes = 0;
  for (const char character : argument) {
    if (character == '"') text.append(backslashes + 1, '\\');
    backslashes = character == '\\' ? backslashes + 1 : 0;
    text += character;
  }
  return text.append(backslashes, '\\') + '"';
}

std::wstring command_line(std::vector<std::string> command) {
  std::replace(command[0].begin(), command[0].end(), '/', '\\');
  for (std::string& argument : command) argument = quoted_argument(argument);
  return widen(join(command, " "));
}

std::vector<std::string> own_variables() {
  const std::unique_ptr<wchar_t, decltype(&::FreeEnvironmentStringsW)> block(
      ::GetEnvironmentStringsW(), ::FreeEnvironmentStringsW);
  if (!block) fail_system(ErrorKind::crash, kStarting);
  std::vector<std::string> entries;
  for (const wchar_t* entry = block.get(); *entry != 0; entry += std::wcslen(entry) + 1)
    entries.push_back(narrow(entry));
  return entries;
}

// Each is ended by a zero, and so is the whole.
std::wstring environment_block(const std::vector<std::string>& variables) {
  std::wstring block;
  for (const std::string& entry : variables) block.append(widen(entry)).push_back(L'\0');
  return block + L'\0';
}

// Windows closes a process's handles however it ends, and closing this job ends all that is in it.
Descriptor create_job() {
  // A process sees only its innermost job, so that repeats the limits on memory of this one's.
  const JOBOBJECT_EXTENDED_LIMIT_INFORMATION outer = own_job_limits();
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.ProcessMemoryLimit = outer.ProcessMemoryLimit;
  limits.JobMemoryLimit = outer.JobMemoryLimit;
  limits.BasicLimitInformation.LimitFlags =
      JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION |
      (outer.BasicLimitInformation.LimitFlags &
       (JOB_OBJECT_LIMIT_PROCESS_MEMORY | JOB_OBJECT_LIMIT_JOB_MEMORY));
  Descriptor job = owning(::CreateJobObjectW(nullptr, nullptr));
  if (!job || !::SetInformationJobObject(handle_of(job), JobObjectExtendedLimitInformation, &limits,
                                         sizeof limits))
    fail_system(ErrorKind::crash, kStarting);
  return job;
}

// Puts a child in a job from its first moment, and gives it no handles but those listed.
class StartAttributes {
 public:
  StartAttributes(HANDLE job, std::vector<HANDLE> handles)
      : job_(job), handles_(std::move(handles)) {
    SIZE_T bytes = 0;
    ::InitializeProcThreadAttributeList(nullptr, 2, 0, &bytes);
    storage_.resize(bytes);
    if (!::InitializeProcThreadAttributeList(list(), 2, 0, &bytes) ||
        !set(PROC_THREAD_ATTRIBUTE_JOB_LIST, &job_, 1) ||
        !set(PROC_THREAD_ATTRIBUTE_HANDLE_LIST, handles_.data(), handles_.size()))
      fail_system(ErrorKind::crash, kStarting);
  }
  StartAttributes(const StartAttributes&) = delete;
  StartAttributes& operator=(const StartAttributes&) = delete;
  ~StartAttributes() { ::DeleteProcThreadAttributeList(list()); }

  LPPROC_THREAD_ATTRIBUTE_LIST list() {
    return reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(storage_.data());
  }

 private:
  bool set(DWORD_PTR attribute, HANDLE* values, size_t count) {
    return ::UpdateProcThreadAttribute(list(), 0, attribute, values, count * sizeof(HANDLE),
                                       nullptr, nullptr);
  }

  // The list points to these two.
  HANDLE job_;
  std::vector<HANDLE> handles_;
  std::vector<char> storage_;
};

}  // namespace

int own_pid() { return static_cast<int>(::GetCurrentProcessId()); }

Child::Child(const std::vector<std::string>& command,
             const std::vector<const Descriptor*>& descriptors)
    : parent_(own_pid()), job_(create_job()) {
  SECURITY_ATTRIBUTES inheritable{sizeof(SECURITY_ATTRIBUTES), nullptr, TRUE};
  const Descriptor nothing =
      owning(::CreateFileW(L"NUL", GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE,
                           &inheritable, OPEN_EXISTING, 0, nullptr));
  if (!nothing) fail_system(ErrorKind::io, kStarting);
  std::vector<HANDLE> handles{handle_of(nothing)};
  std::vector<Descriptor> copies;
  std::vector<std::string> words{cat({kHandlesVariable, "="})};
  for (const Descriptor* descriptor : descriptors) {
    copies.push_back(duplicate(handle_of(*descriptor), true));
    if (!copies.back()) fail_system(ErrorKind::io, kStarting);
    handles.push_back(handle_of(copies.back()));
    words[0] += cat({copies.back().get(), ","});
  }
  words.insert(words.end(), command.begin(), command.end());
  const Command whole(words, own_variables());

  StartAttributes attributes(handle_of(job_), handles);
  STARTUPINFOEXW start{};
  start.StartupInfo.cb = sizeof start;
  start.StartupInfo.dwFlags = STARTF_USESTDHANDLES | STARTF_FORCEOFFFEEDBACK;
  start.StartupInfo.hStdInput = handles[0];
  start.StartupInfo.hStdOutput = handles[handles.size() > 1 ? 1 : 0];
  start.StartupInfo.hStdError = handles[handles.size() > 2 ? 2 : 0];
  start.lpAttributeList = attributes.list();
  std::wstring line = command_line(whole.arguments);
  std::wstring environment = environment_block(whole.variables);
  PROCESS_INFORMATION started{};
  if (!::CreateProcessW(
          nullptr, line.data(), nullptr, nullptr, TRUE,
          CREATE_NO_WINDOW | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT,
          environment.data(), nullptr, &start.StartupInfo, &started))
    fail_system(ErrorKind::crash, kStarting);
  ::CloseHandle(started.hThread);
  process_ = owning(started.hProcess);
  pid_ = static_cast<int>(started.dwProcessId);
}

// Windows has no fork.
bool Child::is_ours() const { return own_pid() == parent_; }

std::optional<Ending> Child::ending(double seconds) {
  const auto milliseconds = static_cast<DWORD>(std::ceil(seconds * 1000));
  DWORD code = 0;
  if (!ending_ && ::WaitForSingleObject(handle_of(process_), milliseconds) == WAIT_OBJECT_0)
    ending_ = ::GetExitCodeProcess(handle_of(process_), &code) ? Ending{"", code} : Ending{};
  return ending_;
}

void Child::kill() noexcept {
  // The status that Task Manager gives.
  constexpr UINT kKilled = 1;
  if (ending()) return;
  ::TerminateJobObject(handle_of(job_), kKilled);
  if (!ending(0.2)) ending_ = Ending{"", kKilled};
}

}  // namespace ferry::os
