// The worker process. R starts it with its own process id as the only argument, and with the
// descriptors that channel.h lists. With a platform's name and more arguments, it is a worker's
// probe of a GPU.
#include <cstdlib>
#include <system_error>
#include <thread>

#include "core/strings.h"
#include "os/subordinate.h"
#include "worker/devices.h"
#include "worker/log.h"
#include "worker/session.h"

namespace ferry::worker {
namespace {

[[noreturn]] void serve(channel::Link& link, Session& session) {
  for (;;) {
    const Json command = link.receive();
    progress::set_rows(0);
    progress::set_phase("Working");
    Json reply = Json::object({{"serial", command["serial"]}});
    try {
      Json result = session.handle(command);
      if (Json strings = link.strings().list(); !strings.items().empty())
        result.add("strings", std::move(strings));
      reply.add("result", std::move(result));
    } catch (const StalePlan&) {
      reply.add("error", Json::object({{"is_stale", true}}));
    } catch (const runtime::Mismatch& error) {
      reply.add("error", channel::error_to_json(error)).add("status", "mismatch");
    } catch (const std::exception&) {
      reply.add("error", channel::error_to_json(channel::current_error()));
    }
    progress::set_phase("");
    link.send(reply);
    if (!session.has_unfetched()) drop_unheld_texts();
  }
}

// Ends the process even while the main thread is busy, where the system has no signal for that.
void exit_on_hang_up() {
  try {
    std::thread([] {
      const os::Descriptor socket = os::Descriptor::inherited(channel::kSocketFd);
      os::wait_for_hang_up(socket);
      std::_Exit(EXIT_SUCCESS);
    }).detach();
  } catch (const std::system_error&) {
    log_line({"No thread could be started to watch R."});
  }
}

int run_worker(const char* executable, int parent) {
  if (!os::become_subordinate(parent, channel::kModelFileFd)) return EXIT_FAILURE;
  channel::Channel channel = channel::Channel::inherited();
  progress::publish_to(&channel.record());
  os::on_fault(progress::claim_layer);
  exit_on_hang_up();
  channel::Link link(channel);
  Session session(link, os::Descriptor::inherited(channel::kModelFileFd), executable);
  try {
    serve(link, session);
  } catch (const channel::ParentGone&) {
    return EXIT_SUCCESS;
  }
}

}  // namespace
}  // namespace ferry::worker

int main(int argc, char** argv) {
  using ferry::worker::log_line;
  try {
    const std::optional<int64_t> parent = argc > 1 ? ferry::parse_integer(argv[1]) : std::nullopt;
    if (parent && argc == 2) return ferry::worker::run_worker(argv[0], static_cast<int>(*parent));
    if (const auto* platform = parent ? ferry::worker::platform_named(argv[2]) : nullptr)
      return platform->run_probe(static_cast<int>(*parent), {argv + 3, argv + argc});
    log_line({"This is a helper of the R package ferry, which starts it when needed."});
  } catch (const std::exception& error) {
    log_line({error.what()});
  }
  return EXIT_FAILURE;
}
