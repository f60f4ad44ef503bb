// The native window and its epochs: atomicity, exclusion, progress, and what is refused.
#include <algorithm>
#include <atomic>
#include <catch2/generators/catch_generators.hpp>
#include <functional>
#include <ranges>
#include <stdexcept>
#include <vector>

#include "test/engine/support.hpp"

namespace mpixx::test {
namespace {

/// Allocated windows are mapped between local ranks; the program's own memory is reached by
/// message.
struct either_window : ring {
  window<long> make(bool allocated) {
    return allocated ? window<long>{world, own.size()} : window<long>{world, std::span{own}};
  }

  std::vector<long> own = std::vector<long>(8);
};

TEST_CASE_METHOD(either_window, "fetch-and-add hands out every number once") {
  const auto counter = make(GENERATE(true, false));
  constexpr long each_takes = 500;
  long sum = 0;
  {
    const auto epoch = counter.lock_all();
    for (long count = 0; count < each_takes; ++count) {
      sum += epoch.fetch_and_op(1, to{0}, at{3}, std::plus{});
    }
  }
  const long taken = each_takes * size;
  REQUIRE(world.allreduce(sum, std::plus{}) == taken * (taken - 1) / 2);
}

TEST_CASE_METHOD(either_window, "short and long accumulates are atomic with each other") {
  const auto cells = make(GENERATE(true, false));
  constexpr long rounds = 300;
  {
    const std::vector<long> ones(own.size(), 1);
    const auto epoch = cells.lock_all();
    for (long round = 0; round < rounds; ++round) {
      epoch.accumulate(ones, to{0}, at{0}, std::plus{});
      static_cast<void>(epoch.fetch_and_op(1, to{0}, at{3}, std::plus{}));
    }
  }
  world.barrier();
  REQUIRE(cells.lock(0, lock_type::shared).get(at{3}) == 2 * rounds * size);
}

TEST_CASE_METHOD(either_window, "an exclusive lock keeps out both writers and readers") {
  const auto cells = make(GENERATE(true, false));
  constexpr long rounds = 100;
  for (long round = 0; round < rounds; ++round) {
    {
      const auto epoch = cells.lock(0);
      const long seen = epoch.get(at{0});
      epoch.put(seen + 1, at{0});
      epoch.flush();
      epoch.put(seen + 1, at{1});
    }
    const auto epoch = cells.lock(0, lock_type::shared);
    REQUIRE(epoch.get(at{0}) == epoch.get(at{1}));
  }
  world.barrier();
  REQUIRE(cells.lock(0).get(at{0}) == rounds * size);
}

TEST_CASE_METHOD(either_window, "of many compare-and-swaps, one wins") {
  const auto cell = make(GENERATE(true, false));
  const long before = cell.lock(0, lock_type::shared).compare_and_swap(0, rank + 1, at{0});
  REQUIRE(world.allreduce(before == 0 ? 1 : 0, std::plus{}) == 1);
}

TEST_CASE_METHOD(either_window, "a passive target is served while it computes") {
  const auto cells = make(GENERATE(true, false));
  const auto finished = window<int>::shared(world, 1);
  if (rank == 0) {
    compute_until([&] { return std::atomic_ref{finished.local()[0]}.load() == size - 1; });
    REQUIRE(cells.lock(0).get(at{0}) == 20L * (size - 1));
  } else {
    for (int round = 0; round < 20; ++round) cells.lock(0).accumulate(1L, at{0}, std::plus{});
    ++std::atomic_ref{finished.part(0)[0]};
  }
}

TEST_CASE_METHOD(either_window, "a chain of post and start has empty groups at its ends") {
  const auto cells = make(GENERATE(true, false));
  const auto only = [&](int member) {
    return member >= 0 && member < size ? world.group().include(std::span{&member, 1}) : group{};
  };
  for (long round = 1; round <= 3; ++round) {
    {
      const auto exposure = cells.post(only(rank - 1));
      const auto epoch = cells.start(only(rank + 1));
      epoch.put(round, to{rank + 1 < size ? rank + 1 : proc_null}, at{2});
    }
    REQUIRE(cells.local()[2] == (rank == 0 ? 0 : round));
  }
}

TEST_CASE_METHOD(either_window, "views and temporaries are done with when the call returns") {
  const auto cells = make(GENERATE(true, false));
  cells.fence().put(std::views::iota(1L, 5L), to{next}, at{4});
  std::vector<long> got(4);
  cells.fence().get(got | std::views::reverse, from{next}, at{4});
  REQUIRE(got == std::vector<long>{4, 3, 2, 1});
}

TEST_CASE_METHOD(either_window,
                 "sharers of all locks pass the exclusive requests that wait for them") {
  const auto cells = make(GENERATE(true, false));
  if (size < 4) return;
  if (rank < 2) {
    const auto epoch = cells.lock_all();
    world.barrier();
    std::this_thread::sleep_for(std::chrono::milliseconds{30});  // The others queue meanwhile.
    epoch.put(1L, to{1 - rank}, at{0});
  } else {
    world.barrier();
    cells.lock(rank % 2).put(2L, at{1});
  }
  world.barrier();
  if (rank < 2) REQUIRE((cells.local()[0] == 1 && cells.local()[1] == 2));
}

TEST_CASE_METHOD(ring, "data declared after its epoch is not used after its end") {
  std::vector<long> memory(100000);
  const window<long> cells{world, std::span{memory}};
  {
    const auto epoch = cells.fence();
    std::vector<long> data(memory.size(), 1);
    epoch.put(data, to{next}, at{0});
    std::ranges::fill(data, 2);
  }
  REQUIRE(std::ranges::count(memory, 1) == std::ssize(memory));
}

TEST_CASE_METHOD(either_window, "a window outlives an exception that left its epochs") {
  const auto cells = make(GENERATE(true, false));
  const auto put_twice = [&](const auto& epoch, at good) {
    epoch.put(1L, to{next}, good);
    epoch.put(1L, to{next}, at{99});
  };
  REQUIRE(error_class_of([&] { put_twice(cells.fence(), at{0}); }) == errc::rma_range);
  REQUIRE(error_class_of([&] {
            const auto exposure = cells.post(world.group());
            put_twice(cells.start(world.group()), at{1});
          }) == errc::rma_range);
  cells.fence().close();
  REQUIRE(std::ranges::count(cells.local(), 1) == 2);
}

TEST_CASE_METHOD(ring, "allocated elements are value-initialised") {
  struct cell {
    int value = 7;
  };
  REQUIRE(window<cell>{world, 3}.lock(next).get(at{2}).value == 7);
}

TEST_CASE_METHOD(either_window,
                 "an access beyond the window, or after its epoch, touches nothing") {
  const auto cells = make(GENERATE(true, false));
  const std::vector<long> two{1, 1};
  auto epoch = cells.lock(next);
  REQUIRE(error_class_of([&] { epoch.put(two, at{7}); }) == errc::rma_range);
  REQUIRE(error_class_of([&] { epoch.put(two, at{std::int64_t{1} << 61}); }) == errc::rma_range);
  REQUIRE(error_class_of([&] { epoch.put(two, at{-1}); }) == errc::disp);
  epoch.close();
  REQUIRE(error_class_of([&] { epoch.put(two, at{0}); }) == errc::rma_sync);
  world.barrier();
  REQUIRE(std::ranges::count(cells.local(), 0) == 8);
}

TEST_CASE_METHOD(ring, "every access to unattached memory is refused, and the window lives on") {
  const auto cells = window<long>::dynamic(world);
  std::vector<long> memory(20000);
  const at there{world.allgather(cells.attach(std::span{memory}.first(10)).index)[next]};
  std::vector<long> data(GENERATE(11, 20000), 1);
  const auto refusal = [&](auto access) {
    return error_class_of([&] { access(cells.lock(next)); });
  };
  REQUIRE(refusal([&](const auto& epoch) { epoch.put(data, there); }) == errc::rma_range);
  REQUIRE(refusal([&](const auto& epoch) { epoch.get(data, there); }) == errc::rma_range);
  REQUIRE(refusal([&](const auto& epoch) { epoch.accumulate(data, there, std::plus{}); }) ==
          errc::rma_range);
  REQUIRE(refusal([&](const auto& epoch) { epoch.fetch_and_op(1, at{0}, std::plus{}); }) ==
          errc::rma_range);
  REQUIRE(refusal([&](const auto& epoch) { epoch.compare_and_swap(0, 1, at{0}); }) ==
          errc::rma_range);
  {
    const auto epoch = cells.lock(next);
    REQUIRE(error_class_of([&] { static_cast<void>(epoch.get(at{0})); }) == errc::rma_range);
  }
  cells.lock(next).put(5L, there);
  world.barrier();
  REQUIRE(memory[0] == 5);
  REQUIRE(std::ranges::count(memory, 0) == std::ssize(memory) - 1);
}

TEST_CASE_METHOD(ring, "an exception passes a fence epoch and its window without waiting") {
  try {
    const window<int> cells{world, 1};
    const auto epoch = cells.fence();
    // Only rank 0 goes on at once. The others hold their epochs until it has left its own.
    if (rank != 0) static_cast<void>(world.receive<int>(from{0}));
    throw std::runtime_error{"leave"};
  } catch (const std::runtime_error&) {
    for (int other = 1; rank == 0 && other < size; ++other) world.send(1, to{other});
  }
  REQUIRE(world.allreduce(1, std::plus{}) == size);
}

}  // namespace
}  // namespace mpixx::test
