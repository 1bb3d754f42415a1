#include "worker/image.h"

#include <algorithm>

#include "formats/ferry/ferry_file.h"
#include "formats/load.h"
#include "ops/operator.h"
#include "os/files.h"
#include "os/host.h"
#include "worker/log.h"

namespace ferry::worker {

void import_to_image(const std::string& path, std::optional<int64_t> iteration,
                     int64_t memory_limit, const os::Descriptor& image) {
  progress::set_phase("Reading the model");
  const formats::Source source = formats::locate(path, iteration);
  log_line({"Reading ",
            quote(os::file_name_of(source.params_path.empty() ? source.path : source.params_path)),
            "."});
  const Model model = formats::read_model(source);
  ops::check_support(model.graph);

  progress::set_phase("Copying the weights");
  const formats::FerryImage layout(model);
  const int64_t allowed = std::min(memory_limit, kBaseMemory + os::Host().free_memory());
  if (kBaseMemory + layout.size() > allowed)
    fail_memory("Holding the model", kBaseMemory + layout.size(), allowed);
  layout.write_to(image);
  os::seal(image);
}

}  // namespace ferry::worker
