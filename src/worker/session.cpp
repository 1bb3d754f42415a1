#include "worker/session.h"

#include <algorithm>

#include "cpu/cpu_backend.h"
#include "formats/ferry/ferry_file.h"
#include "os/files.h"
#include "passes/inspection.h"
#include "passes/simplify.h"
#include "worker/describe.h"
#include "worker/example.h"
#include "worker/image.h"
#include "worker/log.h"

namespace ferry::worker {
namespace {

class StreamFeed final : public runtime::Feed {
 public:
  StreamFeed(Link& link, int64_t rows) : link_(link), rows_(rows) {}

  void fill_input(size_t /*index*/, const Tensor& input, char* spare) override {
    link_.read_rows(input, rows_, spare);
  }

  void take_output(size_t /*index*/, const Tensor& output, char* spare) override {
    link_.write_rows(output, rows_, spare);
  }

 private:
  Link& link_;
  int64_t rows_;
};

Json describe_output(DType dtype, const Shape& shape, Precision precision) {
  return Json::object({{"type", name_of(dtype)},
                       {"stored", name_of(storage_type(dtype, precision))},
                       {"shape", shape}});
}

bool all_declared(const Graph& graph) {
  return std::all_of(graph.inputs.begin(), graph.inputs.end(),
                     [](const Port& port) { return port.shape && is_fixed(*port.shape); });
}

// Weights that are not in the image, because folding made them.
int64_t folded_bytes(const Graph& simplified, std::string_view image) {
  int64_t bytes = 0;
  for (const auto& [name, weight] : simplified.weights) {
    if (std::less<>()(weight.data(), image.data()) ||
        !std::less<>()(weight.data(), image.data() + image.size()))
      bytes += weight.bytes();
  }
  return bytes;
}

}  // namespace

Json Session::handle(const Json& request) {
  const std::string& command = request.at("command").string();
  if (command == "open") return open(request);
  if (!engine_) fail(ErrorKind::crash, {"No model is open."});
  if (command == "place") return place(request);
  if (command == "plan_whole") return plan_whole(request);
  if (command == "plan_rows") return plan_rows(request);
  if (command == "run") return run();
  if (command == "layers") return layers(request);
  if (command == "save") return save(request);
  fail(ErrorKind::crash, {"The command ", quote(command), " is unknown."});
}

Json Session::open(const Json& request) {
  budget_.limit = request["memory_limit"].integer_or(os::kUnlimited);
  const bool imports = !request["path"].is_null();
  if (imports) {
    const Json& iteration = request["iteration"];
    import_to_image(request["path"].string(),
                    iteration.is_null() ? std::nullopt : std::optional(iteration.integer()),
                    budget_.limit, image_);
  }
  progress::set_phase("Checking the model");
  const Bytes bytes = os::map_whole(image_);
  model_ = formats::read_ferry(
      bytes, imports ? formats::Verify::header_only : formats::Verify::everything);
  ops::check_support(model_.graph);
  graph_ = std::make_shared<Graph>(passes::simplify(model_.graph));
  budget_.fixed =
      kBaseMemory + static_cast<int64_t>(bytes.view.size()) + folded_bytes(*graph_, bytes.view);

  const bool fast = request.at("precision").string() != "double";
  std::vector<std::unique_ptr<runtime::Backend>> backends;
  if (fast) {
    const cpu::Kernels& kernels = *cpu::usable_kernels().front();
    auto backend = std::make_unique<cpu::CpuBackend>(
        kernels, static_cast<int>(request.at("threads").integer()));
    threads_ = backend->threads();
    backends.push_back(std::move(backend));
    log_line({"Using the CPU: float32, ", kernels.name, " kernels, ", threads_,
              threads_ == 1 ? " thread." : " threads."});
  } else {
    log_line({"Using the CPU: the float64 reference path."});
  }
  engine_ = std::make_unique<runtime::Engine>(
      graph_, std::move(backends), fast ? Precision::float32 : Precision::float64, budget_);
  return Json::object({{"description", describe_model(model_, *graph_)}, {"threads", threads_}});
}

std::vector<Shape> Session::shapes_in(const Json& list) const {
  std::vector<Shape> shapes;
  for (size_t i = 0; i < graph_->inputs.size(); ++i) shapes.push_back(list.at(i).integers());
  try {
    std::for_each(shapes.begin(), shapes.end(), element_count);
  } catch (Error& error) {
    error.kind = ErrorKind::input;  // these shapes are the user's, not a file's
    throw;
  }
  return shapes;
}

const runtime::RowModel& Session::study(const std::vector<Shape>& examples) {
  if (rows_ && rows_->examples == examples) return *rows_;
  try {
    return rows_.emplace(runtime::study_rows(*graph_, examples, threads_));
  } catch (Error& error) {
    if (error.kind != ErrorKind::input || graph_->inputs.empty()) throw;
    const Shape pattern = passes::implied_shape(*graph_, graph_->inputs[0]).value_or(Shape{});
    const std::string sides = runtime::square_sides_that_run(*graph_, pattern);
    if (!sides.empty())
      error.details.push_back(cat({"Square images fit if their side is ", sides, "."}));
    throw;
  }
}

const runtime::RowModel* Session::known_rows(const Json& request) {
  if (request["examples"].is_null()) return nullptr;
  const std::vector<Shape> examples = shapes_in(request["examples"]);
  try {
    return &study(examples);
  } catch (const Error& error) {
    const bool stated = !request["stated"].is_null() && request["stated"].boolean();
    if (stated || error.kind != ErrorKind::input || !runtime::may_run_whole(*graph_, examples))
      throw;
    return nullptr;
  }
}

std::optional<std::vector<Shape>> Session::known_shapes(const Json& request) {
  if (const runtime::RowModel* rows = known_rows(request))
    return rows->input_shapes(rows->least_batch);
  if (!all_declared(*graph_)) return std::nullopt;
  std::vector<Shape> shapes;
  for (const Port& port : graph_->inputs) shapes.push_back(port.shape.value_or(Shape{}));
  return shapes;
}

Json Session::place(const Json& request) {
  progress::set_phase("Preparing the weights");
  const std::optional<std::vector<Shape>> shapes = known_shapes(request);
  if (!shapes) {
    int64_t packed = 0;
    for (const auto& weight : graph_->weights) packed += weight.second.count() * 4;
    const int64_t needed =
        budget_.fixed + (engine_->precision() == Precision::float32 ? packed : 0);
    if (needed > engine_->allowance())
      fail_memory("Preparing the weights", needed, engine_->allowance());
    return Json::object({{"memory", needed}});
  }
  Json reply = Json::object();
  std::shared_ptr<runtime::Plan> plan;
  if (const runtime::RowModel* rows = known_rows(request)) {
    const int64_t batch = runtime::fit_batch(*engine_, *rows, rows->preferred_batch);
    plan = runtime::plan_rows(*engine_, *rows, batch);
    reply.add("batch", batch);
  } else {
    plan = engine_->plan(*shapes);
    engine_->require_fit(*plan, "Running the model");
  }
  engine_->prepare(*plan);
  reply.add("memory", engine_->memory_for(*plan));
  return reply;
}

Json Session::plan_whole(const Json& request) {
  progress::set_phase("Planning");
  const std::shared_ptr<runtime::Plan> plan = engine_->plan(shapes_in(request.at("shapes")));
  engine_->require_fit(*plan, "Running these inputs at once");
  Json outputs = Json::array();
  for (const passes::ValueId id : plan->program().outputs) {
    const Tensor& output = plan->program().tensor(id);
    outputs.push(describe_output(output.dtype(), output.shape(), engine_->precision()));
  }
  job_ = Job{plan};
  return Json::object({{"outputs", outputs}, {"memory", engine_->memory_for(*plan)}});
}

Json Session::plan_rows(const Json& request) {
  progress::set_phase("Planning");
  const runtime::RowModel& rows = study(shapes_in(request.at("examples")));
  if (!rows.obstacle.empty()) fail(ErrorKind::input, {rows.obstacle}, runtime::kRunRemedy);
  const int64_t count = request.at("rows").integer();
  const int64_t wanted =
      std::min(request["batch_size"].integer_or(rows.preferred_batch), std::max<int64_t>(count, 1));
  const int64_t batch = runtime::fit_batch(*engine_, rows, wanted);
  if (batch < wanted && rows.fixed_batch == 0)
    log_line({"Memory is short: batches have ", batch, " rows, not ", wanted, "."});
  Json outputs = Json::array();
  for (TensorType output : rows.outputs) {
    output.shape.insert(output.shape.begin(), count);
    outputs.push(describe_output(output.dtype, output.shape, engine_->precision()));
  }
  job_ = Job{nullptr, count, batch};
  return Json::object(
      {{"outputs", outputs},
       {"batch", batch},
       {"memory", engine_->memory_for(*runtime::plan_rows(*engine_, rows, batch))}});
}

Json Session::run() {
  if (!job_) fail(ErrorKind::crash, {"Nothing is planned."});
  const Job job = *std::exchange(job_, std::nullopt);
  progress::set_phase("Predicting");
  if (job.whole) {
    StreamFeed feed(link_, os::kUnlimited);
    engine_->run(*job.whole, feed);
  }
  for (int64_t done = 0; rows_ && done < job.rows; done += job.batch) {
    const int64_t count = std::min(job.batch, job.rows - done);
    StreamFeed feed(link_, count);
    engine_->run(*runtime::plan_rows(*engine_, *rows_, count), feed);
    progress::set_rows(done + count);
  }
  return Json::object();
}

Json Session::layers(const Json& request) {
  return Json::object({{"layers", describe_layers(*graph_, known_shapes(request))}});
}

void Session::renew_example(Model& model, const Json& request, bool given) {
  const std::optional<std::vector<Shape>> shapes = known_shapes(request);
  if (!shapes || (!given && has_example_of(model, *shapes))) return;
  model.example_inputs.clear();
  model.example_outputs.clear();
  runtime::MemoryBudget budget = budget_;
  budget.fixed = engine_->memory_held();
  runtime::Engine reference(graph_, {}, Precision::float64, budget);
  reference.require_fit(*reference.plan(*shapes), "Running the example in double precision");
  std::vector<Tensor> inputs = synthetic_inputs(*graph_, *shapes);
  for (size_t i = 0; given && i < inputs.size(); ++i) {
    inputs[i] = Tensor(storage_type(inputs[i].dtype(), Precision::float64), inputs[i].shape());
    link_.read_rows(inputs[i], 1, Tensor(inputs[i].dtype(), inputs[i].shape()).data());
  }
  set_example(model, reference, std::move(inputs));
}

Json Session::save(const Json& request) {
  progress::set_phase("Running the example");
  Model model = model_;
  model.annotations = request.at("annotations");
  const bool given = request.at("stated").boolean();
  try {
    renew_example(model, request, given);
  } catch (const Error& error) {
    // The model matters more than a synthetic example of it.
    if (given) throw;
    log_line({"Saving without a new example. ", error.message});
  }
  progress::set_phase("Writing the file");
  const formats::FerryImage layout(model);
  os::replace_file(request.at("path").string(), request.at("temporary").string(),
                   [&](const os::Descriptor& file) { layout.write_to(file); });
  return Json::object();
}

}  // namespace ferry::worker
