#include "worker/training.h"

#include <algorithm>

#include "core/crc32c.h"
#include "os/files.h"
#include "passes/storage.h"
#include "worker/describe.h"
#include "worker/saving.h"
#include "worker/trust.h"

namespace ferry::worker {
namespace {

using training::Aim;

training::Checkpoint checkpoint_at(const std::string& path) {
  progress::set_phase("Reading the checkpoint");
  return training::read_checkpoint(os::map_whole(os::open_regular_file(path)));
}

std::string text_or_empty(const Json& value) { return value.is_null() ? "" : value.string(); }

training::Target target_in(const Json& target) {
  const Json& classes = target["classes"];
  return {target.at("shape").integers(), !classes.is_null() || target["are_indices"].is_true(),
          classes.is_null() ? 0 : static_cast<int64_t>(classes.items().size())};
}

// All but the shapes of the examples.
Aim aim_in(const Json& command) {
  Aim aim;
  aim.target = target_in(command.at("target"));
  const std::string& loss = command.at("loss").string();
  aim.loss = loss == "mse"   ? training::LossKind::mse
             : loss == "mae" ? training::LossKind::mae
                             : training::LossKind::cross_entropy;
  if (aim.target.has_indices && aim.loss != training::LossKind::cross_entropy)
    fail(ErrorKind::input, {"That loss needs numbers, and not classes."}, "Use cross-entropy.");
  aim.link = text_or_empty(command["link"]);
  aim.output = text_or_empty(command["output"]);
  aim.last_layer = text_or_empty(command["scores"]);
  const std::string& scope = command.at("scope").string();
  aim.scope = scope == "all"    ? Aim::Scope::all
              : scope == "head" ? Aim::Scope::head
                                : Aim::Scope::named;
  if (aim.scope == Aim::Scope::named) aim.layers = command.at("layers").strings();
  aim.wants_new_head = command["new_head"].is_true();
  aim.resets = command["reset"].is_true();
  aim.seed = command.at("seed").integers();
  return aim;
}

training::Method method_in(const Json& command) {
  training::Method method = command.at("optimizer").string() == "sgd" ? training::Method::sgd()
                                                                      : training::Method::adamw();
  if (!command["penalty"].is_null()) method.penalty = command["penalty"].real();
  if (!command["momentum"].is_null()) method.momentum = command["momentum"].real();
  return method;
}

// Half precision trains as single does.
training::Accelerator accelerator_for(const OpenGpu& open, const Graph& graph, bool uses_tf32) {
  const auto backend = open.platform->make_backend(graph, {0, graph.nodes.size()});
  backend->use(open.device);
  backend->allow_tf32(uses_tf32);
  return {open.gpu, open.platform, open.device, backend, trusted_error(uses_tf32)};
}

std::unique_ptr<training::Machine> machine_for(Placer& placer, const Graph& graph) {
  const Settings& settings = placer.settings();
  const runtime::MemoryBudget& budget = placer.budget();
  if (settings.precision == "double")
    return std::make_unique<training::Machine>(nullptr, nullptr, budget);
  const cpu::Kernels& kernels = *cpu::usable_kernels().front();
  // Besides Winograd's larger weights, there must be room for gradients and moments.
  const int64_t room = std::min(budget.limit, budget.fixed + budget.free_now());
  const cpu::Packing packing = room / 16 > budget.fixed  ? cpu::Packing::roomy
                               : room / 2 > budget.fixed ? cpu::Packing::compact
                                                         : cpu::Packing::each_run;
  std::optional<training::Accelerator> gpu;
  if (const std::optional<OpenGpu> open = placer.claim_gpu())
    gpu = accelerator_for(*open, graph, settings.precision == "tf32");
  runtime::MemoryBudget left = budget;
  left.fixed += gpu ? gpu->gpu.host_bytes : 0;
  return std::make_unique<training::Machine>(
      std::make_shared<cpu::CpuBackend>(kernels, settings.threads, packing), kernels.update_weights,
      left, std::move(gpu));
}

// It has a placer of its own, so that the weights which its trial packs are freed.
TextInput text_input_for(const Json& settings, const Model& model,
                         const std::shared_ptr<const Graph>& simplified, Settings on_cpu,
                         const runtime::MemoryBudget& budget) {
  on_cpu.device = "cpu";
  Placer placer(model, simplified, on_cpu, budget);
  ShapeReader shapes(simplified, placer.threads());
  TextInput text{std::make_shared<TextModel>(settings, shapes, placer, model),
                 static_cast<int32_t>(settings.at("pad_id").integer()),
                 settings.at("max_length").integer(), false};
  // Any tokens will do that are not all padding.
  const text::Encoding sample{{text.pad_id, 0, 1, 2}, {0, 0, 0, 0}, {}, {}, false};
  text.pads =
      text.model->fixed_length() == 0 && text.model->allows_padding(placer, sample, text.pad_id);
  return text;
}

void take_texts(const TextInput& text, Aim& aim) {
  aim.takes_text = true;
  aim.examples = text.model->rows().examples;
  if (text.model->fixed_length() > 0) return;
  aim.other_examples.assign(aim.examples.size(), {aim.examples[0][0] + 1});
  if (aim.target.shape.size() > (aim.target.has_indices ? 0U : 1U)) {
    fail(ErrorKind::input, {"A text's outcome must be one class, or one row of numbers."},
         "For an outcome for each token, train on the ids that `ferry_tokenize()` gives.");
  }
}

std::vector<TensorType> stored_examples(const Graph& graph, const Aim& aim,
                                        const training::Machine& machine) {
  std::vector<TensorType> examples;
  examples.reserve(graph.inputs.size() + 1);
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    examples.push_back(
        {passes::storage_type(graph.inputs[i].dtype, machine.precision()), aim.examples[i]});
  }
  examples.push_back({aim.target.has_indices ? DType::i64 : machine.real_type(), aim.target.shape});
  return examples;
}

// Each is named as ferry_train()'s argument is.
Json settings_of(const Json& command, const training::Course& course, training::Method method) {
  return Json::object({{"y", crc32c_text(command.at("target").dump())},
                       {"reset", command["reset"].is_true()},
                       {"layers", crc32c_text(join(course.trained, "\n"))},
                       {"loss", command.at("loss")},
                       {"optimizer", command.at("optimizer")},
                       {"penalty", method.penalty},
                       {"momentum", method.momentum},
                       {"batch_size", command.at("batch_size").integer()},
                       {"model", course.fingerprint}});
}

Json describe_totals(const training::Totals& totals, int64_t step) {
  return Json::object(
      {{"rows", totals.rows}, {"step", step}, {"loss", totals.loss}, {"metric", totals.metric}});
}

void show_totals(const training::Totals& totals) {
  progress::set_rows(totals.rows);
  progress::set_loss(totals.rows > 0 ? totals.loss / static_cast<double>(totals.rows) : 0);
}

}  // namespace

Training::Training(const Json& command, const Model& model,
                   const std::shared_ptr<const Graph>& simplified, Placer& placer,
                   channel::Link& link)
    : model_(model) {
  progress::set_phase("Planning");
  const Settings& settings = placer.settings();
  if (!command["shared"].is_null() && !command["shared"].items().empty()) {
    fail(ErrorKind::unsupported, {"An input that is one number for all examples cannot train."},
         "Give it a row for each example.");
  }
  Aim aim = aim_in(command);
  std::optional<TextInput> text;
  if (command["text"].is_null()) {
    aim.examples = ShapeReader(simplified, 1).shapes_in(command.at("examples"));
  } else {
    take_texts(
        text.emplace(text_input_for(command["text"], model, simplified, settings, placer.budget())),
        aim);
  }
  const int64_t batch = command.at("batch_size").integer();
  const training::Method method = method_in(command);
  training::Course fresh = training::make_course(model, aim, settings.threads);
  machine_ = machine_for(placer, model.graph);
  progress::set_phase("Planning");
  trainer_ = std::make_unique<training::Trainer>(std::move(fresh), method, aim.seed,
                                                 command["keeps_best"].is_true(), *machine_);
  rows_ = std::make_unique<TrainingRows>(link, *trainer_, *machine_,
                                         stored_examples(model.graph, aim, *machine_),
                                         std::move(text), batch);
  const training::Trainer::Outlook planned = trainer_->plan(aim.examples, batch);
  placer.note_plans(planned.plans);
  const training::Course& course = trainer_->course();
  settings_ = settings_of(command, course, method);
  if (!command["checkpoint"].is_null()) resume(command["checkpoint"].string());
  const char* link_name = course.loss.link();
  for (const Json::Member& fact : std::initializer_list<Json::Member>{
           {"placement", placer.report()},
           {"new_head", course.has_new_head},
           {"output", course.output.empty() ? Json() : Json(course.output)},
           {"link", link_name != nullptr ? Json(link_name) : Json()},
           {"metric", course.loss.metric()},
           {"parameters", planned.parameters},
           {"layers", course.layers},
           {"rewrites", describe_tally(planned.rewrites)},
           {"memory", machine_->held() + trainer_->peak()},
           {"part", planned.part},
           {"has_fixed_batch", course.back.rows.fixed_batch > 0},
           {"splits_batch_norm", planned.splits_statistics},
           {"has_front", course.front.has_value()},
           {"can_store", rows_->can_store()},
           {"step", trainer_->steps()}})
    outlook_.add(fact.first, fact.second);
}

void Training::resume(const std::string& path) {
  const training::Checkpoint checkpoint = checkpoint_at(path);
  training::check_settings(checkpoint, settings_);
  trainer_->restore(checkpoint);
  outlook_.add("record", checkpoint.record);
}

Json Training::handle(const std::string& name, const Json& command) {
  if (name == "train_steps") return take_steps(command);
  if (name == "train_evaluate") return evaluate(command);
  if (name == "train_store") {
    progress::set_phase(trainer_->course().front ? "Running the frozen layers"
                                                 : "Keeping the rows");
    return Json::object({{"stored", rows_->store(command)}});
  }
  if (name == "train_keep") {
    trainer_->keep_best();
  } else if (name == "train_checkpoint") {
    write_checkpoint(command);
  } else if (name == "train_save") {
    save(command);
  } else {
    fail(ErrorKind::crash, {"The command ", quote(name), " is unknown."});
  }
  return Json::object();
}

Json Training::take_steps(const Json& command) {
  training::Totals totals;
  show_totals(totals);
  progress::set_phase("Training");
  const Json& rates = command.at("rates");
  size_t taken = 0;
  rows_->for_each_batch(command, [&](const std::vector<training::Rows>& groups) {
    trainer_->step(groups, rates.at(taken++).real(), totals);
    show_totals(totals);
  });
  return describe_totals(totals, trainer_->steps());
}

Json Training::evaluate(const Json& command) {
  training::Totals totals;
  show_totals(totals);
  progress::set_phase("Evaluating");
  rows_->for_each_batch(command, [&](const std::vector<training::Rows>& groups) {
    for (const training::Rows& group : groups) trainer_->evaluate(group, totals);
    show_totals(totals);
  });
  return describe_totals(totals, trainer_->steps());
}

void Training::write_checkpoint(const Json& command) const {
  progress::set_phase("Writing the checkpoint");
  training::Checkpoint checkpoint = trainer_->checkpoint();
  checkpoint.settings = settings_;
  checkpoint.record = text_or_empty(command["record"]);
  os::replace_file(
      command.at("path").string(), command.at("temporary").string(),
      [&](const os::Descriptor& file) { training::write_checkpoint(checkpoint, file); });
}

void Training::save(const Json& command) const {
  Model model = model_;
  model.graph = trainer_->result(command["best"].is_true(), model.has_strict_types);
  model.annotations = command.at("annotations");
  // Its answer would be that of the old weights.
  model.example_inputs.clear();
  model.example_outputs.clear();
  write_ferry(model, command);
}

Json read_record(const Json& command) {
  const training::Checkpoint checkpoint = checkpoint_at(command.at("checkpoint").string());
  return Json::object({{"record", checkpoint.record}, {"step", checkpoint.step}});
}

}  // namespace ferry::worker
