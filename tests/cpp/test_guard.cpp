// The guard's promises, kept by real processes on whichever system this is.
#include <chrono>
#include <thread>

#include "os/environment.h"
#include "processes.h"
#include "roles_support.h"
#include "support.h"
#include "worker_support.h"

using namespace ferry;
using namespace ferry::test;

namespace {

template <class Body>
double seconds_for(Body body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

bool goes_soon(int pid) {
  for (int i = 0; i < 500 && is_alive(pid); ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return !is_alive(pid);
}

// Windows's statuses are those of ntstatus.h.
bool is_fault(const os::Ending& ending, const char* signal, int64_t windows_status) {
  return is_windows() ? ending.status == windows_status : ending.signal == signal;
}

Json command_with_megabytes(size_t count) {
  return Json::object({{"command", "layers"}, {"padding", std::string(count << 20, 'x')}});
}

}  // namespace

TEST_CASE("guard: a worker's crash is reported, and the next worker answers") {
  SquaringWorker worker;
  REQUIRE(worker.answers());
  crash(worker.supervisor.pid());
  REQUIRE(goes_soon(worker.supervisor.pid()));
  worker.supervisor.send(SquaringWorker::plan_command());
  CHECK(!worker.supervisor.await(60));
  CHECK(is_fault(worker.supervisor.failure().value().ending, "SIGSEGV", 0xC0000005));
  CHECK(worker.supervisor.failure()->died_idle);
  CHECK(SquaringWorker().answers());
}

TEST_CASE("guard: a death wakes a parent that is waiting") {
  SquaringWorker worker;
  const int pid = worker.supervisor.pid();
  freeze(pid);
  worker.supervisor.send(SquaringWorker::plan_command());
  std::thread killer([pid] {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    destroy(pid);
  });
  CHECK(seconds_for([&] { worker.supervisor.await(60); }) < 10);
  killer.join();
  CHECK(is_fault(worker.supervisor.failure().value().ending, "SIGKILL", 1));
}

TEST_CASE("guard: a hung worker cannot block its parent, however large the command") {
  SquaringWorker worker;
  const Json command = command_with_megabytes(3);
  freeze(worker.supervisor.pid());
  worker.supervisor.send(command);
  CHECK(seconds_for([&] { CHECK(!worker.supervisor.await(0.5)); }) < 5);
  CHECK(!worker.supervisor.failure());
  worker.supervisor.kill();
  CHECK(goes_soon(worker.supervisor.pid()));
  CHECK(SquaringWorker().answers());
}

TEST_CASE("guard: a command larger than any socket's buffer arrives whole") {
  SquaringWorker worker;
  CHECK(worker.ask(command_with_megabytes(3))["error"].is_null());
  CHECK(worker.answers());
}

TEST_CASE("guard: a parent that is killed leaves nothing, even if its children hang") {
  const bool are_hung = GENERATE(false, true);
  Player parent({"parent"});
  const std::vector<int> children{std::stoi(parent.next_line()), std::stoi(parent.next_line())};
  for (const int pid : children) {
    if (are_hung) freeze(pid);
    REQUIRE(is_alive(pid));
  }
  // A signal to stop takes a moment.
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  destroy(parent.child->pid());
  for (const int pid : children) CHECK(goes_soon(pid));
}

TEST_CASE("guard: workers that come and go leave no descriptor") {
  const auto use_one = [] {
    SquaringWorker worker;
    REQUIRE(worker.answers());
    return worker.supervisor.pid();
  };
  use_one();
  const int64_t before = count_descriptors();
  REQUIRE(before > 0);
  for (int i = 0; i < 3; ++i) CHECK(goes_soon(use_one()));
  CHECK(starts_with(error_of([] { os::Child({"/absent/program"}, {}); }),
                    "crash: Starting the worker failed"));
  CHECK(count_descriptors() == before);
}

TEST_CASE("guard: a child holds no socket of its parent's") {
  auto sockets = os::socket_pair();
  Player helper({"helper", cat({os::own_pid()})});
  REQUIRE(helper.next_line() == "ready");
  sockets.second = {};
  char byte = 0;
  CHECK(!os::receive_some(sockets.first, &byte, 1));
}

TEST_CASE("guard: an abort and a stack overflow are told from success") {
  Player aborting({"abort"});
  CHECK(aborting.next_line() == "last words");
  CHECK(is_fault(aborting.child->ending(60).value(), "SIGABRT", 0x40000015));
  CHECK(is_fault(Player({"overflow"}).child->ending(60).value(), "SIGSEGV", 0xC00000FD));
}

TEST_CASE("guard: arguments reach a child as they were given") {
  const std::vector<std::string> words{"echo",       "",          "two words", R"(say "this")",
                                       R"(C:\a b\)", R"(\\"\ x)", "f('x')$y()"};
  Player echo(words);
  for (size_t i = 1; i < words.size(); ++i) CHECK(echo.next_line() == "<" + words[i] + ">");
  CHECK(echo.child->ending(60).value().status == 7);
}

TEST_CASE("guard: a command's variables join those of the parent, or replace them") {
  Player child({"variables", "FERRY_NEW", "HOME", "PATH", "FERRY_ABSENT"},
               {"FERRY_NEW=a=b \u6a21", "HOME=elsewhere"});
  CHECK(child.next_line() == "a=b \u6a21");
  CHECK(child.next_line() == "elsewhere");
  CHECK(child.next_line() == os::variable("PATH").value());
  CHECK(child.next_line() == "unset");
}

TEST_CASE("guard: memory that the system refuses is a memory error") {
  CHECK(starts_with(error_of([] { os::allocate_pages(int64_t{1} << 60); }), "memory: Mapping"));
}

TEST_CASE("a system without CUDA says so") {
  const os::System system = os::this_system();
  if (system != os::System::windows && system != os::System::macos) SKIP("CUDA can run here.");
  const Json survey =
      SquaringWorker().ask(Json::object({{"command", "survey"}, {"probe_timeout", 30}}));
  CHECK(contains(survey.dump(), is_windows() ? "WSL" : "macOS"));
}
