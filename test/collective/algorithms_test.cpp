// Every algorithm on a simulated machine: its results, its cost, and how it fails.
#include <algorithm>
#include <array>
#include <bit>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <vector>

#include "mpixx/comm/detail/grid.hpp"
#include "test/collective/cases.hpp"
#include "test/collective/simulator.hpp"

namespace mpixx::test {
namespace {

using detail::blocks;
using detail::buffer;
namespace collective = detail::collective;

/// These thresholds are so low that a few words reach every algorithm.
constexpr collective::thresholds low_limits{.split_reduction = 24,
                                            .split_broadcast = 24,
                                            .direct_block = 16,
                                            .direct_alltoall = 16,
                                            .few_ranks = 2,
                                            .few_crowded_ranks = 64};

bool all_are(const simulation& result, errc outcome) {
  return std::ranges::count(result.outcomes, outcome) == std::ssize(result.outcomes);
}

void try_every_kind(int size, int second_size, int tries, const std::vector<int>& counts) {
  for (int what = 0; what < (second_size == 0 ? kinds : static_cast<int>(kind::scan)); ++what) {
    for (int each = 0; each < tries; ++each) {
      const std::uint64_t seed = (size * 40 + second_size) * tries + each;
      run_and_check({.size = size,
                     .second_size = second_size,
                     .oversubscribed = each % 7 == 3,
                     .eager = each % 3 == 1,
                     .seed = seed,
                     .limits = low_limits},
                    scenario::draw(static_cast<kind>(what), seed, counts));
    }
  }
}

template <class Value>
buffer buffer_of(const Value* first, int count, predefined type) {
  return {first, count, detail::state_of(type)};
}

simulation simulate_each(const machine& where,
                         const std::function<collective::description(int rank)>& call) {
  std::vector<collective::description> calls;
  calls.reserve(where.size);
  for (int rank = 0; rank < where.size; ++rank) calls.push_back(call(rank));
  return simulate(where, calls);
}

TEST_CASE("every collective agrees with the model on 1 to 33 ranks") {
  for (int size = 1; size <= 33; ++size) try_every_kind(size, 0, 15, {0, 1, 2, 5, 2 * size + 1});
}

TEST_CASE("every collective agrees with the model on hundreds of ranks") {
  for (const int size : {128, 201}) try_every_kind(size, 0, 3, {1, 2, 3});
}

TEST_CASE("every collective agrees with the model between two groups") {
  for (const int size : {1, 2, 5, 8}) {
    for (const int second_size : {1, 3, 6, 35}) try_every_kind(size, second_size, 8, {0, 1, 2, 19});
  }
}

TEST_CASE("no rank leaves a barrier before the last has come") {
  for (const machine& where : {machine{.size = 13, .eager = true},
                               machine{.size = 13, .oversubscribed = true, .eager = true},
                               machine{.size = 4, .second_size = 7, .eager = true}}) {
    const std::vector<collective::description> calls(where.size + where.second_size);
    const simulation result = simulate(where, calls, 1);
    CHECK(all_are(result, errc::pending));
  }
}

TEST_CASE("small data takes a logarithmic number of rounds and messages") {
  for (const int size : {256, 300}) {
    const int levels = std::bit_width(static_cast<unsigned>(size - 1));
    for (const kind what : {kind::barrier, kind::broadcast, kind::gather, kind::scatter,
                            kind::allgather, kind::allgatherv, kind::alltoall, kind::reduce,
                            kind::allreduce, kind::scan, kind::exscan}) {
      const simulation cost = run_and_check({.size = size}, {.what = what, .root = 77});
      CAPTURE(size, what);
      CHECK(cost.rounds <= levels + 1);
      CHECK(cost.most_messages <= 2 * levels + 2);
    }
  }
}

TEST_CASE("no rank sends large data more than twice") {
  constexpr int words = 1 << 15;
  for (const int size : {16, 21}) {
    for (const kind what : {kind::broadcast, kind::reduce, kind::allreduce, kind::scan}) {
      const simulation cost = run_and_check({.size = size}, {.what = what, .count = words});
      CAPTURE(size, what);
      CHECK(cost.most_sent <= 2 * sizeof(std::uint64_t) * words);
    }
  }
}

TEST_CASE("65,536 ranks broadcast, gather, scan and reduce in 16 rounds") {
  constexpr int size = 1 << 16;
  constexpr int root = 12'345;
  const machine where{.size = size, .eager = true};
  std::vector<std::int64_t> ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  std::vector<std::int64_t> results(size);
  const auto in = [&](int rank) { return buffer_of(&ranks[rank], 1, predefined::int64_t); };
  const auto out = [&](int rank) { return buffer_of(&results[rank], 1, predefined::int64_t); };
  const auto check = [&](const auto& call, const auto& wanted) {
    const simulation result = simulate_each(where, call);
    CHECK((result.finished && all_are(result, errc::success)));
    CHECK(result.rounds <= 16);
    CHECK(std::ranges::equal(results, ranks, {}, {}, wanted));
  };
  results[root] = 7;
  check([&](int rank) { return collective::broadcast{out(rank), root}; },
        [](std::int64_t) { return 7; });
  check([&](int rank) { return collective::gather{in(rank), blocks{out(0)}, root}; },
        [](std::int64_t rank) { return rank; });
  check([&](int rank) { return collective::scan{in(rank), out(rank)}; },
        [](std::int64_t rank) { return rank * (rank + 1) / 2; });
  check([&](int rank) { return collective::allreduce{in(rank), out(rank)}; },
        [](std::int64_t) { return std::int64_t{size} * (size - 1) / 2; });
}

TEST_CASE("65,536 ranks pass a barrier, scatter, exscan, and reduce by tree and by halving") {
  constexpr int size = 1 << 16;
  constexpr int root = 12'345;
  constexpr std::int64_t sum = std::int64_t{size} * (size - 1) / 2;
  std::vector<std::int64_t> inputs(size + 3);
  std::iota(inputs.begin(), inputs.end(), 0);
  std::vector<std::int64_t> results(size + 3);
  const auto in = [&](int rank, int count) {
    return buffer_of(&inputs[rank], count, predefined::int64_t);
  };
  const auto out = [&](int rank, int count) {
    return buffer_of(&results[rank], count, predefined::int64_t);
  };
  const auto check = [&](const auto& call, int rounds, std::size_t words) {
    const simulation result =
        simulate_each({.size = size, .eager = true, .limits = low_limits}, call);
    CHECK((result.finished && all_are(result, errc::success)));
    CHECK(result.rounds <= rounds);
    CHECK(result.most_sent <= words * sizeof(std::int64_t));
  };
  check([&](int) { return collective::barrier{}; }, 16, 0);
  check([&](int rank) { return collective::scatter{blocks{in(1, 1)}, out(rank, 1), root}; }, 16,
        size);
  CHECK(std::equal(results.begin(), results.begin() + size, inputs.begin() + 1));
  check(
      [&](int rank) {
        return collective::scan{.send = in(rank, 1), .receive = out(rank, 1), .exclusive = true};
      },
      17, 17);
  CHECK(results[size - 1] == sum - (size - 1));
  check(
      [&](int rank) {
        return collective::reduce{.send = in(rank, 1), .receive = out(0, 1), .root = root};
      },
      16, 1);
  CHECK(results[0] == sum);
  check(
      [&](int rank) {
        return collective::reduce{.send = in(rank, 3), .receive = out(1, 3), .root = root};
      },
      32, 6);
  CHECK(std::vector(&results[1], &results[4]) == std::vector{sum, sum + size, sum + 2 * size});
}

// These algorithms need memory in proportion to the square of the ranks.
TEST_CASE("a thousand ranks allgather, exchange all with all, and reduce-scatter") {
  for (const kind what : {kind::allgather, kind::alltoall, kind::reduce_scatter_block}) {
    CHECK(run_and_check({.size = 1000}, {.what = what}).rounds <= 11);
  }
}

/// Hosts take `each` ranks in turn.
machine dealt(machine where, int hosts, int each, bool crowded = false) {
  std::vector<collective::location> locations(where.size);
  for (int rank = 0; rank < where.size; ++rank) locations[rank].host = hosts - rank / each % hosts;
  where.place(std::move(locations), crowded);
  return where;
}

TEST_CASE("every collective agrees with the model on several hosts") {
  for (const auto& [size, hosts, each] : std::initializer_list<std::array<int, 3>>{
           {3, 2, 2}, {4, 2, 1}, {7, 3, 3}, {11, 2, 3}, {16, 4, 4}, {23, 6, 4}, {26, 5, 1}}) {
    for (int what = 0; what < kinds; ++what) {
      for (std::uint64_t seed = 0; seed < 24; ++seed) {
        CAPTURE(hosts, each, seed);
        run_and_check(
            dealt({.size = size, .eager = seed % 3 == 1, .seed = seed, .limits = low_limits}, hosts,
                  each, seed % 4 == 3),
            scenario::draw(static_cast<kind>(what), seed + 24 * size, {0, 1, 2, 5, 2 * size + 1}));
      }
    }
  }
}

TEST_CASE("data crosses the network once for a host, however the ranks are dealt") {
  constexpr std::size_t hosts = 16;
  constexpr std::size_t bytes = 3 * sizeof(std::uint64_t);
  for (const int each : {16, 1}) {
    const auto cost = [&](kind what) {
      return run_and_check(dealt({.size = 256}, hosts, each),
                           {.what = what, .count = 3, .root = 77});
    };
    CHECK(cost(kind::broadcast).between_hosts == (hosts - 1) * bytes);
    CHECK(cost(kind::reduce).between_hosts == (hosts - 1) * bytes);
    CHECK(cost(kind::allreduce).between_hosts == hosts * 4 * bytes);
    CHECK(cost(kind::allgather).between_hosts == (hosts - 1) * 256 * bytes);
    CHECK(cost(kind::barrier).crossings == hosts * 4);
  }
}

TEST_CASE("65,536 ranks on 512 hosts pass a barrier, broadcast and reduce in logarithmic rounds") {
  constexpr int size = 1 << 16;
  constexpr int root = 12'345;
  constexpr std::int64_t sum = std::int64_t{size} * (size - 1) / 2;
  const machine where = dealt({.size = size, .eager = true}, 512, 128);
  std::vector<std::int64_t> values(size);
  const auto own = [&](int rank) { return buffer_of(&values[rank], 1, predefined::int64_t); };
  const auto check = [&](const auto& call, int rounds, std::size_t crossings) {
    std::iota(values.begin(), values.end(), 0);
    const simulation result = simulate_each(where, call);
    CHECK((result.finished && all_are(result, errc::success)));
    CHECK(result.rounds <= rounds);
    CHECK(result.crossings == crossings);
  };
  check([&](int) { return collective::barrier{}; }, 7 + 9 + 7, 512 * 9);
  check([&](int rank) { return collective::broadcast{own(rank), root}; }, 16, 511);
  CHECK(std::ranges::count(values, root) == size);
  check(
      [&](int rank) {
        return collective::reduce{
            .send = own(rank), .receive = own(rank), .root = root, .in_place = rank == root};
      },
      16, 511);
  CHECK(values[root] == sum);
  check([&](int rank) { return collective::allreduce{.receive = own(rank), .in_place = true}; },
        7 + 9 + 7, 512 * 9);
  CHECK(std::ranges::count(values, sum) == size);
}

TEST_CASE("on several hosts a failure still reaches every rank, and a barrier waits for the last") {
  const machine where = dealt({.size = 12, .eager = true}, 3, 2);
  CHECK(all_are(simulate(where, std::vector<collective::description>(12), 1), errc::pending));
  std::vector<std::int64_t> memory(4 * 12);
  const reduction throwing{[](const void*, void*, std::int64_t, const detail::type_state&) {
                             throw error{errc::other, "no"};
                           },
                           true};
  for (const bool throws : {false, true}) {
    const simulation result = simulate_each(where, [&](int rank) {
      collective::allreduce call{
          .receive =
              buffer_of(&memory[4 * rank], rank == 5 && !throws ? 3 : 2, predefined::int64_t),
          .in_place = true};
      if (throws) call.operation = throwing;
      return call;
    });
    CHECK(result.finished);
    CHECK(std::ranges::count(result.outcomes, errc::success) == 0);
    CHECK(result.outcomes[0] == (throws ? errc::other : errc::truncate));
  }
}

TEST_CASE("a floating-point sum has the same bits on every rank and in every run") {
  for (const int size : {3, 8, 11}) {
    for (const int count : {1, 4, 50}) {
      std::vector<double> in(static_cast<std::size_t>(size) * count);
      for (std::size_t each = 0; each < in.size(); ++each) {
        in[each] = std::sin(each) * std::pow(10, each * 7 % 17);
      }
      std::vector<std::vector<double>> results;
      for (const std::uint64_t seed : {1, 2, 3, 4}) {
        results.resize(results.size() + size, std::vector<double>(count));
        simulate_each({.size = size, .eager = seed % 2 == 0, .seed = seed, .limits = low_limits},
                      [&](int rank) {
                        return collective::allreduce{
                            buffer_of(&in[rank * count], count, predefined::double_),
                            buffer_of(results.rbegin()[rank].data(), count, predefined::double_)};
                      });
      }
      CHECK(results[0][0] != 0);
      CHECK(std::ranges::count(results, results[0]) == std::ssize(results));
    }
  }
}

TEST_CASE("a size on which ranks disagree fails on every rank that depends on it") {
  constexpr int size = 12;
  std::vector<std::int64_t> memory(4 * size);
  const auto words = [&](int rank, int count) {
    return buffer_of(&memory[4 * rank], count, predefined::int64_t);
  };
  for (const int odd_count : {0, 1, 3}) {
    simulation result = simulate_each({.size = size}, [&](int rank) {
      return collective::broadcast{words(rank, rank == 0 ? odd_count : 2), 0};
    });
    CHECK(result.finished);
    CHECK(std::ranges::count(result.outcomes, errc::truncate) == size - 1);

    result = simulate_each({.size = size}, [&](int rank) {
      return collective::allreduce{.receive = words(rank, rank == 5 ? odd_count : 2),
                                   .in_place = true};
    });
    CHECK(result.finished);
    // A rank that expects no data depends on nobody.
    if (odd_count == 0) result.outcomes.erase(result.outcomes.begin() + 5);
    CHECK(all_are(result, errc::truncate));
  }
}

TEST_CASE("an exception from a user's operation leaves no rank waiting") {
  const reduction throwing{[](const void*, void*, std::int64_t, const detail::type_state&) {
                             throw error{errc::other, "no"};
                           },
                           true};
  std::vector<int> memory(7);
  const simulation result = simulate_each({.size = 7}, [&](int rank) {
    return collective::allreduce{.receive = buffer_of(&memory[rank], 1, predefined::int_),
                                 .operation = throwing,
                                 .in_place = true};
  });
  CHECK(result.finished);
  CHECK(result.outcomes[0] == errc::other);
  CHECK(std::ranges::count(result.outcomes, errc::success) == 0);
}

/// The least difference between the largest and the smallest of `factors` factors.
int least_spread(int number, int factors, int smallest, int largest) {  // NOLINT(misc-no-recursion)
  if (factors == 1) return std::max(largest, number) - std::min(smallest, number);
  int best = 1 << 30;
  for (int factor = 1; factor <= number; ++factor) {
    if (number % factor != 0) continue;
    best = std::min(best, least_spread(number / factor, factors - 1, std::min(smallest, factor),
                                       std::max(largest, factor)));
  }
  return best;
}

TEST_CASE("a grid's chosen extents are as near each other as they can be") {
  for (int factors = 1; factors <= 4; ++factors) {
    for (int ranks = 1; ranks <= 400; ++ranks) {
      std::vector<int> extents(factors);
      detail::choose_extents(ranks, extents);
      CAPTURE(ranks, factors);
      REQUIRE(std::reduce(extents.begin(), extents.end(), 1, std::multiplies{}) == ranks);
      REQUIRE(std::ranges::is_sorted(extents, std::greater{}));
      REQUIRE(extents.front() - extents.back() == least_spread(ranks, factors, ranks, 1));
    }
  }
  std::vector<int> tied(3);
  detail::choose_extents(5040, tied);
  CHECK(tied == std::vector{21, 16, 15});
  std::vector<int> many(9);
  detail::choose_extents(2'095'133'040, many);
  CHECK(std::reduce(many.begin(), many.end(), 1, std::multiplies{}) == 2'095'133'040);
  CHECK(many.front() == 19);
}

}  // namespace
}  // namespace mpixx::test
