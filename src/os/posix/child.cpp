#include "os/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>

#include "os/command.h"
#include "os/posix/posix.h"
#include "os/system.h"

#ifdef __APPLE__
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#elif !defined(__GLIBC__)
extern char** environ;
#endif

namespace ferry::os {
namespace {

struct SpawnSettings {
  SpawnSettings() {
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    ::posix_spawnattr_setsigdefault(&attributes, &signals);
    short flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP;
#ifdef __APPLE__
    flags |= POSIX_SPAWN_CLOEXEC_DEFAULT;
#endif
    ::posix_spawnattr_setflags(&attributes, flags);
  }
  SpawnSettings(const SpawnSettings&) = delete;
  SpawnSettings& operator=(const SpawnSettings&) = delete;
  ~SpawnSettings() {
    ::posix_spawn_file_actions_destroy(&actions);
    ::posix_spawnattr_destroy(&attributes);
  }

  posix_spawn_file_actions_t actions{};
  posix_spawnattr_t attributes{};
};

std::vector<std::string> own_variables() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

std::vector<char*> as_c_strings(const std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1, nullptr);
  for (size_t i = 0; i < texts.size(); ++i) pointers[i] = const_cast<char*>(texts[i].c_str());
  return pointers;
}

std::string signal_name(int signal) {
  constexpr std::pair<int, const char*> kNames[] = {
      {SIGSEGV, "SIGSEGV"}, {SIGABRT, "SIGABRT"}, {SIGKILL, "SIGKILL"}, {SIGBUS, "SIGBUS"},
      {SIGILL, "SIGILL"},   {SIGFPE, "SIGFPE"},   {SIGTERM, "SIGTERM"}, {SIGINT, "SIGINT"},
      {SIGHUP, "SIGHUP"},   {SIGQUIT, "SIGQUIT"}, {SIGXCPU, "SIGXCPU"}, {SIGTRAP, "SIGTRAP"},
      {SIGSYS, "SIGSYS"}};
  for (const auto& [number, name] : kNames) {
    if (number == signal) return name;
  }
  return cat({"signal ", signal});
}

}  // namespace

int own_pid() { return ::getpid(); }

Child::Child(const std::vector<std::string>& command,
             const std::vector<const Descriptor*>& descriptors)
    : parent_(own_pid()) {
  SpawnSettings settings;
  // Copies above every target number, so that placing one cannot overwrite another.
  std::vector<Descriptor> copies;
  const int count = static_cast<int>(descriptors.size());
  for (int i = 0; i < count; ++i) {
    copies.emplace_back(::fcntl(descriptors[i]->get(), F_DUPFD_CLOEXEC, count + 1));
    if (!copies.back()) fail_system(ErrorKind::io, "Starting the worker");
    ::posix_spawn_file_actions_adddup2(&settings.actions, copies.back().get(), i + 1);
  }
  ::posix_spawn_file_actions_addopen(&settings.actions, 0, "/dev/null", O_RDONLY, 0);

  const Command started(command, own_variables());
  const std::vector<char*> arguments = as_c_strings(started.arguments);
  const std::vector<char*> variables = as_c_strings(started.variables);
  errno = ::posix_spawn(&pid_, arguments[0], &settings.actions, &settings.attributes,
                        arguments.data(), variables.data());
  if (errno != 0) fail_system(ErrorKind::crash, "Starting the worker");
}

bool Child::is_ours() const { return own_pid() == parent_; }

std::optional<Ending> Child::ending(double seconds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  while (!ending_) {
    int status = 0;
    const pid_t result = ::waitpid(pid_, &status, WNOHANG | WUNTRACED | WCONTINUED);
    if (result == pid_ && (WIFSTOPPED(status) || WIFCONTINUED(status))) {
      stopped_ = WIFSTOPPED(status);
    } else if (result == pid_) {
      ending_ = WIFSIGNALED(status) ? Ending{signal_name(WTERMSIG(status))}
                                    : Ending{"", WEXITSTATUS(status)};
    } else if (result < 0 && errno == ECHILD) {
      ending_ = Ending{};
    } else if (std::chrono::steady_clock::now() >= deadline) {
      break;
    } else {
      nap(200);
    }
  }
  return ending_;
}

void Child::kill() noexcept {
  // Only an unreaped child is signalled, so the id cannot have passed to another process.
  if (!is_ours() || ending()) return;
  ::kill(pid_, SIGKILL);
  if (ending(0.2)) return;
  // A child with much memory, or stuck in a driver, is slow to die. If there is no thread to wait
  // for it, it stays a zombie until R ends, which is better than blocking R.
  run_in_background([pid = pid_] { ::waitpid(pid, nullptr, 0); });
  ending_ = Ending{"SIGKILL"};
}

}  // namespace ferry::os
