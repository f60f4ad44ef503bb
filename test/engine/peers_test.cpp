// The peer table, the progress loop and the helper thread, over a link that the test controls.
#include <array>
#include <atomic>
#include <mutex>
#include <vector>

#include "mpixx/core/engine/lane.hpp"
#include "test/engine/support.hpp"

namespace mpixx::test {
namespace {

using namespace detail;  // NOLINT(google-build-using-namespace)

class scripted_link final : public detail::link {
 public:
  explicit scripted_link(process_id other)
      : link{other, {.smallest_fragment = 64, .largest_fragment = 64}} {}

  std::byte* reserve(std::size_t /*bytes*/) override { return room > 0 ? space_.data() : nullptr; }
  void commit(const packet_header& header, std::size_t /*bytes*/, bool /*may_batch*/) override {
    words.push_back(header.word);
    --room;
  }
  remote_key expose(std::span<std::byte> /*to*/, bool /*on_device*/,
                    bulk_transfer& /*transfer*/) override {
    return {};
  }
  write_result write(std::span<const std::byte> /*from*/, bool /*on_device*/,
                     std::span<const std::byte> /*key*/, bulk_transfer& /*transfer*/) override {
    return write_result::refused;
  }
  [[nodiscard]] traffic_counts traffic() const noexcept override { return {}; }
  [[nodiscard]] bool may_be_gone() const noexcept override { return false; }
  void wake_helper() override { ++wakes; }

  std::atomic<int> room = 0;  ///< In packets.
  std::vector<std::uint64_t> words;
  int wakes = 0;

 private:
  std::array<std::byte, 64> space_{};
};

/// A lane keeps its peers for ever, so their links are never deleted.
struct scripted : ring {
  void send_numbers(std::uint64_t count) {
    for (std::uint64_t number = 0; number < count; ++number) {
      main.peers.on(path).send_fields(header_of(packet_kind::credit, number));
    }
  }

  lane& main = comm.engine;
  scripted_link& path = *new scripted_link{main.self()};
};

TEST_CASE_METHOD(scripted, "a packet goes to its kind's handler, with its link's one peer") {
  static const peer* heard_from = nullptr;
  const std::scoped_lock held{main};
  main.peers.set_handler(
      packet_kind::farewell,
      [](peer& from, const packet_header&, std::span<const std::byte>) { heard_from = &from; });
  const std::size_t before = main.peers.all().size();
  main.peers.receive(path, header_of(packet_kind::farewell), {});
  CHECK(heard_from == &main.peers.on(path));
  CHECK(main.peers.all().size() == before + 1);
}

TEST_CASE_METHOD(scripted, "a backlog is listed once, and leaves in order as the link has room") {
  const std::scoped_lock held{main};
  send_numbers(3);
  CHECK(main.peers.with_backlog().size() == 1);
  CHECK_FALSE(main.loop.poll());
  path.room = 2;
  CHECK(main.loop.poll());
  CHECK(main.has_backlog());
  path.room = 1;
  CHECK(main.loop.poll());
  CHECK_FALSE(main.has_backlog());
  CHECK(path.words == std::vector<std::uint64_t>{0, 1, 2});
}

TEST_CASE_METHOD(scripted, "a peer is woken only while it must act") {
  const std::scoped_lock held{main};
  peer& other = main.peers.on(path);
  other.expect_action();
  other.expect_action();
  other.action_done();
  main.peers.wake_awaited();
  CHECK(path.wakes == 1);
  other.action_done();
  main.peers.wake_awaited();
  CHECK(path.wakes == 1);
  CHECK(main.peers.awaited().empty());
}

TEST_CASE_METHOD(scripted, "the helper thread sends a backlog that the program has left") {
  std::unique_lock held{main};
  send_numbers(3);
  held.unlock();
  path.room = 3;
  compute_until([&] { return path.room == 0; });
  held.lock();
  CHECK(path.words == std::vector<std::uint64_t>{0, 1, 2});
}

}  // namespace
}  // namespace mpixx::test
