// What goes by RDMA, and that its results are those of messages. TEST_RDMA names what must go that
// way: windows, messages or atomics. The cases tagged [double] need libfabric's test double.
#include <sys/mman.h>

#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <cstring>
#include <list>
#include <numeric>
#include <random>

#include "mpixx/core/base/instruments.hpp"
#include "mpixx/core/reduce/reduction.hpp"
#include "mpixx/core/rma/window_state.hpp"
#include "test/engine/support.hpp"
#include "test/net/double_control.hpp"

namespace mpixx::test {
namespace {

using namespace detail;

bool by_rdma(std::string_view what) {
  const char* const named = std::getenv("TEST_RDMA");
  return named != nullptr && std::string_view{named}.find(what) != std::string_view::npos;
}

/// Tells by how much a counter has grown.
struct growth {
  [[nodiscard]] std::uint64_t operator()() const { return counter.value() - before; }

  const tally& counter;
  std::uint64_t before = counter.value();
};

std::vector<int> numbers_from(int first, std::size_t count) {
  std::vector<int> made(count);
  std::iota(made.begin(), made.end(), first);
  return made;
}

const type_state& ints() { return state_of(predefined::int_); }

/// A window of ints with an epoch open on every rank. Its part is `own`.
struct open_window {
  open_window(comm_state& comm, window_flavor flavor, std::span<int> memory, const info& hints = {})
      : state{make_window(comm, flavor, {displaced(memory.data(), 0), std::ssize(memory) * 4, 4},
                          hints)},
        own{reinterpret_cast<int*>(state->own().base), memory.size()} {
    if (flavor == window_flavor::allocate) std::ranges::copy(memory, own.begin());
    communicator{comm.shared_from_this()}.barrier();
    lock_all(*state, 0);
  }

  /// Gives what the part holds in the end.
  std::vector<int> close() {
    unlock_all(*state);
    fence(*state, assertion::no_succeed);
    std::vector<int> contents{own.begin(), own.end()};
    close_window(*state);
    return contents;
  }

  std::shared_ptr<window_state> state;
  std::span<int> own;
};

TEST_CASE_METHOD(ring, "a large message is read by its receiver, whether it was awaited or not") {
  const std::size_t count = GENERATE(20'000, 600'000);
  const bool comes_early = GENERATE(true, false);
  const std::vector<int> sent = numbers_from(rank, count);
  std::vector<int> got(count);
  const growth reads{instruments.rdma_reads};
  request receiving = comes_early ? request::finished() : world.start_receive(got, from{previous});
  world.barrier();
  request sending = world.start_send(sent, to{next});
  world.barrier();
  if (comes_early) world.receive(got, from{previous});
  receiving.wait();
  sending.wait();
  REQUIRE((got == numbers_from(previous, count)));
  CHECK((reads() != 0) == by_rdma("messages"));
}

TEST_CASE_METHOD(ring, "a lock, a put and a get send their target no packet") {
  const std::size_t count = GENERATE(1, 2048, 2049, 300'000);
  const lock_type type = GENERATE(lock_type::shared, lock_type::exclusive);
  const window<int> cells{world, 2 * count};
  std::ranges::copy(numbers_from(rank, count), cells.local().begin());
  const std::vector<int> sent = numbers_from(-rank, count);
  std::vector<int> got(count);
  world.barrier();
  if (rank == 0) {
    const auto packets = [&] {
      return alone([&] { return comm.route_to(next).to->path.traffic().sent; });
    };
    const std::uint64_t before = packets();
    const growth writes{instruments.rdma_writes};
    {
      const auto epoch = cells.lock(next, type);
      epoch.get(got, at{0});
      epoch.put(sent, at{std::ssize(sent)});
    }
    CHECK((packets() == before) == by_rdma("windows"));
    CHECK((writes() != 0) == by_rdma("windows"));
    REQUIRE((got == numbers_from(next, count)));
  }
  world.barrier();
  if (rank == 1) REQUIRE(std::ranges::equal(cells.local().subspan(count), numbers_from(0, count)));
}

TEST_CASE_METHOD(ring, "long runs go by RDMA, and short ones are packed") {
  const int run = GENERATE(3, 1500);
  const int runs = 9000 / run;
  const auto strided = datatype::vector(runs, run, run + 5, datatype::of<int>()).commit();
  const auto halves = datatype::vector(2, 4500, 4507, datatype::of<int>()).commit();
  std::vector<int> memory(static_cast<std::size_t>(runs) * (run + 5), -1);
  std::vector<int> expected = memory;
  const std::vector<int> sent = numbers_from(0, 9007);
  for (int each = 0; each < 9000; ++each) {
    expected[each / run * (run + 5) + each % run] = each < 4500 ? each : each + 7;
  }
  open_window cells{comm, window_flavor::create, memory};
  std::vector<int> got(9000);
  get(*cells.state, {got.data(), 1, ints()}, {next, 0, 1, ints()});
  flush(*cells.state, next, flush_kind::remote);
  const growth writes{instruments.rdma_writes};
  put(*cells.state, {sent.data(), 1, halves.state()}, {next, 0, 1, strided.state()});
  flush(*cells.state, next, flush_kind::remote);
  CHECK(writes() == (by_rdma("windows") && run == 1500 ? 6U : 0U));
  get(*cells.state, {got.data(), 9000, ints()}, {next, 0, 1, strided.state()});
  REQUIRE((cells.close() == expected));
  REQUIRE((got[4499] == 4499 && got[4500] == 4507 && got[8999] == 9006));
}

// MPI asks for a flush between these, and programs leave it out.
TEST_CASE_METHOD(ring, "one origin's accesses of different kinds to one place keep their order") {
  constexpr int cells_count = 12'000;
  std::vector<int> model(cells_count);
  std::vector<int> memory = model;
  open_window cells{comm, GENERATE(window_flavor::create, window_flavor::allocate), memory};
  std::minstd_rand random{7};
  std::list<std::pair<std::vector<int>, std::vector<int>>> results;
  std::list<std::vector<int>> sources;
  bool has_sent_message = false;
  for (int step = 0, kind = 0; step < 200; ++step) {
    const auto count = static_cast<int>(1 + random() % (step % 3 == 0 ? 6000 : 40));
    const auto first = static_cast<int>(random() % (cells_count - count));
    const std::span<int> there = std::span{model}.subspan(first, count);
    const place where{next, first, count, ints()};
    const std::vector<int>& data = sources.emplace_back(numbers_from(step, count));
    kind = (kind + 1 + static_cast<int>(random() % 2)) % 3;
    if (kind == 0) {
      put(*cells.state, {data.data(), count, ints()}, where);
      std::ranges::copy(data, there.begin());
      // Nothing orders two puts, so each is followed by a look at its place.
      std::vector<int>& got = results.emplace_back(count, data).first;
      get(*cells.state, {got.data(), count, ints()}, where);
    } else if (kind == 1) {
      auto& [got, expected] = results.emplace_back(count, std::vector<int>{});
      expected.assign(there.begin(), there.end());
      get(*cells.state, {got.data(), count, ints()}, where);
    } else {
      accumulate(*cells.state, {data.data(), count, ints()}, where, predefined_reduction::sum);
      std::ranges::transform(there, data, there.begin(), std::plus{});
      has_sent_message = step % 2 != 0;
      if (!has_sent_message) flush(*cells.state, next, flush_kind::remote);
    }
    // A get that goes as a message may see later updates.
    if (has_sent_message || !by_rdma("windows")) flush(*cells.state, next, flush_kind::local);
  }
  REQUIRE((cells.close() == model));
  for (const auto& [got, expected] : results) REQUIRE((got == expected));
}

TEST_CASE_METHOD(ring, "a region that is attached again at its old address is found again") {
  constexpr std::size_t count = 50'000;
  const auto cells = window<int>::dynamic(world);
  const auto map_at = [](void* place) {
    return ::mmap(place, count * sizeof(int), PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | (place != nullptr ? MAP_FIXED : 0), -1, 0);
  };
  const std::span memory{static_cast<int*>(map_at(nullptr)), count};
  std::vector<int> got(count);
  for (int round = 0; round < 3; ++round) {
    map_at(memory.data());
    std::ranges::copy(numbers_from(round + rank, count), memory.begin());
    const auto start = cells.attach(memory).index;
    // An empty region with the same start comes and goes, and the registration must stay.
    attach(cells.state(), memory.data(), 0);
    detach(cells.state(), memory.data());
    const at there{world.allgather(start)[next]};
    const growth reads{instruments.rdma_reads};
    {
      const auto epoch = cells.fence();
      epoch.get(got, from{next}, there);
    }
    REQUIRE((got == numbers_from(round + next, count)));
    if (by_rdma("windows")) CHECK(reads() == 2);
    detach(cells.state(), memory.data());
    world.barrier();
    CHECK(error_class_of([&] { cells.lock(next).get(got, there); }) == errc::rma_range);
    world.barrier();
  }
  ::munmap(memory.data(), memory.size_bytes());
}

TEST_CASE_METHOD(ring,
                 "every operation on a small window's integers gives the processor's result") {
  using enum predefined_reduction;
  const predefined element = GENERATE(predefined::int_, predefined::uint64_t, predefined::double_);
  const std::int64_t shift = GENERATE(0, 1);
  const type_state& type = state_of(element);
  const auto state = make_window(comm, window_flavor::allocate, {nullptr, 32, 1}, {});
  std::array<std::byte, 16> model{};
  std::minstd_rand random{3};
  const growth atomics{instruments.rdma_atomics};
  fence(*state, 0);
  for (const int target : {next, rank}) {
    for (const auto operation : {replace, sum, prod, min, max, band, bor, bxor, lxor, lor, no_op}) {
      const kernel apply = kernel_for(operation, element);
      if (apply == nullptr) continue;
      std::array<std::byte, 16> operand{};
      std::array<std::byte, 16> before{};
      for (std::int64_t at = 0; at < 2 * type.size; ++at) operand[at] = std::byte(random() & 0xbf);
      get_accumulate(*state, {operand.data(), 2, type}, {before.data(), 2, type},
                     {target, shift, 2, type}, operation);
      fence(*state, 0);
      CAPTURE(element, shift, operation);
      REQUIRE((before == model));
      apply(operand.data(), model.data(), model.data(), 2);
    }
  }
  close_window(*state);
  CHECK((atomics() != 0) == (by_rdma("atomics") && shift == 0 && element != predefined::double_));
}

TEST_CASE_METHOD(ring,
                 "a large window uses the network's atomics only if its accumulates are short") {
  const bool are_short = GENERATE(true, false);
  std::vector<int> memory(1000);
  open_window cells{comm,
                    window_flavor::create,
                    memory,
                    {{"acc_single_intrinsic", are_short ? "true" : "false"}}};
  const growth atomics{instruments.rdma_atomics};
  const int one = 1;
  for (int each = 0; each < 50; ++each) {
    accumulate(*cells.state, {&one, 1, ints()}, {0, 999, 1, ints()}, predefined_reduction::sum);
  }
  CHECK(cells.close().back() == (rank == 0 ? 50 * size : 0));
  CHECK(atomics() == (by_rdma("atomics") && are_short ? 50U : 0U));
}

TEST_CASE_METHOD(ring, "a window is registered once, and nothing outlasts it", "[double]") {
  const long regions = counted("remote regions");
  std::vector<int> memory(100'000);
  std::vector<int> got(memory.size());
  open_window cells{comm, window_flavor::create, memory};
  const long registrations = counted("remote registrations");
  for (int each = 0; each < 5; ++each) {
    get(*cells.state, {got.data(), std::ssize(got), ints()}, {next, 0, std::ssize(got), ints()});
  }
  cells.close();
  CHECK(counted("remote registrations") == registrations);
  CHECK(counted("remote regions") == regions);
}

TEST_CASE_METHOD(ring, "memory that cannot be registered is reached by messages", "[double]") {
  const bool window_is_refused = GENERATE(true, false);
  std::vector<int> memory = numbers_from(rank, 100'000);
  std::vector<int> got(memory.size());
  refuse_host_memory(window_is_refused && rank == 0);
  open_window cells{comm, window_flavor::create, memory};
  refuse_host_memory(!window_is_refused);
  get(*cells.state, {got.data(), std::ssize(got), ints()}, {next, 0, std::ssize(got), ints()});
  cells.close();
  refuse_host_memory(false);
  REQUIRE((got == numbers_from(next, got.size())));
}

}  // namespace
}  // namespace mpixx::test
