// From the channel to the GPU and back, with no reordering on the host.
#include <thread>

#include "gpu_support.h"
#include "runtime/batching.h"
#include "worker/stream_feed.h"

using namespace ferry;
using namespace ferry::test;

namespace {

// Plays R's part at one end of a channel, while a thread at the other runs as the worker does.
class StreamedRun {
 public:
  // `inputs` are those of one batch.
  StreamedRun(const Graph& graph, const std::vector<Tensor>& inputs, bool pins)
      : gpu_(graph), batch_(inputs[0].shape()[0]) {
    std::vector<Shape> examples;
    examples.reserve(inputs.size());
    for (const Tensor& input : inputs)
      examples.emplace_back(input.shape().begin() + 1, input.shape().end());
    rows_ = runtime::study_rows(*gpu_.graph, examples, 1);
    // The GPU stays open, so what is pinned must never be unmapped.
    static auto& pinned = *new std::pair(parent_and_worker());
    static const bool is_pinned =
        test_gpu()->pin(pinned.second.shared_memory().data, pinned.second.shared_memory().bytes);
    REQUIRE((is_pinned || !is_emulated()));
    ends_ = pins ? &pinned : &pageable_;
    gpu_.engine.prepare(*runtime::plan_rows(gpu_.engine, rows_, batch_));
  }

  // Checks each batch's outputs against the reference path's.
  void check(const std::vector<std::vector<Tensor>>& batches) {
    runtime::Engine reference = reference_engine(*gpu_.graph);
    std::vector<std::vector<Tensor>> expected;
    expected.reserve(batches.size());
    for (const std::vector<Tensor>& inputs : batches) expected.push_back(reference.run(inputs));
    std::thread worker([&] {
      channel::Link link(ends_->second);
      worker::BatchFeed feed(link, rows_, batch_, 0);
      gpu_.engine.run(*runtime::plan_rows(gpu_.engine, rows_, batch_), feed,
                      static_cast<int64_t>(batches.size()));
      link.send(Json::object());
    });
    std::string sent;
    for (const std::vector<Tensor>& inputs : batches) {
      for (const Tensor& input : inputs) {
        const Tensor crossing = as_it_crosses(input);
        sent.append(crossing.data(), crossing.bytes());
      }
    }
    const std::string received = exchange(sent);
    worker.join();
    size_t at = 0;
    for (const std::vector<Tensor>& outputs : expected) {
      for (const Tensor& output : outputs) {
        const Tensor wanted = as_it_crosses(output);
        REQUIRE(at + wanted.bytes() <= received.size());
        CHECK(relative_error(Tensor::view(wanted.dtype(), wanted.shape(), &received[at]), wanted) <
              1e-5);
        at += wanted.bytes();
      }
    }
    CHECK(at == received.size());
  }

 private:
  static Tensor as_it_crosses(const Tensor& tensor) {
    const Tensor stored = tensor.converted(is_float(tensor.dtype()) ? DType::f32 : DType::i64);
    Tensor reordered(stored.dtype(), stored.shape());
    channel::BatchRows{reordered.data(), stored.shape()[0], 0}.copy_from(stored);
    return reordered;
  }

  // Gives what comes back before the worker's message.
  std::string exchange(std::string_view unsent) {
    channel::Channel& channel = ends_->first;
    std::string received;
    do {
      if (!channel.pump()) os::wait_for({channel.interest()}, 0.001);
      for (channel::Room room; !unsent.empty() && (room = channel.writable(8)).bytes > 0;) {
        const size_t bytes = unsent.copy(room.data, room.bytes);
        channel.wrote(static_cast<int64_t>(bytes));
        unsent.remove_prefix(bytes);
      }
      channel.flush();
      for (std::string_view piece; !(piece = channel.readable()).empty();) {
        received += piece;
        channel.consumed(static_cast<int64_t>(piece.size()));
      }
    } while (!channel.take_message());
    return received;
  }

  GpuEngine gpu_;
  int64_t batch_;
  runtime::RowModel rows_;
  std::pair<channel::Channel, channel::Channel> pageable_ = parent_and_worker();
  std::pair<channel::Channel, channel::Channel>* ends_;
};

}  // namespace

TEST_CASE("arrays cross as they lie in the ring, once, while the GPU computes", "[gpu]") {
  NEED_GPU();
  const bool pins = GENERATE(true, false);
  GraphBuilder b;
  const Shape shape{19, 3, 41, 37};
  const Graph graph = b.finish({b.node("Relu", {b.input(shape)})});
  StreamedRun run(graph, b.inputs, pins);
  if (is_emulated()) emulated_counts();
  run.check({{random_tensor(shape)}, {random_tensor(shape)}, {random_tensor(shape)}});
  if (!is_emulated()) return;
  const emulator::Counts counts = emulated_counts();
  const auto batch_bytes = static_cast<double>(b.inputs[0].bytes());
  // Besides the arrays, a record of a few bytes goes each way with a batch.
  const auto is_about = [](double bytes, double wanted) {
    return bytes >= wanted && bytes < wanted + 256;
  };
  CHECK(is_about(counts.pinned_up, pins ? 3 * batch_bytes : 0));
  CHECK(is_about(counts.pinned_down, pins ? 3 * batch_bytes : 0));
  CHECK(counts.pageable_up == (pins ? 0 : 3 * batch_bytes));
  CHECK(counts.pageable_down == (pins ? 0 : 3 * batch_bytes));
  CHECK(counts.overlapped_up >= 2 * batch_bytes);
  CHECK(counts.launches == 3 * 3);
  CHECK(counts.busy_waits == 0);
}

TEST_CASE("integers, vectors, and inputs or outputs that are unused or repeated cross too",
          "[gpu]") {
  NEED_GPU();
  constexpr int64_t kRows = 2002;
  GraphBuilder b;
  const std::string x = b.input({kRows, 9});
  b.input({kRows, 2});
  const std::string bytes = b.input({kRows, 3, 1, 2}, DType::u8);
  const std::string sum = b.node("Add", {x, b.input({kRows, 1})});
  const Graph graph = b.finish({sum, b.node("Less", {x, sum}), b.node("Identity", {sum}),
                                b.node("Cast", {bytes}, {{"to", Attribute::of_int(1)}})});
  std::vector<double> levels(kRows * 6);
  for (size_t i = 0; i < levels.size(); ++i) levels[i] = static_cast<double>(i % 251);
  b.inputs[2] = Tensor::of_reals(DType::u8, b.inputs[2].shape(), levels);
  StreamedRun run(graph, b.inputs, true);
  if (is_emulated()) emulated_counts();
  run.check({b.inputs, b.inputs});
  // Only the bytes and the booleans are converted on the host.
  if (is_emulated()) {
    const emulator::Counts counts = emulated_counts();
    CHECK(counts.pageable_up == 2 * kRows * 6);
    CHECK(counts.pageable_down == 2 * kRows * 9);
  }
}
