#include "worker/session.h"

#include <algorithm>

#include "channel/attachment.h"
#include "core/noise.h"
#include "formats/ferry/ferry_file.h"
#include "passes/plain_ports.h"
#include "passes/simplify.h"
#include "passes/storage.h"
#include "worker/describe.h"
#include "worker/devices.h"
#include "worker/diagnostics.h"
#include "worker/example.h"
#include "worker/importing.h"
#include "worker/quantizing.h"
#include "worker/saving.h"
#include "worker/stream_feed.h"
#include "worker/tiled_run.h"
#include "worker/tried_run.h"

namespace ferry::worker {
namespace {

Json describe_output(DType dtype, const Shape& shape, Precision precision) {
  return Json::object(
      {{"type", name_of(dtype)},
       {"stored", name_of(channel::stream_type(passes::storage_type(dtype, precision)))},
       {"shape", shape}});
}

// Weights that are not in the model's file, because folding or an operator's digest made them.
int64_t folded_bytes(const Graph& simplified, std::string_view file) {
  int64_t bytes = 0;
  for (const auto& [name, weight] : simplified.weights) {
    if (std::less<>()(weight.data(), file.data()) ||
        !std::less<>()(weight.data(), file.data() + file.size()))
      bytes += weight.bytes();
  }
  for_each_node(simplified,
                [&](const Node& node) { bytes += node.digest ? node.digest->bytes : 0; });
  return bytes;
}

// An estimate for a model of unknown shape: all its weights if there is room, and else the largest.
// A table whose rows are only looked up is read where it lies.
int64_t bytes_to_pack(const Graph& graph, DType packed, int64_t room) {
  int64_t total = 0;
  int64_t largest = 0;
  for_each_node(graph, [&](const Node& node) {
    for (const std::string& input : node.inputs) {
      const auto weight = graph.weights.find(input);
      if (weight == graph.weights.end() || ops::operator_of(node).kind == ops::Kind::moves)
        continue;
      total += weight->second.count() * size_of(packed);
      largest = std::max(largest, weight->second.count() * size_of(packed));
    }
  });
  return total <= room ? total : largest;
}

}  // namespace

Json Session::handle(const Json& command) {
  const std::string& name = command.at("command").string();
  if (name != "run") plans_.let_go();
  if (name == "open") return open(command);
  if (name == "survey") {
    return describe_survey(placer_
                               ? placer_->survey()
                               : survey_devices(executable_, command.at("probe_timeout").real()));
  }
  if (!placer_) fail(ErrorKind::crash, {"No model is open."});
  if (name != "fetch") unfetched_.clear();
  if (const auto bytes = command["string_bytes"].optional_integer()) read_strings(*bytes);
  if (name == "place") return place(command);
  if (name == "plan_whole") return plan_whole(command);
  if (name == "plan_rows") return plan_rows(command);
  if (name == "plan_texts") return plan_texts(command);
  if (name == "tokenize") return tokenize(command);
  if (name == "read_tokenizer") return read_tokenizer(command.at("files"));
  if (name == "add_tokenizer") {
    tokenizers_.add(command);
    return Json::object();
  }
  if (name == "run") return run(command);
  if (name == "fetch") return fetch();
  if (name == "layers") {
    const std::optional<std::vector<Shape>> shapes = shapes_->known_in(command).smallest;
    return Json::object({{"layers", describe_layers(*graph_, shapes)},
                         {"rewrites", describe_rewrites(simplified_, placer_->engine(), shapes)}});
  }
  if (name == "forecast") return forecast(command);
  if (name == "verify") return verify(command);
  if (name == "save") return save(command);
  if (starts_with(name, "train_")) return train(name, command);
  if (name == "cut") {
    save_cut(model_, *graph_, command, shapes_->known_in(command));
    return Json::object();
  }
  fail(ErrorKind::crash, {"The command ", quote(name), " is unknown."});
}

Json Session::open(const Json& command) {
  runtime::MemoryBudget budget;
  budget.limit = command["memory_limit"].integer_or(os::kUnlimited);
  const bool imports = !command["source"].is_null();
  if (imports) import_model(command["source"], link_, budget.limit, model_file_);
  progress::set_phase("Checking the model");
  const Bytes bytes = os::map_whole(model_file_);
  model_ = formats::read_ferry(
      bytes, imports ? formats::Verify::header_only : formats::Verify::everything);
  ops::check_support(model_.graph);
  graph_ = std::make_shared<Graph>(
      passes::simplify(passes::with_plain_ports(model_.graph), &simplified_));
  tokenizers_.add(model_.annotations["text"]);
  const Json& others = command["tokenizers"];
  for (size_t i = 0; !others.is_null() && i < others.items().size(); ++i)
    tokenizers_.add(others.at(i));
  budget.fixed = kBaseMemory + static_cast<int64_t>(bytes.view.size()) +
                 folded_bytes(*graph_, bytes.view) + tokenizers_.bytes();
  const Settings settings{executable_,
                          command.at("device").string(),
                          command.at("precision").string(),
                          static_cast<int>(command.at("threads").integer()),
                          command.at("probe_timeout").real(),
                          link_.shared_memory()};
  placer_ = std::make_unique<Placer>(model_, graph_, settings, budget);
  shapes_ = std::make_unique<ShapeReader>(graph_, placer_->threads());
  return Json::object(
      {{"description", describe_model(model_, *graph_)}, {"threads", placer_->threads()}});
}

int64_t Session::default_batch(const runtime::RowModel& rows) const {
  // A split model takes the CPU's batch size, since the CPU's share is the slower.
  return ends_with(placer_->device(), "cpu") ? rows.preferred_batch : rows.preferred_gpu_batch;
}

Json Session::planned(const runtime::Plan& plan) const {
  return Json::object(
      {{"placement", placer_->report()}, {"memory", placer_->engine().memory_for(plan)}});
}

Json Session::place(const Json& command) {
  progress::set_phase("Planning");
  const Workload workload = shapes_->known_in(command);
  runtime::Engine& engine = placer_->place(workload);
  progress::set_phase("Preparing the weights");
  if (!workload.smallest) {
    const bool packs = !placer_->uses_gpu() && engine.precision() != Precision::float64;
    const int64_t needed =
        engine.memory_held() + (packs ? bytes_to_pack(*graph_, placer_->packed_type(),
                                                      engine.allowance() - engine.memory_held())
                                      : 0);
    if (needed > engine.allowance()) throw engine.shortage("Preparing the weights", needed);
    return Json::object({{"placement", placer_->report()}, {"memory", needed}});
  }
  const int64_t batch =
      workload.rows ? runtime::fit_batch(engine, *workload.rows, default_batch(*workload.rows)) : 1;
  const std::shared_ptr<runtime::Plan> plan = engine.plan(workload.shapes_at(batch));
  engine.require_fit(*plan, "Running the model");
  engine.prepare(*plan);
  Json reply = planned(*plan);
  if (workload.rows) reply.add("batch", batch);
  return reply;
}

Json Session::plan_whole(const Json& command) {
  progress::set_phase("Planning");
  const Workload workload{shapes_->shapes_in(command.at("shapes")), nullptr};
  runtime::Engine& engine = placer_->place(workload);
  const std::shared_ptr<runtime::Plan> plan = engine.plan(workload.shapes_at(1));
  engine.require_fit(*plan, "Running these inputs at once");
  Json reply = planned(*plan);
  reply.add("id", plans_.add({workload, {}, plan}));
  if (plan->program().rest) return reply;
  Json& outputs = reply.add("outputs", Json::array());
  for (const passes::ValueId id : plan->program().outputs) {
    const Tensor& output = plan->program().tensor(id);
    outputs.push(describe_output(output.dtype(), output.shape(), engine.precision()));
  }
  return reply;
}

Json Session::plan_rows(const Json& command) {
  progress::set_phase("Planning");
  const Workload workload = shapes_->rows_in(command);
  const runtime::RowModel& rows = *workload.rows;
  runtime::Engine& engine = placer_->place(workload);
  shapes_->try_out(engine, model_);
  const int64_t count = command.at("rows").integer();
  Division division = divide_rows(engine, *shapes_, rows, count,
                                  {default_batch(rows), command["batch_size"].optional_integer(),
                                   command["most_batch"].integer_or(os::kUnlimited)});
  const std::shared_ptr<runtime::Plan> plan =
      division.tiling ? division.tiling->plan : runtime::plan_rows(engine, rows, division.batch);
  Json reply = planned(*plan);
  reply.add("batch", division.batch);
  if (!division.doubt.empty()) reply.add("doubt", division.doubt);
  reply.add("least_batch", rows.least_batch);
  Json& outputs = reply.add("outputs", Json::array());
  for (TensorType output : rows.outputs) {
    output.shape.insert(output.shape.begin(), count);
    outputs.push(describe_output(output.dtype, output.shape, engine.precision()));
  }
  reply.add("id", plans_.add({workload, std::move(division), plan}));
  return reply;
}

std::vector<text::Encoding> Session::read_texts(const Json& command, bool keeps_origins) {
  const Json& settings = command.at("text");
  return encode_attached(tokenizers_.get(settings.at("checksum").string()), settings, keeps_origins,
                         link_, placer_->pool(), placer_->engine());
}

Json Session::plan_texts(const Json& command) {
  const Json& settings = command.at("text");
  progress::set_phase("Planning");
  if (!text_model_ || !text_model_->was_made_for(settings))
    text_model_ = std::make_shared<TextModel>(settings, *shapes_, *placer_, model_);
  std::vector<text::Encoding> texts = read_texts(command, text_model_->has_token_outputs());
  progress::set_phase("Planning");
  const auto call = std::make_shared<TextCall>(text_model_, std::move(texts), command, *placer_);
  Json reply = planned(call->longest_plan());
  reply.add("batch", call->window());
  reply.add("largest_batch", call->largest_batch());
  reply.add("least_batch", text_model_->rows().least_batch);
  Json& by_token = reply.add("by_token", Json::array());
  for (size_t i = 0; i < graph_->outputs.size(); ++i) by_token.push(text_model_->is_by_token(i));
  Json& outputs = reply.add("outputs", Json::array());
  for (TensorType output : call->outputs()) {
    output.shape.insert(output.shape.begin(), static_cast<int64_t>(call->texts().size()));
    outputs.push(describe_output(output.dtype, output.shape, placer_->engine().precision()));
  }
  reply.add("id", plans_.add({{}, {}, nullptr, call}));
  return reply;
}

Json Session::tokenize(const Json& command) {
  const std::vector<text::Encoding> texts = read_texts(command, true);
  const Json& settings = command.at("text");
  unfetched_ = {token_table(texts)};
  Json reply = spellings_of(tokenizers_.get(settings.at("checksum").string()), texts);
  reply.add("truncated", count_truncated(texts));
  reply.add("outputs", Json::array())
      .push(describe_output(DType::i64, unfetched_[0].shape(), Precision::float64));
  return reply;
}

Json Session::run_texts(const TextCall& call, bool profiles) {
  runtime::Stopwatch stopwatch;
  call.run(link_, profiles ? &stopwatch : nullptr);
  Json reply = Json::object(
      {{"truncated", count_truncated(call.texts())}, {"placement", placer_->report()}});
  if (profiles) {
    reply.add("layers", describe_times(placer_->engine().stages_of(call.longest_plan()), stopwatch,
                                       placer_->device()));
  }
  // The texts may be large, and their plan is never run again.
  plans_.let_go();
  return reply;
}

Json Session::run(const Json& command) {
  const CallPlan& call = plans_.use(command.at("plan").integer(), [&](const CallPlan& older) {
    return !placer_->might_move(older.workload) && placer_->engine().fits(*older.compiled);
  });
  progress::set_phase("Predicting");
  const noise::Seeding seeding(command["seed"].is_null() ? Ints() : command["seed"].integers());
  const bool profiles = command["profile"].is_true();
  if (call.texts) return run_texts(*call.texts, profiles);
  if (!call.workload.rows) return run_whole(call.workload);
  runtime::Stopwatch stopwatch;
  if (call.division.rows == 0) return Json::object();
  const std::shared_ptr<runtime::Plan> plan =
      run_rows(*call.workload.rows, call.division, profiles ? &stopwatch : nullptr);
  Json reply = ran(*plan);
  if (profiles) {
    reply.add("layers",
              describe_times(placer_->engine().stages_of(*plan), stopwatch, placer_->device()));
  }
  return reply;
}

std::shared_ptr<runtime::Plan> Session::run_rows(const runtime::RowModel& rows,
                                                 const Division& division,
                                                 runtime::Stopwatch* stopwatch) {
  runtime::Engine& engine = placer_->engine();
  if (division.tiling) {
    run_in_tiles(engine, rows, *division.tiling, division.rows, link_, stopwatch);
    return division.tiling->plan;
  }
  if (!division.doubt.empty()) {
    const Trial trial{model_, placer_->tolerance(), *division.rows_tried};
    placer_->vouch_for(*runtime::plan_rows(engine, rows, division.batch), &rows);
    run_on_trial(engine, rows, division, trial, link_, stopwatch);
    return runtime::plan_rows(engine, rows, division.batch);
  }
  std::shared_ptr<runtime::Plan> plan;
  const auto run_batches = [&](int64_t batches, int64_t count, int64_t done) {
    if (batches == 0 || count == 0) return;
    plan = runtime::plan_rows(engine, rows, count);
    placer_->vouch_for(*plan, &rows);
    BatchFeed feed(link_, rows, count, done);
    engine.run(*plan, feed, batches, stopwatch);
  };
  const int64_t rest = division.rows % division.batch;
  run_batches(division.rows / division.batch, division.batch, 0);
  run_batches(1, rest, division.rows - rest);
  return plan;
}

Json Session::ran(const runtime::Plan& plan) {
  placer_->review(plan);
  return plan.program().rest ? Json::object({{"placement", placer_->report()}}) : Json::object();
}

Json Session::run_whole(const Workload& workload) {
  runtime::Engine& engine = placer_->engine();
  const std::shared_ptr<runtime::Plan> plan = engine.plan(workload.shapes_at(1));
  placer_->vouch_for(*plan, nullptr);
  WholeFeed feed(link_, plan->program().rest != nullptr);
  engine.run(*plan, feed);
  unfetched_ = std::move(feed.kept);
  Json reply = ran(*plan);
  Json& outputs = reply.add("outputs", Json::array());
  for (size_t i = 0; i < unfetched_.size(); ++i)
    outputs.push(describe_output(runtime::output_type(graph_->outputs[i], unfetched_[i]),
                                 unfetched_[i].shape(), engine.precision()));
  return reply;
}

Json Session::fetch() {
  for (const Tensor& output : std::exchange(unfetched_, {}))
    link_.write_rows(output, os::kUnlimited, Tensor(output.dtype(), output.shape()).data());
  return Json::object();
}

Json Session::forecast(const Json& command) {
  progress::set_phase("Planning");
  const Workload workload = shapes_->known_in(command);
  if (!workload.smallest) return Json::object();
  const std::optional<int64_t> batch = command["batch_size"].optional_integer();
  placer_->choose_packing(workload);
  return Json::object({{"gpus", forecast_gpus(gpu_demand(default_platform(), graph_, workload,
                                                         batch, placer_->uses_half()),
                                              command.at("free").integers())},
                       {"cpu", forecast_cpu(*placer_, workload, batch)}});
}

void Session::read_strings(int64_t bytes) {
  constexpr int64_t kWorthAsking = 4 << 20;
  const runtime::Engine& engine = placer_->engine();
  // They are held as they came, and again in the pool.
  const int64_t needed = engine.memory_held() + 2 * bytes;
  if (bytes >= kWorthAsking && needed > engine.allowance())
    throw engine.shortage("Holding these strings", needed);
  link_.strings().take_list(channel::read_attachment(link_, bytes));
}

std::vector<Tensor> Session::read_inputs(const Workload& workload, const std::vector<Shape>& shapes,
                                         int64_t rows) {
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Tensor& input = inputs.emplace_back(widest_type(graph_->inputs[i].dtype), shapes[i]);
    workload.rows&& workload.rows->shared[i]
        ? link_.read_shared(input, rows)
        : link_.read_rows(input, rows, Tensor(input.dtype(), input.shape()).data());
  }
  return inputs;
}

Json Session::verify(const Json& command) {
  Workload workload = shapes_->known_in(command);
  const int64_t rows = command["rows"].integer_or(0);
  const std::optional<std::vector<Tensor>> kept = kept_inputs(model_);
  if (rows == 0 && kept) workload = {runtime::shapes_of(*kept), nullptr};
  if (!workload.smallest) return Json::object();
  const Json example = verify_example(*placer_, model_);
  runtime::Engine& engine = placer_->place(workload);
  progress::set_phase("Running the reference path");
  const std::vector<Shape> shapes =
      workload.shapes_at(std::max(rows, workload.rows ? workload.rows->least_batch : 1));
  const Json layers = verify_layers(
      *placer_, rows > 0 ? read_inputs(workload, shapes, rows) : example_inputs(model_, shapes));
  Json reply = planned(*engine.plan(shapes));
  reply.add("layers", layers);
  reply.add("example", example);
  return reply;
}

Json Session::save(const Json& command) {
  Model model = model_;
  model.annotations = command.at("annotations");
  const bool is_given = !command["rows"].is_null();
  Workload workload;
  try {
    workload = shapes_->known_in(command);
  } catch (const Error&) {
    // The model matters more than an example of it.
    if (is_given) throw;
  }
  const auto given =
      is_given ? std::optional(read_inputs(workload, workload.smallest.value(), 1)) : std::nullopt;
  if (command["quantize"].is_true()) {
    return Json::object({{"written", save_quantized(std::move(model), command, placer_->engine(),
                                                    workload, given)}});
  }
  command["onnx"].is_true() ? save_onnx(model, command, workload)
                            : save_ferry(std::move(model), command, *placer_, workload, given);
  return Json::object();
}

}  // namespace ferry::worker
