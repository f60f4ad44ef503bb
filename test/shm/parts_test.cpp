// The parts of the shared-memory transport that need no second process.
#include <sched.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <vector>

#include "mpixx/core/shm/core_balance.hpp"
#include "mpixx/core/shm/free_ranges.hpp"
#include "mpixx/core/shm/link/ring.hpp"

namespace mpixx::detail {
namespace {

TEST_CASE("ranges that are given back are used again, and live ones never overlap") {
  const auto ranges = std::make_unique<free_ranges>();
  std::minstd_rand random{4};
  std::map<std::uint64_t, std::uint64_t> live;
  for (int step = 0; step < 20000; ++step) {
    if (live.size() > random() % 100) {
      const auto freed = live.extract(std::next(live.begin(), random() % live.size()));
      ranges->give_back(freed.key(), freed.mapped() - freed.key());
      continue;
    }
    const std::uint64_t bytes = 1 + random() % 20;
    std::uint64_t first_fit = 0;
    for (const auto& [start, end] : live) {
      if (start >= first_fit + bytes) break;
      first_fit = end;
    }
    REQUIRE(ranges->take(bytes) == first_fit);
    live[first_fit] = first_fit + bytes;
  }
}

struct alignas(sharing_distance) ring_memory {
  std::array<std::byte, 4096> bytes{};
};

TEST_CASE("a ring gives back every packet, and always has room when it is empty") {
  constexpr ring_shape shape{.slots = 8, .bytes = 1024};
  ring_memory memory;
  tray_stack no_trays;
  ring_writer writer{memory.bytes.data(), shape};
  ring_reader reader{memory.bytes.data(), shape};
  std::mt19937 random{1};
  std::deque<std::vector<std::byte>> model;
  for (std::uint64_t step = 0; step < 20000; ++step) {
    REQUIRE(reader.has_packet() == !model.empty());
    if (random() % 2 == 0) {
      const std::size_t size = random() % (random() % 2 == 0 ? 40 : shape.bytes / 2 + 1);
      if (step % 5 == 0) writer.rewind_if_empty();
      std::byte* space = writer.reserve(size);
      REQUIRE((space != nullptr || !model.empty()));
      if (space == nullptr) continue;
      std::ranges::copy(model.emplace_back(size, static_cast<std::byte>(step)), space);
      writer.commit({.size = size}, size);
    } else if (!model.empty()) {
      reader.read(no_trays, [&](const packet_header& header, std::span<const std::byte> payload) {
        REQUIRE(header.size == model.front().size());
        REQUIRE(std::ranges::equal(payload, model.front()));
      });
      model.pop_front();
    }
  }
}

TEST_CASE("a ring works on when its count of bytes comes round") {
  constexpr ring_shape shape{.slots = 8, .bytes = 1 << 20};
  std::vector<ring_memory> memory(shape.total_bytes() / sizeof(ring_memory) + 1);
  tray_stack no_trays;
  ring_writer writer{memory[0].bytes.data(), shape};
  ring_reader reader{memory[0].bytes.data(), shape};
  constexpr std::size_t size = 60'000;
  std::uint64_t written = 0;
  std::uint64_t wrong = 0;
  for (std::uint64_t read = 0; read < (std::uint64_t{5} << 30) / size; ++read) {
    while (std::byte* const space = writer.reserve(size)) {
      std::memcpy(space, &written, sizeof written);
      writer.commit({.word = written++}, size);
    }
    REQUIRE(reader.has_packet());
    reader.read(no_trays, [&](const packet_header& header, std::span<const std::byte> payload) {
      wrong += header.word != read || std::memcmp(payload.data(), &read, sizeof read) != 0 ? 1 : 0;
    });
  }
  CHECK(wrong == 0);
}

TEST_CASE("trays go back and forth, and none is lost or filled while it is on its way") {
  static constexpr ring_shape shape{.slots = 8, .bytes = 1024};
  struct end {
    end(ring_memory& own, ring_memory& other, std::byte* all_trays, std::size_t number)
        : out{own.bytes.data(), shape},
          in{other.bytes.data(), shape},
          trays{all_trays, shape.trays(), number} {}
    ring_writer out;
    ring_reader in;
    tray_stack trays;
    std::deque<std::vector<std::byte>> expected;
  };
  std::array<ring_memory, 2> memory;
  std::vector<std::byte> trays(2 * shape.trays() * largest_local_fragment);
  std::array<end, 2> ends{
      {{memory[0], memory[1], trays.data(), 0}, {memory[1], memory[0], trays.data(), 1}}};
  const auto read_one = [](end& reader) {
    reader.in.read(reader.trays, [&](const packet_header&, std::span<const std::byte> payload) {
      REQUIRE(std::ranges::equal(payload, reader.expected.front()));
    });
    reader.expected.pop_front();
  };
  std::mt19937 random{2};
  int on_trays = 0;
  for (int step = 0; step < 20000; ++step) {
    const std::size_t who = random() % 2;
    end& one = ends[who];
    if (random() % 2 == 0) {
      if (one.in.has_packet()) read_one(one);
      continue;
    }
    const std::size_t size = 33 + random() % (shape.bytes / 4 - 32);
    const bool on_tray = one.trays.top() != tray::none && random() % 4 != 0;
    std::byte* space = one.out.reserve(on_tray ? 0 : size);
    if (space == nullptr) continue;
    if (on_tray) space = one.trays.room_in(one.trays.top());
    std::ranges::copy(ends[1 - who].expected.emplace_back(size, static_cast<std::byte>(step)),
                      space);
    one.out.commit({}, size, on_tray ? &one.trays : nullptr);
    on_trays += on_tray ? 1 : 0;
  }
  CHECK(on_trays > 2000);
  std::set<std::byte*> held;
  for (end& one : ends) {
    while (one.in.has_packet()) read_one(one);
    CHECK(one.expected.empty());
    while (one.trays.top() != tray::none) held.insert(one.trays.room_in(one.trays.take()));
  }
  CHECK(held.size() == 2 * shape.trays());
}

TEST_CASE("the last rank of a full core moves, if all are waiting, and does not stay bound") {
  cpu_set_t allowed;
  REQUIRE(::sched_getaffinity(0, sizeof allowed, &allowed) == 0);
  const auto now = std::chrono::steady_clock::now();
  const unsigned full = ::sched_getcpu();
  std::vector<control_block> blocks(3);
  for (control_block& each : blocks) each.core = full;
  const auto moves = [&](control_block& rank) {
    even_out_cores(blocks, rank, now);
    return rank.core != full;
  };
  blocks[1].yielded_at = blocks[2].yielded_at = now;
  CHECK(!moves(blocks[2]));
  blocks[0].yielded_at = now;
  CHECK(!moves(blocks[1]));
  CHECK(moves(blocks[2]) == (CPU_COUNT(&allowed) > 1));
  CHECK(moves(blocks[1]) == (CPU_COUNT(&allowed) > 2));
  cpu_set_t after;
  REQUIRE(::sched_getaffinity(0, sizeof after, &after) == 0);
  CHECK(CPU_EQUAL(&allowed, &after));
}

}  // namespace
}  // namespace mpixx::detail
