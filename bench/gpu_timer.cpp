// Serves bench/gpu_speed.py. For each line on standard input it has the real worker predict, or
// take some steps of training, on a GPU, and prints the seconds that took.
//
// It stands in for R, which a GPU machine may lack: its arrays are column-major doubles, and it
// converts them to and from the channel as the bridge does.
//
// Usage: ferry-gpu-timer WORKER MODEL.onnx PRECISION ROWS [BATCH, to train]
#include <algorithm>
#include <cmath>
#include <iostream>

#include "channel/planned.h"
#include "channel/supervisor.h"
#include "formats/load.h"
#include "os/host.h"
#include "runtime/stopwatch.h"

namespace {

using namespace ferry;

struct Array {
  channel::Extent extent;
  DType stored;
  Tensor values{DType::f64, {extent.columns, extent.rows}};
};

template <class From, class To>
void convert_patch(const From* source, int64_t source_stride, To* target, int64_t target_stride,
                   channel::Patch patch) {
  for (int64_t column = 0; column < patch.columns; ++column) {
    std::transform(source + column * source_stride, source + column * source_stride + patch.rows,
                   target + column * target_stride, [](From x) { return static_cast<To>(x); });
  }
}

class DoubleTransfer final : public channel::Transfer {
 public:
  // The outputs are all float32.
  DoubleTransfer(std::vector<Array> inputs, std::vector<Array> outputs, int64_t batch)
      : inputs_(std::move(inputs)),
        outputs_(std::move(outputs)),
        sending_(extents_of(inputs_), batch),
        receiving_(extents_of(outputs_), batch) {}

  bool advance(channel::Channel& channel) override {
    const bool received = channel::receive_patches(
        channel, receiving_, [](size_t /*array*/) { return DType::f32; },
        [&](size_t i, channel::Patch patch, const char* source) {
          convert_patch(reinterpret_cast<const float*>(source), patch.rows,
                        corner(outputs_[i], patch), outputs_[i].extent.rows, patch);
        });
    const bool sent = channel::send_patches(
        channel, sending_, [&](size_t i) { return inputs_[i].stored; },
        [&](size_t i, channel::Patch patch, char* target) {
          const auto into = [&](auto* elements) {
            convert_patch(corner(inputs_[i], patch), inputs_[i].extent.rows, elements, patch.rows,
                          patch);
          };
          inputs_[i].stored == DType::f32 ? into(reinterpret_cast<float*>(target))
                                          : into(reinterpret_cast<int64_t*>(target));
        });
    return received || sent;
  }

  bool is_complete() const override { return sending_.is_done() && receiving_.is_done(); }

 private:
  static std::vector<channel::Extent> extents_of(const std::vector<Array>& arrays) {
    std::vector<channel::Extent> extents(arrays.size());
    for (size_t i = 0; i < arrays.size(); ++i) extents[i] = arrays[i].extent;
    return extents;
  }

  static double* corner(const Array& array, channel::Patch patch) {
    return array.values.data<double>() + patch.column * array.extent.rows + patch.row;
  }

  std::vector<Array> inputs_;
  std::vector<Array> outputs_;
  channel::BatchCursor sending_;
  channel::BatchCursor receiving_;
};

class TimedWorker {
 public:
  TimedWorker(const char* worker, const char* model, const char* precision, int64_t rows)
      : supervisor_({worker}, os::create_memory_file("ferry-model")), rows_(rows) {
    ask(Json::object({{"command", "open"},
                      {"source", Json::object({{"path", model}})},
                      {"device", "gpu"},
                      {"precision", precision},
                      {"threads", os::Host().usable_cores()},
                      {"probe_timeout", 120}}));
    const Shape declared = formats::read_model({model}).graph.inputs.at(0).shape.value();
    const Shape example(declared.begin() + 1, declared.end());
    examples_.push(example);
    const Tensor values =
        inputs_.emplace_back(Array{{rows, element_count(example)}, DType::f32}).values;
    for (int64_t i = 0; i < values.count(); ++i)
      values.data<double>()[i] = std::sin(static_cast<double>(i % 10007));
  }

  void serve_predictions() {
    const Json plan = ask_for_plan({{"command", "plan_rows"}, {"rows", rows_}});
    const channel::Planned planned = channel::read_plan(plan, rows_);
    serve([&] {
      std::vector<Array> outputs;
      outputs.reserve(planned.outputs.size());
      for (const channel::Extent extent : planned.extents())
        outputs.push_back({extent, DType::f32});
      ask(Json::object({{"command", "run"}, {"plan", plan.at("id")}}),
          std::make_unique<DoubleTransfer>(inputs_, std::move(outputs), planned.batch));
    });
  }

  // With AdamW and cross-entropy, on the first two of the model's classes.
  void serve_training(int64_t batch) {
    const Tensor classes = inputs_.emplace_back(Array{{rows_, 1}, DType::i64}).values;
    for (int64_t i = 0; i < rows_; ++i) classes.data<double>()[i] = static_cast<double>(i % 2);
    ask_for_plan({{"command", "train_begin"},
                  {"target", Json::object({{"shape", Ints{}}, {"are_indices", true}})},
                  {"loss", "cross_entropy"},
                  {"scope", "all"},
                  {"optimizer", "adamw"},
                  {"seed", Ints{1}},
                  {"batch_size", batch}});
    Json rates = Json::array();
    for (int64_t first = 0; first < rows_; first += batch) rates.push(1e-4);
    serve([&] {
      ask(Json::object(
              {{"command", "train_steps"}, {"from", "stream"}, {"rows", rows_}, {"rates", rates}}),
          std::make_unique<DoubleTransfer>(inputs_, std::vector<Array>{}, batch));
    });
  }

 private:
  Json ask(const Json& command, std::unique_ptr<channel::Transfer> transfer = nullptr) {
    supervisor_.send(command, std::move(transfer));
    const std::optional<Json> reply = supervisor_.await(300);
    if (!reply)
      fail(ErrorKind::crash, {supervisor_.state().dump(), join(supervisor_.log_tail(), "\n")});
    if ((*reply)["result"].is_null()) fail(ErrorKind::crash, {reply->dump()});
    return reply->at("result");
  }

  // A time that is partly the CPU's is still given, with the reason beside it.
  Json ask_for_plan(std::initializer_list<Json::Member> members) {
    Json command = Json::object(members);
    command.add("examples", examples_);
    Json plan = ask(command);
    const Json& placement = plan.at("placement");
    if (placement.at("fallback").is_true()) std::cerr << placement.at("reason").string() << "\n";
    return plan;
  }

  static void serve(const std::function<void()>& work) {
    for (std::string line; std::getline(std::cin, line);) {
      runtime::Stopwatch whole;
      work();
      whole.lap(nullptr);
      std::cout << whole.seconds_for(nullptr) << '\n' << std::flush;
    }
  }

  channel::Supervisor supervisor_;
  int64_t rows_;
  Json examples_ = Json::array();
  std::vector<Array> inputs_;
};

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 5 && argc != 6)
      fail(ErrorKind::input, {"Usage: ferry-gpu-timer WORKER MODEL.onnx PRECISION ROWS [BATCH]"});
    TimedWorker worker(argv[1], argv[2], argv[3], parse_integer(argv[4]).value());
    argc == 5 ? worker.serve_predictions() : worker.serve_training(parse_integer(argv[5]).value());
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return EXIT_FAILURE;
  }
}
