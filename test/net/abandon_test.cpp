// The fabric transport beside a peer that dies or falls silent.
//
// Three ranks' transports live in this one process. A silent rank is not polled, and a dead one is
// destroyed. The tests hold for every provider, unless they say otherwise.
#include <poll.h>

#include <algorithm>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <chrono>
#include <cstdlib>
#include <map>
#include <memory>
#include <vector>

#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/net/fabric.hpp"
#include "mpixx/core/net/faults/hindrance.hpp"
#include "mpixx/core/transport/rdma.hpp"

namespace mpixx::detail {
namespace {

using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;

constexpr int ranks = 3;
constexpr std::size_t large = std::size_t{32} << 20;  // No socket holds so much.

bool is_on_the_double() { return std::getenv("FABRIC_DOUBLE_AS") != nullptr; }
std::size_t longest_transfer() { return is_on_the_double() ? 1 << 20 : large; }

class member final : public job, public packet_receiver {
 public:
  member(int rank, std::map<int, std::string>& addresses) : addresses_{addresses} {
    rank_ = rank;
    size_ = ranks;
    local_ranks_ = {0, 1, 2};
    network = open_fabric(*this, {.job = 1, .rank = rank});
  }

  link& to(int rank) {
    link& path = network->connect({.job = 1, .rank = rank});
    path.owner = this;
    return path;
  }

  bool send(int rank, std::size_t bytes = 8) {
    std::byte* const room = to(rank).reserve(bytes);
    if (room == nullptr) return false;
    std::fill_n(room, bytes, std::byte{});
    to(rank).commit({}, bytes, false);
    return true;
  }

  bool send_longest(int rank) { return send(rank, to(rank).limits().largest_fragment); }

  /// Polls as a rank that is about to sleep does, so that the transport's upkeep runs.
  void poll() {
    wake_sources sources;
    network->prepare_to_sleep(listener::caller, sources);
    network->poll(*this);
  }

  std::unique_ptr<transport> network;
  std::array<int, ranks> heard{};

 private:
  void receive(link& from, const packet_header&, std::span<const std::byte>) override {
    ++heard[from.other().rank];
  }
  int program_number() override { return 0; }
  void publish(std::string_view, std::string_view bytes) override { addresses_[rank_] = bytes; }
  std::optional<std::string> look_up(int rank, std::string_view) override {
    return addresses_.at(rank);
  }
  void barrier() override {}
  pmi_message request_name_service(const pmi_message& request) override { return request; }
  std::vector<int> find_machines() override { return {0, 0, 0}; }

  std::map<int, std::string>& addresses_;
};

struct counted_transfer final : bulk_transfer {
  void moved(std::size_t bytes) override { calls.push_back(bytes); }
  std::vector<std::size_t> calls;
};

struct trio {
  template <class Condition>
  void poll_until(std::initializer_list<member*> running, Condition done) {
    for (const auto end = clock::now() + 30s; !done();) {
      if (clock::now() > end) FAIL("nothing more happens");
      for (member* each : running) each->poll();
    }
  }

  void poll_for(std::initializer_list<member*> running, clock::duration time) {
    poll_until(running,
               [end = clock::now() + time] { return ::poll(nullptr, 0, 1), clock::now() > end; });
  }

  void exchange(member& first, member& second) {
    for (const auto& [from, to] : {std::pair{&first, &second}, std::pair{&second, &first}}) {
      const int before = to->heard[from->rank()];
      REQUIRE(from->send(to->rank()));
      poll_until({from, to}, [&] { return to->heard[from->rank()] > before; });
    }
  }

  /// Connects the two, by either end, and waits until both lend memory to their provider.
  void meet() {
    GENERATE(true, false) ? exchange(survivor, victim) : exchange(victim, survivor);
    std::vector<std::byte> memory(100);
    counted_transfer unused;
    for (link* path : {&survivor.to(1), &victim.to(0)}) {
      poll_until({&survivor, &victim},
                 [&] { return !path->expose(memory, false, unused).empty(); });
      path->revoke(unused);
    }
    poll_for({&survivor, &victim}, 5ms);
    REQUIRE(unused.calls.empty());
  }

  remote_key expose(link& path, std::span<std::byte> memory, bulk_transfer& transfer) {
    remote_key key;
    poll_until({}, [&] { return !(key = path.expose(memory, false, transfer)).empty(); });
    return key;
  }

  std::map<int, std::string> addresses;
  // These outlive the transports, which may have them.
  std::vector<std::byte> source = std::vector(longest_transfer(), std::byte{1});
  std::vector<std::byte> target = std::vector(longest_transfer(), std::byte{0});
  counted_transfer sending, receiving;
  member survivor{0, addresses}, victim{1, addresses}, bystander{2, addresses};
};

TEST_CASE_METHOD(trio, "a receive that nothing has matched ends when its link is abandoned") {
  meet();
  expose(survivor.to(1), target, receiving);
  survivor.to(1).abandon();
  CHECK(receiving.calls == std::vector{target.size()});
  poll_for({&survivor}, 10ms);
  CHECK(receiving.calls.size() == 1);
  CHECK(moving_data::count == 0);
  CHECK(survivor.to(1).expose(target, false, receiving).empty());
}

TEST_CASE_METHOD(trio, "the rest of a message is not stored once its link is abandoned", "[real]") {
  meet();
  const remote_key key = expose(survivor.to(1), target, receiving);
  REQUIRE(victim.to(0).write(source, false, key, sending) == write_result::posted);
  poll_until({&victim, &survivor}, [&] { return target.front() == std::byte{1}; });
  REQUIRE(receiving.calls.empty());
  survivor.to(1).abandon();
  CHECK(receiving.calls == std::vector{target.size()});
  std::ranges::fill(target, std::byte{2});
  poll_for({&victim, &survivor}, 100ms);
  CHECK(std::ranges::count(target, std::byte{2}) == std::ssize(target));
  exchange(survivor, bystander);
}

TEST_CASE_METHOD(trio, "the rest of a message is not read once its link is abandoned", "[real]") {
  meet();
  const remote_key key = expose(victim.to(0), target, receiving);
  REQUIRE(survivor.to(1).write(source, false, key, sending) == write_result::posted);
  poll_until({&survivor, &victim}, [&] { return target.front() == std::byte{1}; });
  survivor.to(1).abandon();
  CHECK(sending.calls == std::vector{source.size()});
  std::ranges::fill(source, std::byte{2});
  poll_for({&survivor, &victim}, 100ms);
  CHECK(std::ranges::count(target, std::byte{2}) == 0);
}

TEST_CASE_METHOD(trio, "a transfer that a death breaks waits for the news, and holds up no other") {
  meet();
  const remote_key key = expose(victim.to(0), target, receiving);
  victim.network.reset();
  poll_for({&survivor}, GENERATE(0ms, 20ms));
  const std::span data{source};
  REQUIRE(survivor.to(1).write(data, false, key, sending) == write_result::posted);
  for (int each = 0; each < 50; ++each) {
    survivor.send_longest(1);
    exchange(survivor, bystander);
  }
  if (!is_on_the_double()) CHECK(sending.calls.empty());
  survivor.to(1).abandon();
  CHECK(sending.calls == std::vector{data.size()});
  for (int each = 0; each < 50; ++each) CHECK(survivor.send_longest(1));
  CHECK(moving_data::count == 0);
}

TEST_CASE_METHOD(trio, "reads, writes and atomics end when their link is abandoned", "[rdma]") {
  meet();
  rdma_port& own = *survivor.network->rdma();
  const auto region = victim.network->rdma()->publish(this, target, true);
  REQUIRE(region);
  const std::size_t bytes = GENERATE(std::size_t{8}, longest_transfer());
  const rdma_run run{source.data(), region->address, bytes};
  if (GENERATE(true, false)) victim.network.reset();
  std::vector<std::size_t> expected{bytes, bytes};
  REQUIRE(own.transfer(survivor.to(1), rdma_direction::write, region->key, {&run, 1}, sending));
  REQUIRE(own.transfer(survivor.to(1), rdma_direction::read, region->key, {&run, 1}, sending));
  const rdma_atomic sum{
      .operation = rdma_atomic::kind::sum, .width = 4, .target = *region, .before = source.data()};
  if (own.has_atomics) {
    REQUIRE(own.update(survivor.to(1), sum, sending));
    expected.push_back(4);
  }
  poll_for({&survivor}, 20ms);
  CHECK(sending.calls.empty());
  survivor.to(1).abandon();
  poll_for({&survivor}, 5ms);
  CHECK(std::ranges::is_permutation(sending.calls, expected));
  CHECK(moving_data::count == 0);
  CHECK(!own.transfer(survivor.to(1), rdma_direction::read, region->key, {&run, 1}, sending));
  exchange(survivor, bystander);
}

TEST_CASE_METHOD(trio, "settling waits for a peer only until it is abandoned") {
  meet();
  exchange(survivor, bystander);
  survivor.network->begin_settling();
  if (GENERATE(true, false)) victim.network.reset();
  poll_for({&survivor, &bystander}, 30ms);
  CHECK(!survivor.network->has_settled());
  survivor.to(1).abandon();
  poll_until({&survivor, &bystander}, [&] { return survivor.network->has_settled(); });
}

TEST_CASE_METHOD(trio, "a peer that died before the first packet is no error") {
  victim.network.reset();
  while (survivor.send_longest(1)) survivor.poll();
  poll_for({&survivor}, 30ms);
  exchange(survivor, bystander);
  survivor.to(1).abandon();
  survivor.network->begin_settling();
  poll_until({&survivor, &bystander}, [&] { return survivor.network->has_settled(); });
}

TEST_CASE_METHOD(trio, "an error that no death explains ends the job", "[slow][real]") {
  exchange(survivor, victim);
  poll_for({&survivor, &victim}, 100ms);
  const remote_key key = expose(victim.to(0), target, receiving);
  REQUIRE(survivor.to(1).write(source, false, key, sending) == write_result::posted);
  const auto broken = clock::now();
  victim.network.reset();
  CHECK_THROWS_AS(poll_for({&survivor}, 20s), error);
  CHECK(clock::now() - broken >= held_error::time_for_news());
  CHECK(sending.calls.empty());
}

TEST_CASE("a provider that goes on refusing is asked less and less often") {
  retry_pace pace;
  const clock::time_point start = clock::now();
  int tries = 0;
  for (auto now = start; now < start + 30s; now = std::max(pace.next_try(), now + 500us), ++tries) {
    pace.note_refused(now);
  }
  CHECK(tries < 200);
  pace.note_taken();
  CHECK(pace.allows_post());
}

}  // namespace
}  // namespace mpixx::detail
