#include <cmath>
#include <cstring>
#include <numeric>

#include "os/files.h"
#include "training/row_store.h"
#include "training_support.h"

namespace ferry::test {
namespace {

using training::Aim;
using training::LossKind;
using training::Method;

Graph linear_layer(int64_t width, const char* link, DType type) {
  GraphBuilder b;
  const std::string y = b.node(
      "Gemm",
      {b.input({4, 3}), b.weight(wave({width, 3}, 1, type)), b.weight(wave({width}, 2, type))},
      {{"transB", Attribute::of_int(1)}});
  return b.finish({link != nullptr ? b.node(link, {y}) : y});
}

// Its weights are w0 and w1, then the batch norm's if it has one, and then two more.
Graph two_layers(bool has_norm, bool has_dropout, int64_t hidden = 8) {
  GraphBuilder b;
  const std::string x = b.input({1, 5});
  const std::string kernel = b.weight(wave({5, hidden}, 1));
  std::string y = b.node("Gemm", {x, kernel, b.weight(wave({hidden}, 2))});
  if (has_norm) {
    std::vector<std::string> inputs{y};
    for (const double value : {1, 0, 0, 1})
      inputs.push_back(
          b.weight(Tensor::of_reals(DType::f32, {hidden}, std::vector(hidden, value))));
    y = b.node("BatchNormalization", inputs);
  }
  y = b.node("Tanh", {y});
  if (has_dropout) y = b.node("Dropout", {y});
  const std::string last = b.weight(wave({hidden, 3}, 3));
  return b.finish({b.node("Gemm", {y, last, b.weight(wave({3}, 4))})});
}

training::Rows batch_of(int64_t count, double phase = 0) {
  Ints classes;
  for (int64_t i = 0; i < count; ++i) classes.push_back(i * i % 3);
  return {wave({count, 5}, phase), Tensor::of_ints(classes)};
}

std::string checkpoint_bytes(const training::Checkpoint& checkpoint) {
  const os::Descriptor file = os::create_memory_file("checkpoint");
  training::write_checkpoint(checkpoint, file);
  return std::string(os::map_whole(file).view);
}

}  // namespace

// The expected numbers are PyTorch's, in double precision: the last loss, and the first row's
// weights and bias after steps at the rates 0.1, 0.05 and 0.2.
TEST_CASE("optimisers and losses take PyTorch's steps") {
  struct Case {
    Method method;
    LossKind loss;
    int64_t width;
    Tensor target;
    std::vector<const char*> links;
    double last_loss;
    std::vector<double> weights;
  };
  const Case cases[] = {{Method::adamw(),
                         LossKind::cross_entropy,
                         3,
                         Tensor::of_ints({2, 0, 1, 2}),
                         {nullptr, "Softmax", "LogSoftmax"},
                         1.12973154116,
                         {0.490899498982, 0.0835443008131, -0.601168694142, 0.557888681347}},
                        {{Method::Kind::adamw, 0.3, 0.5},
                         LossKind::mse,
                         2,
                         wave({4, 2}, 4),
                         {nullptr},
                         1.59010487005,
                         {0.426276490156, 0.212785137816, -0.526431246306, 0.489509847355}},
                        {Method::sgd(),
                         LossKind::mae,
                         2,
                         wave({4, 2}, 4),
                         {nullptr},
                         1.16571589147,
                         {0.744110060763, 0.495475274883, -0.871788639342, 0.821797406673}},
                        {{Method::Kind::sgd, 0.1, 0.9},
                         LossKind::cross_entropy,
                         1,
                         Tensor::of_ints({1, 0, 0, 1}),
                         {nullptr, "Sigmoid"},
                         1.38841967992,
                         {0.495821475392, 0.325981375137, -0.579823339646, 0.64588480009}},
                        {Method::sgd(),
                         LossKind::cross_entropy,
                         2,
                         Tensor::of_reals(DType::f32, {4, 2}, {0.25, 0.75, 1, 0, 0.5, 0.5, 0, 1}),
                         {"Softmax"},
                         0.882110974937,
                         {0.839187684916, 0.414909107339, -0.946105249729, 0.77722532364}}};
  std::vector<const cpu::Kernels*> devices = cpu::usable_kernels();
  devices.insert(devices.end(), {&kWideKernels, nullptr});
  for (const Case& one : cases) {
    Aim aim = is_float(one.target.dtype()) ? aim_at_numbers({3}, {one.width})
                                           : aim_at_classes({3}, std::max<int64_t>(one.width, 2));
    aim.loss = one.loss;
    for (const char* link : one.links) {
      for (const cpu::Kernels* kernels : devices) {
        CAPTURE(one.last_loss, link != nullptr ? link : "",
                kernels != nullptr ? kernels->name : "");
        TrainingRun run(linear_layer(one.width, link, DType::f64), aim, 4, {one.method, kernels});
        training::Totals totals;
        for (const double rate : {0.1, 0.05, 0.2})
          totals = run.step({wave({4, 3}, 3), one.target}, rate);
        std::vector<double> weights;
        for (const auto& [name, weight] : run.weights()) {
          const std::vector<double> values = weight.to_reals();
          weights.insert(weight.rank() == 2 ? weights.begin() : weights.end(), values.begin(),
                         values.begin() + (weight.rank() == 2 ? 3 : 1));
        }
        const double tolerance = kernels != nullptr ? 2e-6 : 1e-11;
        CHECK(std::fabs(totals.loss / 4 - one.last_loss) < tolerance);
        CHECK(relative_error(Tensor::of_reals(DType::f64, {4}, weights),
                             Tensor::of_reals(DType::f64, {4}, one.weights)) < tolerance);
      }
    }
  }
}

TEST_CASE("threads update long weights as the reference path does") {
  const Graph graph = two_layers(false, false, 4001);
  TrainingRun fast(graph, aim_at_classes({5}, 3), 6,
                   {{Method::Kind::sgd, 0.1, 0.9}, &kWideKernels, 3});
  TrainingRun plain(graph, aim_at_classes({5}, 3), 6, {{Method::Kind::sgd, 0.1, 0.9}, nullptr});
  for (TrainingRun* run : {&fast, &plain}) {
    run->step(batch_of(6), 1e-3);
    run->step(batch_of(5, 1), 1e-3);
  }
  CHECK(largest_error(fast.weights(), plain.weights()) < 1e-5);
  CHECK(largest_error(fast.weights(), graph.weights) > 1e-4);
}

TEST_CASE("evaluating gives the loss and the metric, and changes nothing") {
  GraphBuilder b;
  const Tensor identity = Tensor::of_reals(DType::f32, {2, 2}, {1, 0, 0, 1});
  const Graph graph = b.finish({b.node("MatMul", {b.input({3, 2}), b.weight(identity)})});
  const Tensor x = Tensor::of_reals(DType::f32, {3, 2}, {1, 0, 0, 2, 3, 3.5});
  TrainingRun classes(graph, aim_at_classes({2}, 2), 3);
  const training::Totals counted = classes.evaluate({x, Tensor::of_ints({0, 1, 0})});
  CHECK(counted.metric == 2);
  CHECK(std::fabs(counted.loss - std::log1p(std::exp(-1)) - std::log1p(std::exp(-2)) -
                  std::log1p(std::exp(0.5))) < 1e-5);
  CHECK(largest_error(classes.weights(), graph.weights) == 0);
  CHECK(contains(error_of([&] {
                   classes.step({x, Tensor::of_ints({0, 2, 0})}, 1);
                 }),
                 "input: An outcome is class 2"));

  TrainingRun numbers(graph, aim_at_numbers({2}, {2}), 3);
  const Tensor y = Tensor::of_reals(DType::f32, {3, 2}, {1, 2, 0, 2, 3, -0.5});
  CHECK(std::fabs(numbers.evaluate({x, y}).loss - 10) < 1e-5);
  CHECK(numbers.evaluate({x, y}).metric == 3);
  numbers.step({x, y}, 0.1);
  CHECK(numbers.evaluate({x, y}).loss < 9.5);
}

TEST_CASE("a batch that does not fit is taken in parts, with the same result") {
  const Graph graph = two_layers(false, true, 512);
  const Aim aim = aim_at_classes({5}, 3);
  TrainingRun whole(graph, aim, 301, {Method::sgd()});
  TrainingSetup tight{Method::sgd()};
  tight.memory_limit = whole.machine.held() + whole.trainer.peak() / 3;
  TrainingRun divided(graph, aim, 301, tight);
  CHECK(whole.outlook.part == 301);
  CHECK(divided.outlook.part < 151);
  CHECK_FALSE(divided.outlook.splits_statistics);
  for (const int64_t count : {301, 301, 200}) {
    const double loss = whole.step(batch_of(count), 0.01).loss;
    CHECK(std::fabs(divided.step(batch_of(count), 0.01).loss / loss - 1) < 1e-5);
  }
  CHECK(largest_error(divided.weights(), whole.weights()) < 1e-5);
  CHECK(TrainingRun(two_layers(true, false, 512), aim, 301, tight).outlook.splits_statistics);
  tight.memory_limit = 20000;
  CHECK(contains(error_of([&] { TrainingRun(graph, aim, 301, tight); }), "memory: Holding"));
}

TEST_CASE("a batch size that is built into a model does not change its training") {
  const auto with_batch = [](int64_t declared, int64_t baked) {
    Graph graph = two_layers(false, false);
    graph.inputs[0].shape = Shape{declared, 5};
    graph.weights["sizes"] = Tensor::of_ints({baked, 5});
    graph.nodes.insert(graph.nodes.begin(), {"flat", "Reshape", 20, {"x0", "sizes"}, {"flat"}, {}});
    graph.nodes[1].inputs[0] = "flat";
    return graph;
  };
  const auto trained = [](const Graph& graph, int64_t part) {
    TrainingRun run(graph, aim_at_classes({5}, 3), 7, {Method::sgd()});
    CHECK(run.outlook.part == part);
    run.step(batch_of(7), 0.5);
    run.step(batch_of(2, 1), 0.5);
    NamedTensors weights = run.weights();
    weights.erase("sizes");
    return weights;
  };
  const NamedTensors expected = trained(with_batch(kOpenSize, -1), 7);
  CHECK(largest_error(trained(with_batch(1, -1), 7), expected) == 0);
  CHECK(largest_error(trained(with_batch(1, 1), 1), expected) < 1e-6);
  CHECK(largest_error(trained(with_batch(4, 4), 4), expected) < 1e-6);
}

TEST_CASE("frozen layers keep their weights and statistics") {
  const Graph graph = two_layers(true, false);
  const auto changed_by = [&](Aim::Scope scope, std::vector<std::string> layers, bool has_front) {
    Aim aim = aim_at_classes({5}, 3);
    aim.scope = scope;
    aim.layers = std::move(layers);
    TrainingRun run(graph, aim, 6);
    CHECK(run.trainer.course().front.has_value() == has_front);
    run.step(batch_of(6), 0.1);
    std::vector<std::string> changed;
    for (const auto& [name, weight] : run.weights()) {
      if (relative_error(weight, graph.weights.at(name)) != 0) changed.push_back(name);
    }
    return join(changed, " ");
  };
  CHECK(changed_by(Aim::Scope::all, {}, false) == "w0 w1 w2 w3 w4 w5 w6 w7");
  CHECK(changed_by(Aim::Scope::head, {}, true) == "w6 w7");
  CHECK(changed_by(Aim::Scope::named, {"v0"}, false) == "w0 w1");
  CHECK(changed_by(Aim::Scope::named, {"v1"}, true) == "w2 w3 w4 w5");
}

TEST_CASE("a batch norm is never left with one row") {
  const Graph graph = two_layers(true, false);
  TrainingRun run(graph, aim_at_classes({5}, 3), 6);
  CHECK(run.step(batch_of(1), 0.1).rows == 1);
  CHECK(run.trainer.steps() == 1);
  CHECK(largest_error(run.weights(), graph.weights) == 0);
  CHECK(starts_with(error_of([&] { TrainingRun(graph, aim_at_classes({5}, 3), 1); }), "input: "));
}

TEST_CASE("a dropout before the head drops, and one in the front does not") {
  Aim aim = aim_at_classes({5}, 3);
  aim.scope = Aim::Scope::head;
  const auto drops = [&](const Graph& graph) {
    TrainingRun run(graph, aim, 6);
    const double at_rest = run.evaluate(batch_of(6)).loss;
    return std::fabs(run.step(batch_of(6), 0).loss - at_rest) > 1e-4;
  };
  Graph graph = two_layers(false, true);
  CHECK(drops(graph));
  std::swap(graph.nodes[1].op, graph.nodes[2].op);
  CHECK_FALSE(drops(graph));
}

TEST_CASE("a loss or a weight that is not finite stops the training") {
  const Graph graph = linear_layer(2, nullptr, DType::f32);
  for (const cpu::Kernels* kernels : {&kWideKernels, static_cast<const cpu::Kernels*>(nullptr)}) {
    TrainingRun run(graph, aim_at_numbers({3}, {2}), 1, {Method::sgd(), kernels});
    const Tensor missing = Tensor::of_reals(DType::f32, {1, 2}, {0, NAN});
    CHECK(error_of([&] {
            run.step({wave({1, 3}, 0), missing}, 0.1);
          }) == "training: The loss was not finite at step 1.");
    CHECK(largest_error(run.weights(), graph.weights) == 0);
    CHECK(contains(error_of([&] {
                     run.step({wave({1, 3}, 0), wave({1, 2}, 0)}, HUGE_VAL);
                   }),
                   "training: A weight"));
  }
}

TEST_CASE("training goes on from a checkpoint to the same weights") {
  const Graph graph = two_layers(true, true);
  Aim aim = aim_at_classes({5}, 3);
  aim.seed = {3, 4};
  aim.resets = true;
  TrainingRun first(graph, aim, 6);
  first.step(batch_of(6), 0.1);
  first.trainer.keep_best();
  first.step(batch_of(6, 1), 0.1);
  const std::string bytes = checkpoint_bytes(first.trainer.checkpoint());
  aim.seed = {5, 6};
  TrainingRun second(graph, aim, 6);
  CHECK(second.trainer.course().fingerprint == first.trainer.course().fingerprint);
  CHECK(largest_error(second.weights(), first.weights()) > 0.1);
  second.trainer.restore(training::read_checkpoint(bytes_of(bytes)));
  for (TrainingRun* run : {&first, &second}) {
    run->step(batch_of(6, 2), 0.1);
    run->step(batch_of(3, 3), 0.1);
  }
  CHECK(second.trainer.steps() == 4);
  CHECK(largest_error(second.weights(), first.weights()) == 0);
  CHECK(largest_error(second.weights(true), first.weights(true)) == 0);
  CHECK(largest_error(first.weights(true), first.weights()) > 0.01);
}

// The fixture is never written again, so that checkpoints of its version are known to resume.
TEST_CASE("a checkpoint of version 1 holds what two steps give") {
  Aim aim = aim_at_classes({5}, 3);
  aim.seed = {3, 4};
  aim.resets = true;
  const Graph graph = two_layers(true, true);
  TrainingRun again(graph, aim, 6, {{Method::Kind::sgd, 0, 0.9}});
  again.step(batch_of(6), 0.1);
  again.trainer.keep_best();
  again.step(batch_of(6, 1), 0.1);
  const Json settings = Json::object({{"model", again.trainer.course().fingerprint}});
  const training::Checkpoint kept =
      training::read_checkpoint(file_bytes(FERRY_FIXTURES "/checkpoint-1.safetensors"));
  training::check_settings(kept, settings);
  CHECK((kept.step == 2 && kept.seed == aim.seed && kept.record == "{}"));
  TrainingRun resumed(graph, aim, 6, {{Method::Kind::sgd, 0, 0.9}, nullptr});
  resumed.trainer.restore(kept);
  for (TrainingRun* run : {&again, &resumed}) run->step(batch_of(6, 2), 0.1);
  CHECK(largest_error(resumed.weights(), again.weights()) < 1e-4);
  CHECK(largest_error(resumed.weights(true), again.weights(true)) < 1e-4);
}

TEST_CASE("a checkpoint that is damaged, newer or another's is refused") {
  const training::Checkpoint checkpoint{Json::object({{"loss", "mse"}, {"model", "a"}}),
                                        {1, 2},
                                        7,
                                        "{}",
                                        {{"weight/w", wave({2}, 0)}}};
  const std::string bytes = checkpoint_bytes(checkpoint);
  const auto error_for = [](const std::string& file) {
    return error_of([&] { training::read_checkpoint(bytes_of(file)); });
  };
  CHECK(error_for(bytes) == "no error");
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::string flipped = bytes;
    flipped[i] ^= 1;
    CAPTURE(i);
    CHECK(starts_with(error_for(flipped), "format: "));
    CHECK(starts_with(error_for(bytes.substr(0, i)), "format: "));
  }
  std::string newer = bytes;
  newer[newer.find("checkpoint\":\"1") + 13] = '2';
  CHECK(contains(error_for(newer), "version 2, which is newer"));
  CHECK(contains(error_for("name,value\n1,2\n"), "is not a checkpoint"));
  const auto error_with = [&](const char* loss, const char* model) {
    return error_of([&] {
      training::check_settings(checkpoint, Json::object({{"loss", loss}, {"model", model}}));
    });
  };
  CHECK(error_with("mse", "a") == "no error");
  CHECK(error_with("mae", "a") == "input: The checkpoint was made with another `loss`.");
  CHECK(error_with("mse", "b") == "input: The checkpoint was made for another model.");
}

TEST_CASE("kept rows come back from memory and from a file") {
  const ScratchFolder folder;
  const int64_t width = 1 << 18;  // four such rows fill a block
  const training::Rows rows{Tensor(DType::f32, {7, width - 2}),
                            Tensor::of_ints({0, 1, 2, 3, 4, 5, 6})};
  std::iota(rows[0].data<float>(), rows[0].data<float>() + rows[0].count(), 0.0F);
  for (const int64_t most : {0, 5 << 20, 50 << 20}) {
    training::Machine machine(nullptr, nullptr, {});
    const std::string path = cat({folder.path(), "/rows", most});
    training::RowStore store(machine, path, most);
    store.append(training::some_rows(rows, 0, 3), 0);
    store.append(training::some_rows(rows, 3, 4), 0);
    CHECK(machine.held() <= most);
    CHECK((os::kind_of(path) == os::PathKind::file) == (most < 8 << 20));
    const Ints numbers{6, 0, 4, 3};
    const training::Rows found = training::make_rows(training::examples_of(rows), 4);
    store.gather(numbers.data(), found);
    CHECK(found[1].to_ints() == numbers);
    for (int64_t i = 0; i < 4; ++i) {
      CHECK(std::memcmp(training::some_rows(found[0], i, 1).data(),
                        training::some_rows(rows[0], numbers[i], 1).data(), (width - 2) * 4) == 0);
    }
    CHECK(starts_with(error_of([&] { store.gather(Ints{0, 1, 2, 7}.data(), found); }), "crash"));
  }
}

}  // namespace ferry::test
