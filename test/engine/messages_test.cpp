// Messages of every shape and size, through every protocol, held to a naive model.
#include <algorithm>
#include <atomic>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstdlib>
#include <random>
#include <vector>

#include "test/datatype/model.hpp"
#include "test/engine/support.hpp"

namespace mpixx::test {
namespace {

using detail::buffer;

/// Around the sizes of a slot, a fragment, the eager limit, and rings.
std::vector<std::size_t> telling_sizes() {
  std::vector<std::size_t> sizes{0, 1};
  for (const std::size_t threshold : {32, 4 << 10, 32 << 10, 64 << 10, 256 << 10, 1 << 20}) {
    sizes.insert(sizes.end(), {threshold - 1, threshold, threshold + 1});
  }
  return sizes;
}

std::vector<std::uint8_t> pattern(std::size_t size, int seed) {
  std::vector<std::uint8_t> data(size);
  for (std::size_t each = 0; each < size; each += 61) data[each] = each / 61 * 7 + seed + 1;
  if (size != 0) data.back() = seed + 1;
  return data;
}

TEST_CASE_METHOD(ring, "a message of any size arrives, whichever side starts first") {
  for (const std::size_t bytes : telling_sizes()) {
    for (const auto mode : {send_mode::standard, send_mode::synchronous}) {
      for (const bool receive_first : {true, false}) {
        CAPTURE(bytes, mode, receive_first);
        const auto sent = pattern(bytes, rank);
        std::vector<std::uint8_t> got(bytes + 3);
        request receiving;
        if (receive_first) receiving = world.start_receive(got, from{previous});
        world.barrier();
        request sending = world.start_send(sent, to{next}, tag{0}, mode);
        if (!receive_first) {
          REQUIRE(detail::probe(comm, previous, 0).bytes == bytes);
          receiving = world.start_receive(got, from{previous});
        }
        REQUIRE(receiving.wait().bytes == bytes);
        sending.wait();
        auto expected = pattern(bytes, previous);
        expected.resize(bytes + 3);
        REQUIRE((got == expected));
      }
    }
  }
}

TEST_CASE_METHOD(ring, "a truncated message fills the buffer, no more, and frees its sender") {
  for (const std::size_t bytes : telling_sizes()) {
    for (const std::size_t room : {std::size_t{0}, bytes / 2}) {
      if (bytes == 0) continue;
      CAPTURE(bytes, room);
      const auto sent = pattern(bytes, rank);
      std::vector<std::uint8_t> got(bytes);
      request sending = world.start_send(sent, to{next});
      status result;
      REQUIRE(error_class_of([&] {
                detail::receive(comm, buffer::of_bytes(got.data(), room), previous, 0, result);
              }) == errc::truncate);
      sending.wait();
      auto expected = pattern(bytes, previous);
      std::fill(expected.begin() + static_cast<std::ptrdiff_t>(room), expected.end(), 0);
      REQUIRE(result.bytes == room);
      REQUIRE((got == expected));
    }
  }
}

TEST_CASE_METHOD(ring, "random layouts on both sides move exactly the model's bytes") {
  // Every rank draws the same types and data, so each knows what its neighbour sent.
  type_generator random{7};
  for (int round = 0; round < 40; ++round) {
    const modelled_type out_type = random.next();
    const modelled_type in_type = random.next();
    const std::int64_t out_size = out_type.type.size();
    const std::int64_t in_size = in_type.type.size();
    if (out_size == 0 || in_size == 0) continue;
    const std::int64_t wanted = std::int64_t{1} << random.between(0, 17);
    const std::int64_t out_count = wanted / out_size + 1;
    const std::int64_t in_count = out_count * out_size / in_size + 1;
    if (in_type.overlaps(in_count)) continue;
    CAPTURE(out_type.description, out_count, in_type.description, in_count);
    modelled_buffer out{out_type, out_count, random};
    modelled_buffer in{in_type, in_count, random};
    const bytes expected = in.memory_after(out.stream());
    status result;
    const auto exchange = [&] {
      detail::send_receive(comm, out.view(), next, 0, in.view(), previous, 0, result);
    };
    // The two types are unrelated, so the message may end inside an element. It still arrives.
    if (in.view().contiguous || in_type.type.elements_in(out_count * out_size)) {
      exchange();
    } else {
      REQUIRE_THROWS_WITH(exchange(), Catch::Matchers::ContainsSubstring("inside an element"));
    }
    REQUIRE(result.bytes == out.view().size);
    REQUIRE((in.memory == expected));
  }
}

TEST_CASE_METHOD(ring, "messages from one sender keep their order across protocols and wildcards") {
  constexpr int each_sends = 300;
  std::mt19937 random{static_cast<std::uint32_t>(rank)};
  std::vector<std::vector<int>> sent;
  std::vector<request> sends;
  for (int number = 0; number < each_sends; ++number) {
    for (int other = 0; other < size; ++other) {
      sent.emplace_back(random() % 50 == 0 ? 20000 : random() % 20 + 1, number);
      sends.push_back(world.start_send(sent.back(), to{other}, tag{number % 3}));
    }
  }
  std::vector<int> next_from(size);
  std::vector<int> got(20000);
  for (int count = 0; count < each_sends * size; ++count) {
    const status result = world.receive(got, from{any_source}, tag{any_tag});
    REQUIRE(got[0] == next_from[result.source]++);
    REQUIRE(result.tag == got[0] % 3);
  }
  for (request& each : sends) each.wait();
}

TEST_CASE_METHOD(ring,
                 "a synchronous send waits for its receive, and can be cancelled until then") {
  const int value = 5;
  request sending = world.start_send(value, to{next}, tag{1}, send_mode::synchronous);
  REQUIRE(detail::probe(comm, previous, 1).bytes == sizeof value);
  world.barrier();
  REQUIRE(!sending.test());
  sending.cancel();
  REQUIRE(sending.wait().cancelled);
  world.barrier();
  REQUIRE(!detail::try_probe(comm, previous, 1));
}

TEST_CASE_METHOD(ring, "a synchronous message of any size arrives, early or late or truncated") {
  for (const std::size_t bytes : telling_sizes()) {
    const auto sent = pattern(bytes, rank);
    for (const bool is_early : {false, true}) {
      std::vector<std::uint8_t> got(bytes);
      request receiving;
      if (!is_early) receiving = world.start_receive(got, from{previous});
      world.barrier();
      request sending = world.start_send(sent, to{next}, tag{0}, send_mode::synchronous);
      if (is_early) {
        REQUIRE(detail::probe(comm, previous, 0).bytes == bytes);
        receiving = world.start_receive(got, from{previous});
      }
      REQUIRE(receiving.wait().bytes == bytes);
      sending.wait();
      REQUIRE((got == pattern(bytes, previous)));
    }
    if (bytes == 0) continue;
    std::vector<std::uint8_t> got(bytes, 0xee);
    request sending = world.start_send(sent, to{next}, tag{0}, send_mode::synchronous);
    const std::span room{got.data(), bytes - 1};
    REQUIRE(error_class_of([&] { world.receive(room, from{previous}); }) == errc::truncate);
    REQUIRE(got.back() == 0xee);
    sending.wait();
  }
}

TEST_CASE_METHOD(ring, "a rank that only sends still gets its credit back") {
  if (size == 1 || std::getenv("MPIXX_UNEXPECTED_LIMIT") != nullptr) return;
  std::vector<char> data(60000);
  // A sender that is a whole credit ahead rightly stops sending eagerly. So it is held back,
  // through shared memory, since any MPI call would collect the credit for it.
  const auto rounds_received = window<int>::shared(world, 1);
  const std::atomic_ref received{rounds_received.part(1)[0]};
  // The second message can pass the first only while that one is sent eagerly.
  for (int rounds = 0; rank < 2 && rounds < 1500; ++rounds) {
    if (rank == 0) compute_until([&] { return received.load() + 16 > rounds; });
    if (rank == 0) world.send(data, to{1}, tag{1});
    if (rank == 0) world.send(rounds, to{1}, tag{2});
    if (rank == 1) REQUIRE(world.receive<int>(from{0}, tag{2}) == rounds);
    if (rank == 1) world.receive(data, from{0}, tag{1});
    if (rank == 1) received.store(rounds + 1);
  }
}

TEST_CASE_METHOD(ring, "a pending exchange can be cancelled") {
  int got = 0;
  request both =
      detail::start_send_receive(comm, {}, proc_null, 0, detail::buffer_of(got), previous, 0);
  both.cancel();
  REQUIRE(both.wait().cancelled);
}

TEST_CASE_METHOD(ring, "a peer that was silent for long is heard again") {
  for (int round = 0; round < 2; ++round) {
    for (int other = 0; other < size; ++other) world.send(round, to{other});
    for (int other = 0; other < size; ++other) REQUIRE(world.receive<int>(from{other}) == round);
    // Enough polls for rings to be parked. Each finds work, so that none gives up its core.
    for (int count = 0; count < 140000; ++count) {
      world.send(count, to{rank}, tag{1});
      static_cast<void>(world.receive<int>(from{rank}, tag{1}));
    }
  }
}

TEST_CASE_METHOD(ring, "sends go on while their sender computes") {
  // The flag is in memory that all ranks map, so the sender needs no MPI call to see it.
  const auto flags = window<int>::shared(world, 1);
  const std::vector<int> large(500000, 3);
  const std::vector<int> strided_source(400000, 4);
  const auto every_other = datatype::vector(200000, 1, 2, datatype::of<int>());
  if (size == 1) return;
  if (rank == 0) {
    std::vector<request> sends;
    sends.reserve(2002);
    for (int count = 0; count < 2000; ++count) sends.push_back(world.start_send(large[0], to{1}));
    sends.push_back(world.start_send(large, to{1}));
    sends.push_back(world.start_send(typed_span{strided_source.data(), 1, every_other}, to{1}));
    compute_until([&] { return std::atomic_ref{flags.local()[0]}.load() == 1; });
  } else if (rank == 1) {
    for (int count = 0; count < 2000; ++count) REQUIRE(world.receive<int>(from{0}) == 3);
    REQUIRE((world.receive<std::vector<int>>(from{0}) == large));
    REQUIRE((world.receive<std::vector<int>>(from{0}) == std::vector<int>(200000, 4)));
    std::atomic_ref{flags.part(0)[0]}.store(1);
  }
}

TEST_CASE_METHOD(ring, "a large message arrives while both of its ends compute") {
  if (size == 1) return;
  const auto flags = window<int>::shared(world, 1);
  const std::atomic_ref arrived{flags.part(0)[0]};
  std::vector<int> data(500000, rank);
  for (int round = 1; round <= 4; ++round) {
    // The rendezvous request comes before or after the receive is posted.
    if (rank == round % 2) std::this_thread::sleep_for(std::chrono::milliseconds{10});
    if (rank == 0) {
      data.back() = round;
      const request sending = world.start_send(data, to{1});
      compute_until([&] { return arrived.load() == round; });
    } else if (rank == 1) {
      const request receiving = world.start_receive(data, from{0});
      compute_until([&] { return receiving.ready(); });
      REQUIRE(data.back() == round);
      arrived.store(round);
    }
    world.barrier();
  }
}

TEST_CASE_METHOD(ring, "a buffer that is sent again and again arrives as it was at each send") {
  if (size == 1 || std::getenv("MPIXX_UNEXPECTED_LIMIT") != nullptr) return;
  const auto turns = window<int>::shared(world, 1);
  const std::atomic_ref turn{turns.part(0)[0]};
  const auto every_other = datatype::vector(5000, 1, 2, datatype::of<int>());
  std::vector<int> data(5000, 1);
  std::vector<int> got(2 * data.size());
  // Only an inner word changes. The receive is contiguous or strided, and is posted early or late,
  // while the sender waits or computes.
  for (int round = 0; rank < 2 && round < 400; ++round) {
    const bool strided = round % 7 == 6;
    const bool receiver_is_away = round % 11 == 10;
    if (rank == 0) {
      data[10] = round;
      if (receiver_is_away || round % 2 == 0) {
        world.send(data, to{1});
        data[10] = -1;
        if (receiver_is_away) turn.store(2 * round + 1);
      } else {
        const request sending = world.start_send(data, to{1});
        compute_until([&] { return turn.load() == 2 * round + 2; });
      }
      REQUIRE(world.receive<int>(from{1}) == round);
    } else {
      if (receiver_is_away) compute_until([&] { return turn.load() == 2 * round + 1; });
      if (round % 5 == 4) world.start_probe(from{0}).wait();
      strided ? world.receive(typed_span{got.data(), 1, every_other}, from{0})
              : world.receive(got, from{0});
      REQUIRE(got[strided ? 20 : 10] == round);
      REQUIRE(got[strided ? 9998 : 4999] == 1);
      turn.store(2 * round + 2);
      world.send(round, to{0});
    }
  }
}

TEST_CASE_METHOD(ring, "a run of messages of several fragments arrives in order, going both ways") {
  constexpr int run = 5;
  std::vector<int> data(12'000, rank);
  std::vector got(run, std::vector<int>(data.size()));
  for (int round = 0; round < 60; ++round) {
    data[10] = round;
    std::vector<request> requests;
    const auto start_receives = [&] {
      for (auto& each : got)
        requests.push_back(world.start_receive(each, from{previous}, tag{any_tag}));
    };
    const bool sends_first = (round + rank) % 7 == 6;
    if (!sends_first) start_receives();
    for (int each = 0; each < run; ++each) {
      requests.push_back(world.start_send(data, to{next}, tag{each}));
    }
    if (sends_first) start_receives();
    for (int each = 0; each < run; ++each) {
      REQUIRE(requests[(sends_first ? run : 0) + each].wait().tag == each);
      REQUIRE(got[each][10] == round);
      REQUIRE(got[each].back() == previous);
      got[each].back() = -1;
    }
    wait_all(requests);
  }
}

TEST_CASE_METHOD(ring, "threads that send, receive and sleep at once each get their own messages") {
  const int threads = has_threads() ? 4 : 1;
  std::atomic<int> wrong = 0;
  const auto talk = [&](int label) {
    for (int round = 0; round < 150; ++round) {
      // Long enough for the other threads to go to sleep in their receives.
      if (round % 50 == label) std::this_thread::sleep_for(std::chrono::milliseconds{4});
      const std::size_t bytes = round % 10 == 0 ? 100000 : 8;
      const auto sent = pattern(bytes, round + label);
      std::vector<std::uint8_t> got(bytes);
      request sending = world.start_send(sent, to{next}, tag{label});
      world.receive(got, from{previous}, tag{label});
      sending.wait();
      wrong += got == sent ? 0 : 1;
    }
  };
  {
    std::vector<std::jthread> others;
    for (int label = 1; label < threads; ++label) others.emplace_back(talk, label);
    talk(0);
  }
  REQUIRE(wrong == 0);
}

}  // namespace
}  // namespace mpixx::test
