#include "formats/mxnet/checkpoint.h"

#include "formats/mxnet/params.h"
#include "formats/mxnet/translation.h"
#include "os/files.h"
#include "os/memory.h"
#include "passes/inspection.h"
#include "passes/program.h"
#include "passes/simplify.h"

namespace ferry::formats::mxnet {
namespace {

constexpr std::string_view kSymbolSuffix = "-symbol.json";
constexpr std::string_view kParamsSuffix = ".params";
constexpr std::string_view kPairRemedy =
    "A checkpoint is two files in one folder, named PREFIX-symbol.json and PREFIX-0000.params.";

// Splits "PREFIX-0003.params" into its prefix and its iteration.
std::optional<std::pair<std::string, int64_t>> split_params_name(std::string_view name) {
  const size_t dash = name.rfind('-');
  if (!ends_with(name, kParamsSuffix) || dash == std::string_view::npos) return std::nullopt;
  const auto iteration =
      parse_integer(name.substr(dash + 1, name.size() - kParamsSuffix.size() - dash - 1));
  if (!iteration) return std::nullopt;
  return std::pair{std::string(name.substr(0, dash)), *iteration};
}

// Paths of the parameter files, by iteration.
std::map<int64_t, std::string> find_iterations(const std::string& prefix) {
  const std::string folder = os::folder_of(prefix);
  std::map<int64_t, std::string> found;
  for (const std::string& name : os::list_folder(folder)) {
    const auto parts = split_params_name(name);
    if (parts && parts->first == os::file_name_of(prefix))
      found[parts->second] = cat({folder, "/", name});
  }
  return found;
}

// Runs `read` on a file of the pair, and names that file in any error.
template <class Read>
auto read_part(const std::string& path, Read read) {
  try {
    return read(os::map_whole(os::open_regular_file(path)));
  } catch (Error& error) {
    error.details.push_back(cat({"The fault is in ", quote(os::file_name_of(path)), "."}));
    throw;
  }
}

Checkpoint locate_by_prefix(const std::string& prefix, std::optional<int64_t> iteration) {
  const std::string symbol = cat({prefix, kSymbolSuffix});
  if (os::kind_of(symbol) == os::PathKind::missing) {
    fail(ErrorKind::format,
         {"Its symbol file, ", quote(os::file_name_of(symbol)), ", does not exist."}, kPairRemedy);
  }
  const auto found = find_iterations(prefix);
  if (found.empty()) fail(ErrorKind::format, {"It has no .params file."}, kPairRemedy);
  const auto chosen = iteration ? found.find(*iteration) : std::prev(found.end());
  if (chosen == found.end()) {
    fail(ErrorKind::format, {"It has no .params file for iteration ", iteration.value_or(0), "."},
         cat({"Leave out `iteration` to load the highest, which is ", found.rbegin()->first, "."}));
  }
  return {symbol, chosen->second};
}

Checkpoint locate_by_symbol(const std::string& path, std::optional<int64_t> iteration) {
  if (!ends_with(path, kSymbolSuffix)) {
    fail(ErrorKind::format, {"It holds JSON, but is not named as an MXNet symbol file is."},
         kPairRemedy);
  }
  return locate_by_prefix(path.substr(0, path.size() - kSymbolSuffix.size()), iteration);
}

Checkpoint locate_by_params(const std::string& path, std::optional<int64_t> iteration) {
  const auto parts = split_params_name(path);
  if (!parts)
    fail(ErrorKind::format, {"It holds MXNet weights, but its name points to no symbol file."},
         kPairRemedy);
  Checkpoint checkpoint = locate_by_prefix(parts->first, iteration);
  if (!iteration) checkpoint.params_path = path;
  return checkpoint;
}

// Whether the layers' sizes suit the weights: for the example's shape, or else for some square
// image.
bool sizes_suit_weights(const Model& model, std::optional<Shape> example) {
  ops::check_support(model.graph);
  const Graph graph = passes::simplify(model.graph);
  if (graph.inputs.size() != 1) return false;
  if (!example) {
    const Shape pattern = passes::implied_shape(graph, graph.inputs[0]).value_or(Shape{});
    return !passes::square_sides_that_run(graph, pattern).empty();
  }
  example->insert(example->begin(), 1);
  return passes::try_specialize(graph, {*example}).has_value();
}

// Takes the older reading of a symbol only if the weights rule out today's.
Model likeliest(std::vector<Model> readings, const Source& source) {
  const bool is_older = readings.size() > 1 && !sizes_suit_weights(readings[0], source.example) &&
                        sizes_suit_weights(readings[1], source.example);
  if (is_older) source.log({"Its pooling rounds up, as MXNet's did until July 2016."});
  return std::move(readings[is_older ? 1 : 0]);
}

}  // namespace

bool looks_like_checkpoint(std::string_view start) {
  return looks_like_params(start) || starts_with(trim(without_byte_order_mark(start)), "{");
}

bool is_prefix(const std::string& path) {
  return os::kind_of(cat({path, kSymbolSuffix})) != os::PathKind::missing ||
         !find_iterations(path).empty();
}

Checkpoint locate(const std::string& path, std::optional<int64_t> iteration) {
  const os::PathKind kind = os::kind_of(path);
  // A folder may share its name with the checkpoint beside it.
  if (kind == os::PathKind::missing || kind == os::PathKind::folder)
    return locate_by_prefix(path, iteration);
  return looks_like_params(first_bytes(path)) ? locate_by_params(path, iteration)
                                              : locate_by_symbol(path, iteration);
}

Model read_checkpoint(const Source& source) {
  const Checkpoint files = locate(source.path, source.iteration);
  source.log_reading(files.params_path);
  const Symbol symbol =
      read_part(files.symbol_path, [](const Bytes& bytes) { return read_symbol(bytes.view); });
  return likeliest(import_symbol(symbol, read_part(files.params_path, read_params)), source);
}

Model read_held_symbol(const Json& symbol, const NamedTensors& params, const Source& source) {
  return likeliest(import_symbol(read_symbol(symbol.string()), params), source);
}

}  // namespace ferry::formats::mxnet
