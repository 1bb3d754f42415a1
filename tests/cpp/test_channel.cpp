#include <thread>

#include "channel/batch_cursor.h"
#include "channel/link.h"
#include "support.h"

using namespace ferry;
using namespace ferry::test;
using channel::Channel;

namespace {

std::string frame(std::string_view kind, uint32_t length, std::string_view payload = "") {
  return cat({kind, std::string_view(reinterpret_cast<const char*>(&length), 4), payload});
}

std::string reaction_to(const std::string& bytes) {
  auto sockets = os::socket_pair();
  os::send_some(sockets.second, bytes);
  Channel parent(std::move(sockets.first), os::allocate_pages(Channel::kSharedBytes),
                 channel::Side::parent);
  return error_of([&] { parent.pump(); });
}

}  // namespace

TEST_CASE("a tensor far larger than the ring crosses it, and padding does not") {
  auto ends = parent_and_worker();
  const Tensor sent = random_tensor({5, 701, 3, 101}, DType::f64);
  const Tensor received(DType::f64, sent.shape());
  std::thread writer([&] {
    channel::Link link(ends.first);
    link.write_rows(sent, 4, Tensor(DType::f64, sent.shape()).data());
    link.send(Json::object({{"done", true}}));
  });
  channel::Link link(ends.second);
  link.read_rows(received, 4, Tensor(DType::f64, sent.shape()).data());
  CHECK(link.receive().at("done").boolean());
  writer.join();

  const int64_t row = sent.count() / 5;
  CHECK(std::equal(sent.data<double>(), sent.data<double>() + 4 * row, received.data<double>()));
  CHECK(std::equal(sent.data<double>(), sent.data<double>() + row,
                   received.data<double>() + 4 * row));
}

TEST_CASE("every length that the other side states is checked") {
  CHECK(reaction_to(frame("FRYM", 2, "{}") + frame("FRYS", Channel::kSlotBytes)) == "no error");
  std::string too_many_slots;
  for (int i = 0; i <= Channel::kSlots; ++i) too_many_slots += frame("FRYS", 8);
  for (const std::string& garbage :
       {std::string("no frame at all"), frame("FRYM", 0xFFFFFFFF), frame("FRYM", 2, "[]"),
        frame("FRYM", 1, "{"), frame("FRYS", 0), frame("FRYS", Channel::kSlotBytes + 1),
        frame("FRYF", 0), too_many_slots}) {
    CHECK(starts_with(reaction_to(garbage), "crash: The worker sent "));
  }
}

TEST_CASE("a message that the other side would refuse is not sent") {
  const auto nested = [](int levels) {
    Json json = Json::array();
    for (int level = 1; level < levels; ++level) json = Json::object({{"inner", json}});
    return json;
  };
  auto ends = parent_and_worker();
  channel::Link sender(ends.first);
  CHECK(contains(error_of([&] { sender.send(nested(129)); }), "limit of 128 levels of nesting"));
  sender.send(nested(128));
  CHECK(channel::Link(ends.second).receive().dump() == nested(128).dump());
}

TEST_CASE("arrays cross batch by batch, and column by column within a batch") {
  channel::BatchCursor cursor({{3, 2}, {3, 0}, {3, 1}}, 2);
  std::string order;
  while (!cursor.is_done()) {
    const size_t array = cursor.array();
    cursor.advance(3, [&](channel::Patch patch) {
      for (int64_t i = 0; i < patch.columns * patch.rows; ++i)
        order += cat({array, patch.column + i / patch.rows, patch.row + i % patch.rows, " "});
    });
  }
  CHECK(order == "000 001 010 011 200 201 002 012 202 ");
  CHECK(channel::BatchCursor({{0, 4}}, 2).is_done());
}
