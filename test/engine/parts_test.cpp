// The engine's data structures, each against a naive model.
#include <malloc.h>
#include <algorithm>

#include <catch2/catch_test_macros.hpp>
#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <random>
#include <set>
#include <thread>
#include <vector>

#include "mpixx/core/engine/protocol/matching.hpp"
#include "mpixx/core/net/datagram.hpp"
#include "mpixx/core/net/tag_source.hpp"
#include "mpixx/core/shm/copy_choice.hpp"
#include "mpixx/core/shm/cores.hpp"
#include "mpixx/core/shm/free_ranges.hpp"
#include "mpixx/core/shm/home.hpp"
#include "mpixx/core/shm/ring.hpp"
#include "mpixx/detail/recycler.hpp"

namespace mpixx::detail {
namespace {

struct item {
  envelope key;
  item* next = nullptr;
  item* previous = nullptr;
  index_entry<item>* entries = nullptr;
  item* older = nullptr;
  item* newer = nullptr;
  std::uint64_t order = 0;
};

envelope random_envelope(std::mt19937& random, int tags, bool wildcards) {
  const auto pick = [&](int count, int wildcard) {
    return wildcards && random() % 5 == 0 ? wildcard : static_cast<int>(random() % count);
  };
  const auto context = static_cast<std::uint32_t>(2 + random() % 2);
  const int source = pick(3, any_source);
  return {context, source, pick(tags, any_tag)};
}

template <class Predicate>
item* take_first(std::list<item*>& items, Predicate wanted) {
  const auto found = std::ranges::find_if(items, wanted);
  if (found == items.end()) return nullptr;
  item* taken = *found;
  items.erase(found);
  return taken;
}

TEST_CASE("hashed matching pairs what a search of two lists would") {
  for (const int tags : {2, 200}) {
    std::mt19937 random{static_cast<std::uint32_t>(tags)};
    std::deque<item> storage;
    posted_receives<item> posted;
    unexpected_messages<item> unexpected;
    std::list<item*> posted_model;
    std::list<item*> unexpected_model;
    for (int step = 0; step < 6000; ++step) {
      // Phases in which one side runs ahead make the tables grow.
      const bool is_receive = random() % 10 < (step / 1000 % 2 == 0 ? 8U : 2U);
      item& made = storage.emplace_back(item{.key = random_envelope(random, tags, is_receive)});
      if (is_receive) {
        item* message = unexpected.find(made.key);
        REQUIRE(message == take_first(unexpected_model,
                                      [&](item* each) { return made.key.accepts(each->key); }));
        if (message != nullptr) {
          unexpected.remove(*message);
        } else {
          posted.post(made);
          posted_model.push_back(&made);
        }
      } else if (item* receive = posted.match(made.key);
                 receive != take_first(posted_model,
                                       [&](item* each) { return each->key.accepts(made.key); })) {
        FAIL("a message met the wrong receive at step " << step);
      } else if (receive == nullptr) {
        unexpected.add(made);
        unexpected_model.push_back(&made);
      }
      const envelope probed = random_envelope(random, tags, true);
      const auto first = std::ranges::find_if(
          unexpected_model, [&](item* each) { return probed.accepts(each->key); });
      REQUIRE(unexpected.find(probed) == (first != unexpected_model.end() ? *first : nullptr));
      item& withdrawn = storage[random() % storage.size()];
      const auto name_of = [](const item& each) {
        return envelope{0, reinterpret_cast<std::uintptr_t>(&each)};
      };
      item* const named = unexpected.find_named(name_of(withdrawn), name_of);
      REQUIRE(named == (unexpected_model.remove(&withdrawn) == 1 ? &withdrawn : nullptr));
      if (named != nullptr) unexpected.remove(*named);
      item& cancelled = storage[random() % storage.size()];
      REQUIRE(posted.remove(cancelled) == (posted_model.remove(&cancelled) == 1));
    }
    for (item* each : unexpected_model) unexpected.remove(*each);
    CHECK(unexpected.oldest() == nullptr);
  }
}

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

TEST_CASE("tags come round without 0") {
  tag_source tags{UINT32_MAX - 1};
  CHECK(tags.take() == UINT32_MAX);
  CHECK(tags.take() == 1);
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
    end(ring_memory& own, ring_memory& other)
        : out{own.bytes.data(), shape},
          in{other.bytes.data(), shape},
          trays{&own.bytes[shape.bytes_before_trays()], shape.trays(), shape.largest_payload()} {
      trays.attach_others(&other.bytes[shape.bytes_before_trays()]);
    }
    ring_writer out;
    ring_reader in;
    tray_stack trays;
    std::deque<std::vector<std::byte>> expected;
  };
  std::array<ring_memory, 2> memory;
  std::array<end, 2> ends{{{memory[0], memory[1]}, {memory[1], memory[0]}}};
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
    const std::size_t size = 33 + random() % (shape.largest_payload() - 32);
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

TEST_CASE("recycled blocks of any size have room for all their bytes, and never overlap") {
  std::minstd_rand random{3};
  std::vector<std::span<unsigned char>> live(300);
  for (int step = 0; step < 6000; ++step) {
    const std::size_t index = random() % live.size();
    std::span<unsigned char>& block = live[index];
    if (!block.empty()) {
      REQUIRE(std::ranges::count(block, index % 251) == std::ssize(block));
      recycler::deallocate(block.data(), block.size());
    }
    // Near the ends of the size classes.
    const std::size_t size = ((4 + random() % 4) << (2 + random() % 13)) + random() % 19 - 9;
    block = {static_cast<unsigned char*>(recycler::allocate(size)), size};
    REQUIRE(::malloc_usable_size(block.data()) >= size);
    std::ranges::fill(block, index % 251);
  }
  for (const auto block : live) recycler::deallocate(block.data(), block.size());
}

TEST_CASE("a thread does not hoard the blocks that another has allocated") {
  for (const std::size_t size : {100, 5000}) {
    std::vector<void*> blocks((4 << 20) / size);
    std::size_t before = 0;
    std::size_t after = 0;
    std::jthread{[&] {
      recycler::deallocate(recycler::allocate(size), size);
      before = ::mallinfo2().uordblks;
      std::jthread{[&] {
        std::ranges::generate(blocks, [&] { return recycler::allocate(size); });
      }}.join();
      for (void* each : blocks) recycler::deallocate(each, size);
      after = ::mallinfo2().uordblks;
    }}.join();
    CHECK(after <= before + (64 << 10));
  }
}

TEST_CASE("the last rank of a full core moves, if all are waiting, and does not stay bound") {
  cpu_set_t allowed;
  REQUIRE(::sched_getaffinity(0, sizeof allowed, &allowed) == 0);
  const auto now = std::chrono::steady_clock::now();
  const unsigned full = ::sched_getcpu();
  std::vector<home> homes(3);
  for (home& each : homes) each.core = full;
  const auto moves = [&](home& rank) {
    even_out_cores(homes, rank, now);
    return rank.core != full;
  };
  homes[1].yielded_at = homes[2].yielded_at = now;
  CHECK(!moves(homes[2]));
  homes[0].yielded_at = now;
  CHECK(!moves(homes[1]));
  CHECK(moves(homes[2]) == (CPU_COUNT(&allowed) > 1));
  CHECK(moves(homes[1]) == (CPU_COUNT(&allowed) > 2));
  cpu_set_t after;
  REQUIRE(::sched_getaffinity(0, sizeof after, &after) == 0);
  CHECK(CPU_EQUAL(&allowed, &after));
}

TEST_CASE("the faster way to copy is found, also when the cores move") {
  using namespace std::chrono_literals;
  copy_choice choice;
  const auto singles_of_1000 = [&](std::chrono::microseconds from_ring) {
    int singles = 0;
    for (int transfer = 0; transfer < 1000; ++transfer) {
      if (choice.next_is_single()) {
        choice.record_single(choice.beats_ring(1 << 20, 100us));
        ++singles;
      } else {
        choice.note_read_from_ring(1 << 20, from_ring);
      }
    }
    return singles;
  };
  CHECK(singles_of_1000(50us) < 50);
  singles_of_1000(230us);
  CHECK(singles_of_1000(230us) > 980);
  CHECK(singles_of_1000(50us) < 300);
}

TEST_CASE("whichever end settles a loan first decides it for both") {
  using enum loan_outcome;
  loan_desk desk{};
  CHECK(desk.outcome_of(1) == open);
  CHECK(desk.settle(1, fetched_quickly) == fetched_quickly);
  CHECK(desk.settle(1, unfetched) == fetched_quickly);
  CHECK(desk.outcome_of(2) == open);
  CHECK(desk.settle(2, unfetched) == unfetched);
  CHECK(desk.settle(3, unfetched) == unfetched);
  // The reader is two loans behind.
  CHECK(desk.settle(2, fetched_slowly) == unfetched);
  CHECK(desk.outcome_of(3) == unfetched);
  CHECK(desk.outcome_of(4) == open);
}

TEST_CASE("no bytes lead the reader of a datagram outside it") {
  std::minstd_rand random{1};
  int packets = 0;
  for (int each = 0; each < 20'000; ++each) {
    std::vector<std::byte> datagram(random() % 200);
    for (std::byte& byte : datagram)
      byte = static_cast<std::byte>(random() % 12 == 0 ? random() : 0);
    const std::byte* read = datagram.data();
    for_each_packet(datagram, [&](const packet_header&, std::span<const std::byte> payload) {
      if (payload.data() < read ||
          payload.data() + payload.size() > datagram.data() + datagram.size()) {
        FAIL(each);
      }
      read = payload.data() + payload.size();
      ++packets;
    });
  }
  CHECK(packets > 10'000);
}

TEST_CASE("a packet that claims more than its datagram holds is dropped") {
  for (const std::uint64_t claimed :
       {std::uint64_t{9}, std::uint64_t{1} << 40, ~std::uint64_t{0}}) {
    std::vector<std::byte> datagram(2 * packet_frame::space_for(8));
    const packet_frame whole{.header = {}, .payload_size = 8};
    const packet_frame cut{.header = {}, .payload_size = claimed};
    std::memcpy(datagram.data(), &whole, sizeof whole);
    std::memcpy(datagram.data() + packet_frame::space_for(8), &cut, sizeof cut);
    std::vector<std::size_t> sizes;
    for_each_packet(datagram,
                    [&](const packet_header&, auto data) { sizes.push_back(data.size()); });
    REQUIRE(sizes == std::vector<std::size_t>{8});
  }
}

}  // namespace
}  // namespace mpixx::detail
