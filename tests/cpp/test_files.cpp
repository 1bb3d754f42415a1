// Paths and saving, on whichever system this is.
#include <algorithm>

#include "os/files.h"
#include "support.h"
#include "worker_support.h"

using namespace ferry;
using namespace ferry::test;

namespace {

void replace_with(const std::string& path, std::string_view bytes) {
  os::replace_file(path, path + ".part",
                   [&](const os::Descriptor& file) { file.write_at(0, bytes); });
}

}  // namespace

TEST_CASE("paths are cut at this system's separators") {
  CHECK(os::folder_of("/a/b") == "/a");
  CHECK(os::folder_of("/a") == "/");
  CHECK(os::folder_of("a") == ".");
  CHECK(os::folder_of("C:/a") == (is_windows() ? "C:/" : "C:"));
  CHECK(os::folder_of(R"(\\host\share\a)") == (is_windows() ? R"(\\host\share)" : "."));
  CHECK(os::file_name_of(R"(a/b\c)") == (is_windows() ? "c" : R"(b\c)"));
  for (const char* name : {"/a", "..", "a/../../b"}) CHECK(os::may_leave_folder(name));
  for (const char* name : {"a", "a/..b", "./a"}) CHECK(!os::may_leave_folder(name));
  for (const char* name : {R"(..\a)", R"(\a)", "C:a", R"(\\host\share)"})
    CHECK(os::may_leave_folder(name) == is_windows());
}

TEST_CASE("a file from Linux loads, and is saved over itself unchanged, under an awkward name") {
  const std::string original(file_bytes(FERRY_FIXTURES "/format-1-annotated.ferry").view);
  const ScratchFolder scratch;
  const std::string name = "\u00e9t\u00e9 \u6a21\u578b \U0001F6A2.ferry";
  const std::string folder = cat({"caf\u00e9 ", std::string(100, 'a')});
  std::string path = scratch.write(folder + "/" + name, original);
  if (is_windows() && GENERATE(false, true)) std::replace(path.begin(), path.end(), '/', '\\');

  Worker worker(os::create_memory_file("ferry-model"), Json::object({{"path", path}}));
  const Json reply = worker.ask(Json::object({{"command", "save"},
                                              {"path", path},
                                              {"temporary", path + ".part"},
                                              {"annotations", worker.description["annotations"]}}));
  CHECK(reply["error"].dump() == "null");
  CHECK(os::read_small_file(path) == original);
  CHECK(worker.supervisor.log_tail().at(0) == cat({"Reading ", quote(name), "."}));

  std::vector<std::string> names = os::list_folder(os::folder_of(path));
  std::sort(names.begin(), names.end());
  CHECK(names == std::vector<std::string>{".", "..", name});
  CHECK(ends_with(os::real_path(path).value(), cat({"/", folder, "/", name})));
}

TEST_CASE("a write that fails half way leaves the old file whole, and nothing else") {
  const ScratchFolder folder;
  const std::string path = folder.write("model", "old");
  const auto fail_half_way = [](const os::Descriptor& file) {
    file.write_at(0, "half");
    fail(ErrorKind::io, {"The disk is full."});
  };
  CHECK(error_of([&] { os::replace_file(path, path + ".part", fail_half_way); }) ==
        "io: The disk is full.");
  CHECK(os::read_small_file(path) == "old");
  CHECK(os::kind_of(path + ".part") == os::PathKind::missing);
  CHECK(error_of([&] { replace_with(folder.path(), "new"); }) == "io: It is a folder.");
}

TEST_CASE("a file that is open is replaced, or else Windows says why not") {
  const ScratchFolder folder;
  const std::string path = folder.write("model", "old");
  os::Descriptor held = os::open_regular_file(path);
  CHECK(error_of([&] { replace_with(path, "new"); }) ==
        (is_windows() ? "io: Another program has the file open, or you may not replace it."
                      : "no error"));
  CHECK(os::read_small_file(path) == (is_windows() ? "old" : "new"));
  CHECK(os::kind_of(path + ".part") == os::PathKind::missing);
  held = {};
  replace_with(path, "newer");
  CHECK(os::read_small_file(path) == "newer");
}

TEST_CASE("a sealed file cannot be changed, through a mapping or on Linux at all") {
  const os::Descriptor file = os::sealed_copy("test", "bytes");
  if (os::this_system() == os::System::gnu_linux)
    CHECK(starts_with(error_of([&] { file.write_at(0, "x"); }), "io: "));
  *os::map_file(file, 5, os::Access::private_write) = 'x';
  CHECK(os::map_whole(file).view == "bytes");
}
