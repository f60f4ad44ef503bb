// A simulated job in which 10,000 peers send to one rank. Both ends of each link are in this lane,
// and run the engine's own protocols.
#include <algorithm>
#include <deque>
#include <mutex>
#include <vector>

#include "mpixx/core/engine/protocol/receive.hpp"
#include "test/engine/support.hpp"

namespace mpixx::test {
namespace {

using namespace detail;  // NOLINT(google-build-using-namespace)

struct packet {
  detail::link* arrives_on;
  packet_header header;
  std::vector<std::byte> payload;
};
std::deque<packet> wire;

class simulated_link final : public detail::link {
 public:
  explicit simulated_link(process_id other)
      : link{other, {.smallest_fragment = 16 << 10, .largest_fragment = 16 << 10}} {}

  std::byte* reserve(std::size_t bytes) override {
    space_.resize(bytes + 1);
    return space_.data();
  }
  void commit(const packet_header& header, std::size_t /*bytes*/, bool /*may_batch*/) override {
    space_.pop_back();
    wire.push_back({far_end, header, std::exchange(space_, {})});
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

  simulated_link* far_end = nullptr;

 private:
  std::vector<std::byte> space_;
};

struct crowd : ring {
  static constexpr int senders = 10'000;
  static constexpr std::size_t limit = 64 << 20;

  crowd() {
    main.peers.credit = credit_pool{limit, senders + 1};
    for (int each = 0; each < senders; ++each) {
      // A lane keeps its peers for ever, so their links are never deleted.
      auto* const near = new simulated_link{main.self()};
      near->far_end = new simulated_link{main.self()};
      near->far_end->far_end = near;
      routes.push_back(&main.peers.on(*near));
    }
  }

  void deliver() {
    while (!wire.empty() || main.peers.flush_backlog()) {
      if (wire.empty()) continue;
      const packet first = std::move(wire.front());
      wire.pop_front();
      main.peers.receive(*first.arrives_on, first.header, first.payload);
    }
  }

  [[nodiscard]] envelope key_of(int sender) const { return {comm.context.value(), sender, 0}; }

  const send_operation& send(int sender, std::size_t bytes) {
    sends.emplace_back(*routes[sender], key_of(sender), buffer::of_bytes(data.data(), bytes), false)
        .start();
    deliver();
    return sends.back();
  }

  std::size_t receive(int sender) {
    receive_operation receiving{main, key_of(sender), buffer::of_bytes(got.data(), got.size())};
    receiving.start();
    deliver();
    return receiving.done() ? receiving.outcome.bytes : 0;
  }

  lane& main = comm.engine;
  std::scoped_lock<lane> held{main};
  std::vector<peer*> routes;
  std::deque<send_operation> sends;
  std::vector<std::byte> data = std::vector<std::byte>(64 << 10);
  std::vector<std::byte> got = data;
};

TEST_CASE_METHOD(crowd, "10,000 senders stay within the limit, and credit follows the traffic") {
  // A first send that is over its sender's share still completes before it is received.
  CHECK(send(0, 30'000).done());
  CHECK(receive(0) == 30'000);

  // All send, and nothing is received. That is 180 MB, which 256 KiB of credit each would admit.
  // On the way the receiver stays idle for so long that it lends to all, lest they deadlock.
  constexpr int rounds = 6;
  for (int round = 0; round < rounds; ++round) {
    for (int sender = 0; sender < senders; ++sender) send(sender, 3000);
    for (int reviews = 0; (round == 3 || round == 5) && reviews < 6; ++reviews) {
      credit_loans::review(main);
      deliver();
    }
  }
  CHECK(std::ranges::all_of(sends, [](const send_operation& each) { return each.done(); }));
  CHECK(instruments.unexpected_bytes.peak.value() <= limit);
  CHECK(instruments.unexpected_bytes.peak.value() > limit / 2);
  int whole = 0;
  for (int round = 0; round < rounds; ++round) {
    for (int sender = 0; sender < senders; ++sender) whole += receive(sender) == 3000 ? 1 : 0;
  }
  REQUIRE(whole == rounds * senders);

  // Others hold the pool. They fall silent, and the last sender goes on with long messages.
  for (int round = 0; round < 4; ++round) {
    std::this_thread::sleep_for(credit_pool::lease);
    for (int each = 0; each < 1000; ++each) {
      send(senders - 1, 60'000);
      REQUIRE(receive(senders - 1) == 60'000);
    }
  }
  const std::uint64_t starved = instruments.rendezvous_for_lack_of_credit.value();
  for (int each = 0; each < 100; ++each) {
    send(senders - 1, 60'000);
    receive(senders - 1);
  }
  CHECK(instruments.rendezvous_for_lack_of_credit.value() == starved);

  std::size_t credit = 0;
  for (const peer* sender : routes) credit += sender->credit;
  CHECK(credit <= limit);
}

TEST_CASE_METHOD(crowd, "with no loan asked for, a thousand peers each take a long message") {
  for (int sender = 0; sender < 1000; ++sender) REQUIRE(send(sender, 40'000).done());
  for (int sender = 0; sender < 1000; ++sender) REQUIRE(receive(sender) == 40'000);
}

}  // namespace
}  // namespace mpixx::test
