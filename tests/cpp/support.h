#pragma once

#include <functional>
#include <random>

#include "catch.h"
#include "channel/channel.h"
#include "cpu/kernels/kernels.h"
#include "os/system.h"
#include "runtime/engine.h"

namespace ferry::test {

// True in a process that plays a role, where no test case is running; see roles_support.h.
inline bool is_playing = false;

inline bool is_windows() { return os::this_system() == os::System::windows; }

Tensor random_tensor(const Shape& shape, DType dtype = DType::f32);

// "kind: message" of the Error that `body` throws, or "no error".
std::string error_of(const std::function<void()>& body);

bool contains(std::string_view text, std::string_view part);

// Those of its nodes in order, with spaces between.
std::string operators_in(const Graph& graph);

class GraphBuilder {
 public:
  std::string input(const Shape& shape, DType dtype = DType::f32);
  std::string weight(const Tensor& value);
  std::string weight(const Shape& shape) { return weight(random_tensor(shape)); }
  std::string node(const char* op, std::vector<std::string> operands, Attributes attributes = {});
  std::string batch_norm(const std::string& x, int64_t channels);
  Graph finish(const std::vector<std::string>& outputs) const;

  std::vector<Tensor> inputs;  // random values for the graph's inputs

 private:
  Graph graph_;
};

runtime::Engine fast_engine(const Graph& graph, const cpu::Kernels& kernels, int threads,
                            runtime::MemoryBudget budget = {});

// On the graph as it is, without any pass.
runtime::Engine reference_engine(const Graph& graph);

extern const cpu::Kernels kWideKernels;

// Checks the wide kernels and every usable set, on one thread and on three, against the reference.
void check_fast_path(const GraphBuilder& builder, const std::vector<std::string>& outputs);

// The two ends of a channel, with two mappings of one file, as two processes would have.
std::pair<channel::Channel, channel::Channel> parent_and_worker();

Bytes bytes_of(std::string_view text);
Bytes file_bytes(const std::string& path);

// Removed, with its contents, at the end of its scope.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }
  std::string write(const std::string& name, std::string_view contents) const;

 private:
  std::string path_;
};

}  // namespace ferry::test
