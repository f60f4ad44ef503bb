// Collectives on simulated machines with caches, NUMA domains and packages: results and costs.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <random>
#include <vector>

#include "test/collective/simulator.hpp"

namespace mpixx::test {
namespace {

using detail::blocks;
using detail::buffer;
using namespace detail::collective;
using word = std::int64_t;

/// Hosts of the given hwloc topology, each with a rank on every core.
std::vector<location> synthetic(const char* topology, int ranks_each, int hosts = 1) {
  ::setenv("HWLOC_SYNTHETIC", topology, 1);
  const auto table = std::make_unique<detail::place_table>();
  std::vector<location> locations(static_cast<std::size_t>(hosts) * ranks_each);
  for (int rank = 0; location& each : locations) {
    each = {rank / ranks_each, table->place_of(rank % ranks_each, ranks_each, 0)};
    ++rank;
  }
  ::unsetenv("HWLOC_SYNTHETIC");
  return locations;
}

constexpr const char* chiplets = "pack:2 group:4 [numa] l3:2 core:8 pu:2";
constexpr const char* two_caches = "pack:2 l3:1 group:2 [numa] core:64 pu:1";

machine machine_at(std::vector<location> locations, bool shares_memory = true) {
  machine where{.size = static_cast<int>(locations.size()), .shares_memory = shares_memory};
  where.place(std::move(locations));
  return where;
}

std::vector<location> shuffled(std::vector<location> locations) {
  std::ranges::shuffle(locations, std::minstd_rand{1});
  return locations;
}

/// Runs a call in which word `i` of rank `r` is `r + i`, and checks its result.
costs cost_of(const machine& where, kind what, int count) {
  constexpr int root = 77;
  const word size = where.size;
  std::vector<word> in(size * (count + 1) + count);
  for (word next = 0; word& each : in) each = next++;
  const bool has_blocks = what == kind::allgather || what == kind::alltoall;
  std::vector out(size, std::vector<word>(count * (has_blocks ? size : 1), -1));
  const auto words = [&](const word* first) {
    return buffer{first, count, detail::state_of(predefined::int64_t)};
  };
  const auto call = [&](int rank, const buffer& given, const buffer& got) -> description {
    if (what == kind::broadcast) return broadcast{rank == root ? given : got, root};
    if (what == kind::reduce) return reduce{.send = given, .receive = got, .root = root};
    if (what == kind::allreduce) return allreduce{given, got};
    if (what == kind::allgather) return allgather{given, blocks{got}};
    if (what == kind::alltoall) return alltoall{blocks{given}, blocks{got}};
    return barrier{};
  };
  const auto wanted = [&](word rank, word index) {
    if (what == kind::broadcast) return rank == root ? -1 : root + index;
    if (what == kind::allgather) return index / count + index % count;
    if (what == kind::alltoall) return index / count + rank * count + index % count;
    return what == kind::reduce && rank != root ? -1 : size * (size - 1) / 2 + size * index;
  };
  std::vector<description> calls;
  calls.reserve(size);
  for (int rank = 0; rank < size; ++rank) {
    calls.push_back(call(rank, words(&in[rank]), words(out[rank].data())));
  }
  simulation result = simulate(where, calls);
  std::size_t wrong = 0;
  for (int rank = 0; rank < size; ++rank) {
    for (word index = 0; const word found : out[rank]) wrong += found != wanted(rank, index++);
  }
  CAPTURE(what, count, size);
  CHECK(result.finished);
  CHECK(std::ranges::count(result.outcomes, errc::success) == size);
  CHECK(wrong == 0);
  return result;
}

constexpr int long_count = 9 << 10;
constexpr std::size_t long_bytes = long_count * sizeof(word);

TEST_CASE("hwloc's caches, NUMA domains and packages become tiers of a few parts each") {
  const auto sizes = [](const std::vector<location>& locations) {
    const hierarchy layout{locations, 8};
    std::vector<int> found;
    for (const std::size_t tier : layout.tiers_around(0)) {
      found.push_back(layout.domain_at(tier, 0).size());
    }
    return found;
  };
  CHECK(sizes(synthetic(chiplets, 128)) == std::vector{1, 8, 16, 64, 128});
  CHECK(sizes(shuffled(synthetic(chiplets, 128))) == std::vector{1, 8, 16, 64, 128});
  CHECK(sizes(synthetic(chiplets, 32)) == std::vector{1, 2, 4, 16, 32});
  CHECK(sizes(synthetic(chiplets, 8)) == std::vector{1, 8});
  CHECK(sizes(synthetic(two_caches, 256)) == std::vector{1, 8, 64, 128, 256});
  CHECK(sizes(std::vector<location>(512)) == std::vector{1, 8, 64, 512});
}

/// Up to three hosts with domains of uneven sizes, whose ranks are in order for every other seed.
machine random_machine(std::uint64_t seed, int most_ranks) {
  std::mt19937_64 random{seed};
  const auto below = [&](std::uint64_t end) { return static_cast<std::uint16_t>(random() % end); };
  std::vector<location> locations(2 + below(most_ranks - 1));
  const int hosts = seed % 3 == 0 ? 3 : 1;
  for (location& each : locations) each = {below(hosts), {below(2), below(2), below(2)}};
  if (seed % 2 == 0) {
    std::ranges::sort(locations, {}, [](const location& each) {
      return std::tuple{each.host, each.place.package, each.place.numa_domain, each.place.cache};
    });
  }
  machine where{.size = static_cast<int>(locations.size()),
                .eager = below(2) == 0,
                .seed = seed,
                .shares_memory = below(4) != 0};
  where.limits.few_ranks = 2 + below(7);
  if (below(2) == 0) where.limits.split_reduction = where.limits.split_broadcast = 24;
  where.place(std::move(locations), below(4) == 0);
  return where;
}

TEST_CASE("every collective agrees with the model on machines of uneven shape") {
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    for (int what = 0; what < kinds; ++what) {
      run_and_check(random_machine(seed, 30),
                    scenario::draw(static_cast<kind>(what), seed, {0, 1, 2, 6, 7, 40, 300}));
    }
  }
}

TEST_CASE("data of several chunks agrees with the model on machines of uneven shape") {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    CAPTURE(seed);
    for (const kind what : {kind::broadcast, kind::reduce, kind::allreduce}) {
      scenario plan = scenario::draw(what, seed, {600, 8193, 32'769, 70'001});
      plan.gaps &= what == kind::broadcast;
      plan.ordered = false;
      run_and_check(random_machine(seed, 10), plan);
    }
    for (const kind what : {kind::allgather, kind::alltoall, kind::alltoallv,
                            kind::reduce_scatter_block, kind::reduce_scatter}) {
      run_and_check(random_machine(seed, 7), scenario::draw(what, seed, {8193, 5000}));
    }
  }
}

TEST_CASE("on 128 and 256 ranks, a cache line has one writer and a few readers") {
  for (const auto& locations : {synthetic(chiplets, 128), shuffled(synthetic(two_caches, 256))}) {
    const machine where = machine_at(locations);
    for (const auto& [what, count] : {std::pair{kind::barrier, 0},
                                      {kind::allreduce, 1},
                                      {kind::allreduce, 100},
                                      {kind::allreduce, long_count},
                                      {kind::reduce, long_count},
                                      {kind::broadcast, long_count},
                                      {kind::allgather, 8},
                                      {kind::alltoall, 16}}) {
      const costs cost = cost_of(where, what, count);
      CAPTURE(where.size, what, count);
      CHECK(cost.most_writers == 1);
      // A leader's header has the most readers: seven of its cache, and those of its higher levels.
      CHECK(cost.most_readers <= 16);
    }
  }
}

TEST_CASE("each byte crosses between packages once, however the ranks are placed") {
  constexpr std::size_t headers = 2 << 10;
  for (const auto& locations : {synthetic(chiplets, 128), shuffled(synthetic(two_caches, 256))}) {
    const machine where = machine_at(locations);
    const auto crossing = [&](kind what, int count) {
      return cost_of(where, what, count).between_packages;
    };
    CHECK(crossing(kind::barrier, 0) == 2 * 64);
    CHECK(crossing(kind::allreduce, 1) == 2 * 64);
    CHECK(crossing(kind::broadcast, long_count) <= long_bytes + headers);
    CHECK(crossing(kind::allgather, 8) <= 64 * locations.size() + headers);
    CHECK(crossing(kind::reduce, long_count) <= long_bytes + headers);
    // Each package's sum must reach the other.
    CHECK(crossing(kind::allreduce, long_count) <= 2 * long_bytes + headers);

    // Calls that have no shared buffer follow the same hierarchy with messages.
    const machine by_messages = machine_at(locations, false);
    CHECK(cost_of(by_messages, kind::broadcast, 100).between_packages == 800);
    CHECK(cost_of(by_messages, kind::reduce, 100).between_packages == 800);
    CHECK(cost_of(by_messages, kind::allreduce, 100).between_packages == 2 * 800);
  }
}

TEST_CASE("16 hosts of 128 ranks share memory within each, and send little between them") {
  constexpr std::size_t hosts = 16;
  constexpr std::size_t block = sizeof(word);
  const machine where = machine_at(synthetic(chiplets, 128, hosts));
  const costs sum = cost_of(where, kind::allreduce, 1);
  CHECK(sum.crossings == hosts * 4);
  CHECK(sum.most_writers == 1);
  CHECK(sum.most_readers <= 16);
  CHECK(cost_of(where, kind::barrier, 0).crossings == hosts * 4);
  const costs longer = cost_of(where, kind::allreduce, 2 << 10);
  CHECK(longer.between_hosts == 2 * (hosts - 1) * (2 << 10) * block);
  CHECK(longer.most_readers <= 16);
  CHECK(cost_of(where, kind::broadcast, 100).between_hosts == (hosts - 1) * 100 * block);
  CHECK(cost_of(where, kind::allgather, 1).between_hosts == (hosts - 1) * where.size * block);
  const costs exchange = cost_of(where, kind::alltoall, 1);
  CHECK(exchange.crossings == hosts * (hosts - 1));
  CHECK(exchange.between_hosts == hosts * (hosts - 1) * 128 * 128 * block);
}

TEST_CASE("in the cost model, sharing memory makes no short call slower than messages would") {
  const auto locations = synthetic(chiplets, 128);
  for (const kind what : {kind::allreduce, kind::allgather, kind::alltoall, kind::broadcast}) {
    for (const int count : {1, 4, 16, what == kind::broadcast ? 2100 : 256}) {
      CAPTURE(what, count);
      CHECK(cost_of(machine_at(locations), what, count).nanoseconds <=
            cost_of(machine_at(locations, false), what, count).nanoseconds);
    }
  }
}

TEST_CASE("in the cost model, following the hardware beats one group of all ranks") {
  const machine following = machine_at(synthetic(chiplets, 128));
  machine one_group = following;
  one_group.layout = std::make_shared<hierarchy>(following.locations, following.size);
  for (const auto& [what, count] : {std::pair{kind::barrier, 0},
                                    {kind::allreduce, 1},
                                    {kind::broadcast, long_count},
                                    {kind::allreduce, long_count}}) {
    CAPTURE(what, count);
    CHECK(cost_of(following, what, count).nanoseconds <
          cost_of(one_group, what, count).nanoseconds);
  }
}

TEST_CASE("a floating-point sum through shared memory has the same bits in any order of events") {
  for (const int count : {1, 100, 3000}) {
    machine where = machine_at(shuffled(synthetic(chiplets, 37, 2)));
    std::vector<double> in(where.size + count);
    for (int each = 0; double& value : in) value = std::sin(each) * std::pow(10, each % 17), ++each;
    std::vector<std::vector<double>> results;
    for (where.seed = 0; where.seed < 3; ++where.seed) {
      std::vector<description> calls;
      calls.reserve(where.size);
      for (int rank = 0; rank < where.size; ++rank) {
        const auto& type = detail::state_of(predefined::double_);
        calls.emplace_back(
            allreduce{{&in[rank], count, type}, {results.emplace_back(count).data(), count, type}});
      }
      simulate(where, calls);
    }
    CHECK(results[0][0] != 0);
    CHECK(std::ranges::count(results, results[0]) == std::ssize(results));
  }
}

TEST_CASE("through shared memory, a disagreement reaches every rank, and a barrier waits for all") {
  for (const int hosts : {1, 2}) {
    const machine where = machine_at(synthetic(chiplets, 40, hosts));
    const simulation waiting = simulate(where, std::vector<description>(where.size), 1);
    CHECK(std::ranges::count(waiting.outcomes, errc::pending) == where.size);
    for (const int odd_one : {0, 20, 39}) {
      std::vector sums(where.size, std::vector<word>(2000));
      std::vector<description> calls;
      calls.reserve(where.size);
      for (int rank = 0; rank < where.size; ++rank) {
        const buffer data{sums[rank].data(), rank == odd_one ? 1000 : 2,
                          detail::state_of(predefined::int64_t)};
        calls.emplace_back(allreduce{.receive = data, .in_place = true});
      }
      const simulation result = simulate(where, calls);
      CAPTURE(hosts, odd_one);
      CHECK(result.finished);
      CHECK(std::ranges::count(result.outcomes, errc::truncate) == where.size);
    }
  }
}

}  // namespace
}  // namespace mpixx::test
