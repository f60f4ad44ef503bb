// The links of a whole machine, run in one thread, as they gain and give back rings.
#include "mpixx/core/shm/link/local_link.hpp"

#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <csignal>
#include <deque>
#include <map>
#include <random>
#include <set>

#include "mpixx/core/transport/contact.hpp"

namespace mpixx::detail {
namespace {

class machine {
 public:
  explicit machine(int ranks) : blocks_(ranks), memory_{contact_of(file_)} {
    for (int rank = 0; rank < ranks; ++rank) processes_.emplace_back(*this, rank);
  }

  local_link& path(int from, int to) { return processes_[from].path_to(to); }

  /// Each packet carries its number on its link, and is filled with that.
  bool send(int from, int to, std::size_t size) {
    local_link& out = path(from, to);
    const std::uint64_t number = out.traffic().sent;
    std::byte* const room = out.reserve(size);
    if (room == nullptr) return false;
    std::fill_n(room, size, static_cast<std::byte>(number));
    out.commit({.word = number, .size = size}, size, false);
    return true;
  }

  void poll(int rank, std::size_t most_of_a_ring = SIZE_MAX) {
    process& own = processes_[rank];
    std::ignore = own.box.read_all([&](const inbox_cell& cell, std::span<const std::byte> data) {
      own.path_to(cell.writer.rank).take_from_inbox(cell.header, data, own);
    });
    for (auto& [other, each] : own.links) {
      if (each.reads_ring()) each.read_burst(own, most_of_a_ring);
    }
  }
  void poll_all() {
    for (int rank = 0; rank < std::ssize(processes_); ++rank) poll(rank);
  }

  control_block& block(int rank) { return blocks_[rank]; }
  [[nodiscard]] int ring_pairs(int rank) const { return blocks_[rank].lanes[0].ring_pairs; }
  [[nodiscard]] std::size_t bytes_in_memory() const {
    struct stat status{};
    ::fstat(file_.get(), &status);
    return 512 * status.st_blocks;
  }

 private:
  static constexpr std::size_t start_bytes = 1 << 20;

  struct process final : packet_receiver {
    process(machine& whole, int rank)
        : whole{whole},
          setup{.self = {1, rank},
                .lane = 0,
                .memory = whole.memory_,
                .control = whole.blocks_[rank].lanes[0],
                .ring_bytes = 64 << 10},
          cells{map_inbox(setup.control, whole.memory_)},
          box{setup.control.inbox, cells.data()} {}

    local_link& path_to(int rank) {
      return links.try_emplace(rank, setup, process_id{1, rank}, whole.blocks_[rank], whole.memory_)
          .first->second;
    }
    void receive(link& from, const packet_header& header,
                 std::span<const std::byte> data) override {
      const std::uint64_t number = received[from.other().rank]++;
      const auto filling = static_cast<std::byte>(number);
      if (header.word != number || data.size() != header.size ||
          (!data.empty() && (data.front() != filling || data.back() != filling))) {
        FAIL("packet " << number << " of rank " << from.other().rank << " is wrong");
      }
    }

    machine& whole;
    local_setup setup;
    mapping cells;
    inbox box;
    std::map<int, local_link> links;
    std::map<int, std::uint64_t> received;
  };

 public:
  static contact contact_of(const descriptor& file) {
    REQUIRE(::ftruncate(file.get(), start_bytes) == 0);
    return {.process = {},
            .pid = ::getpid(),
            .arena_descriptor = file.get(),
            .arena_start_bytes = start_bytes};
  }

 private:
  descriptor file_{::memfd_create("test", MFD_CLOEXEC)};
  std::vector<control_block> blocks_;
  arena memory_;
  std::deque<process> processes_;
};

void talk(machine& node, int one, int other, int packets) {
  for (int each = 0; each < packets; ++each) {
    REQUIRE(node.send(one, other, 8));
    node.poll(other);
    node.poll(one);
  }
}

TEST_CASE("a process that is killed while it allocates leaves the arena whole and unlocked") {
  constexpr std::size_t page = 1 << 16;
  const descriptor file{::memfd_create("test", MFD_CLOEXEC)};
  const arena memory{machine::contact_of(file)};
  std::set<std::uint64_t> kept;
  for (int round = 0; round < 60; ++round) {
    const pid_t child = ::fork();
    while (child == 0) {  // NOLINT(bugprone-infinite-loop): the parent kills it.
      const std::array both{memory.allocate(page), memory.allocate(page)};
      for (const std::uint64_t each : both) memory.free(each, page);
    }
    ::usleep(300 + 7 * round);
    ::kill(child, SIGKILL);
    REQUIRE(::waitpid(child, nullptr, 0) == child);
    REQUIRE(kept.insert(memory.allocate(page)).second);
  }
}

TEST_CASE("packets stay whole and in order while rings come and go") {
  constexpr int ranks = 3;
  machine node{ranks};
  std::minstd_rand random{3};
  int changes = 0;
  for (int step = 0; step < 200000; ++step) {
    const int one = static_cast<int>(random() % ranks);
    const int other = static_cast<int>(random() % ranks);
    const int before = node.ring_pairs(one);
    // In every other phase the readers are slow, so that notices too find the inboxes full.
    const std::size_t polls = step / 10000 % 2 == 0 ? 300 : 1;
    if (const std::size_t choice = random() % 1000; choice < polls) {
      node.poll(one, random() % 8);
    } else if (choice < 990) {
      node.send(one, other, random() % (1 + (largest_local_fragment >> (random() % 16))));
    } else {
      node.path(one, other).review_rings();
      node.path(one, other).review_rings();
    }
    changes += node.ring_pairs(one) != before ? 1 : 0;
  }
  CHECK(changes > 200);
  node.poll_all();
  for (int one = 0; one < ranks; ++one) {
    for (int other = 0; other < ranks; ++other) {
      CHECK(node.path(one, other).traffic().sent == node.path(other, one).traffic().received);
    }
  }
}

TEST_CASE("room that was reserved and never used goes back to the inbox") {
  machine node{2};
  for (int each = 0; each < 1000; ++each) REQUIRE(node.path(0, 1).reserve(4096) != nullptr);
  talk(node, 0, 1, 2);
  CHECK(node.path(1, 0).traffic().received == 2);
}

TEST_CASE("a link that has let go drops packets only if the other process had finalized") {
  const int packets_before = GENERATE(2, 100);
  const bool has_finalized = GENERATE(false, true);
  machine node{2};
  talk(node, 0, 1, packets_before);
  talk(node, 1, 0, packets_before);
  local_link& path = node.path(0, 1);
  REQUIRE(path.reserve(64) != nullptr);
  node.block(1).left = has_finalized;
  path.let_go();
  path.let_go();
  CHECK(path.may_be_gone());
  CHECK(path.await_room() != has_finalized);
  for (int each = 0; each < 1000; ++each) {
    REQUIRE(node.send(0, 1, largest_local_fragment) == has_finalized);
  }
  CHECK(node.block(1).lanes[0].inbox.newest == 0);
  CHECK(node.ring_pairs(0) == 0);
}

TEST_CASE("only a few busy pairs get rings, and idle ones give them back") {
  constexpr int ranks = local_link::most_ring_pairs + 4;
  constexpr int hub = ranks / 2;
  machine node{ranks};
  for (int other = 0; other < ranks; ++other) {
    talk(node, other, hub, 2);
    talk(node, hub, other, 2);
  }
  const std::size_t without_rings = node.bytes_in_memory();
  for (int other = 0; other < ranks; ++other) talk(node, other, hub, 100);
  CHECK(node.ring_pairs(hub) == local_link::most_ring_pairs);
  CHECK(node.path(0, hub).reads_ring());
  CHECK_FALSE(node.path(ranks - 1, hub).reads_ring());

  for (int review = 0; review < 2; ++review) {
    for (int other = 0; other < ranks; ++other) node.path(hub, other).review_rings();
  }
  node.poll_all();
  node.poll(hub);
  CHECK(node.ring_pairs(hub) == 0);
  CHECK(node.bytes_in_memory() == without_rings);
  talk(node, ranks - 1, hub, 100);
  CHECK(node.path(ranks - 1, hub).reads_ring());
}

TEST_CASE("a rank's shared memory does not grow with the ranks of an all-to-all") {
  const auto bytes_for_each_of = [](int ranks) {
    machine node{ranks};
    for (int round = 0; round < 20; ++round) {
      for (int from = 0; from < ranks; ++from) {
        for (int to = 0; to < ranks; ++to) {
          while (!node.send(from, to, 4096)) node.poll(to);
        }
      }
    }
    return node.bytes_in_memory() / ranks;
  };
  const std::size_t among_few = bytes_for_each_of(48);
  CHECK(among_few <= inbox::total_bytes() + 4096);
  CHECK(bytes_for_each_of(96) <= among_few);
}

}  // namespace
}  // namespace mpixx::detail
