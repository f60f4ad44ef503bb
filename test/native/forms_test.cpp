// Every collective and one-sided access gives the same values in each of its forms.
#include <algorithm>
#include <mpixx/async.hpp>
#include <optional>

#include "test/native/world.hpp"

using mpixx::at;
using mpixx::counts;
using mpixx::into;
using numbers = std::vector<int>;

namespace {

/// Starts a deferred call, and gives its result.
template <class Result = std::monostate, class Call>
Result awaited(Call call) {
  std::optional<Result> result;
  std::move(call)([&](const std::error_code& error, auto... value) {
    if (!error) result.emplace(std::move(value)...);
  });
  test_session().run();
  return std::move(result).value();
}

void run_once(mpixx::request persistent) {
  persistent.start();
  persistent.wait();
}

numbers listed(int value) { return {value}; }
numbers listed(const numbers& values) { return values; }
numbers listed(const std::optional<numbers>& values) { return values.value_or(numbers{}); }

/// Checks that `call` fills storage of the expected size with the expected values.
template <class Call>
void check_stores(const numbers& expected, Call call) {
  numbers storage(expected.size());
  call(storage);
  CHECK(storage == expected);
}

struct forms : ring {
  mpixx::root last{size - 1};
  numbers ranks = ascending(size, 0);
  numbers mine = numbers(rank + 1, rank);
  counts stairs{ascending(size, 1)};
  counts ones{numbers(size, 1)};

  [[nodiscard]] numbers on_last(const numbers& values) const {
    return rank == size - 1 ? values : numbers{};
  }
  /// Every rank's `mine`.
  [[nodiscard]] numbers joined() const {
    numbers all;
    for (const int each : ranks) all.insert(all.end(), each + 1, each);
    return all;
  }
};

}  // namespace

#define CHECK_RETURNS(expected, on, call, ...)                                               \
  CHECK(listed((on).call(__VA_ARGS__)) == (expected));                                       \
  CHECK(listed((on).start_##call(__VA_ARGS__).get()) == (expected));                         \
  CHECK(listed(awaited<decltype((on).call(__VA_ARGS__))>((on).async_##call(__VA_ARGS__))) == \
        (expected))

#define CHECK_STORES(expected, on, call, ...)                                                      \
  check_stores(expected, [&](numbers& out) { (on).call(__VA_ARGS__, into(out)); });                \
  check_stores(expected, [&](numbers& out) { (on).start_##call(__VA_ARGS__, into(out)).wait(); }); \
  check_stores(expected,                                                                           \
               [&](numbers& out) { run_once((on).persistent_##call(__VA_ARGS__, into(out))); });   \
  check_stores(expected, [&](numbers& out) { awaited((on).async_##call(__VA_ARGS__, into(out))); })

#define CHECK_FORMS(...)      \
  CHECK_RETURNS(__VA_ARGS__); \
  CHECK_STORES(__VA_ARGS__)

TEST_CASE_METHOD(forms, "broadcasts and gathers agree in every form") {
  run_once(comm.persistent_barrier());
  int value = rank;
  run_once(comm.persistent_broadcast(value, last));
  CHECK(value == size - 1);
  CHECK(awaited<int>(comm.async_broadcast(int{rank}, last)) == size - 1);
  CHECK(awaited<numbers>(comm.async_broadcastv(mine, last)) == numbers(size, size - 1));

  CHECK_FORMS(on_last(ranks), comm, gather, rank, last);
  CHECK_FORMS(on_last(joined()), comm, gatherv, mine, stairs, last);
  CHECK_RETURNS(on_last(joined()), comm, gatherv, mine, last);
  CHECK_FORMS(ranks, comm, allgather, rank);
  CHECK_FORMS(joined(), comm, allgatherv, mine, stairs);
  CHECK_RETURNS(joined(), comm, allgatherv, mine);
}

TEST_CASE_METHOD(forms, "scatters and all-to-alls agree in every form") {
  const numbers all = joined();
  CHECK_FORMS(numbers{rank}, comm, scatter, ranks, last);
  CHECK_FORMS(mine, comm, scatterv, all, stairs, last);

  const numbers row(size, rank);
  const std::vector parts(size, mine);
  CHECK_FORMS(ranks, comm, alltoall, row);
  CHECK_FORMS(ranks, comm, alltoallv, row, ones, ones);
  CHECK_RETURNS(ranks, comm, alltoallv, row, ones);
  CHECK_RETURNS(all, comm, alltoallv, parts);
  check_stores(ranks, [&](numbers& out) { comm.alltoallw(row, out); });
  check_stores(ranks, [&](numbers& out) { run_once(comm.persistent_alltoallw(row, out)); });
  check_stores(ranks, [&](numbers& out) { awaited(comm.async_alltoallw(row, out)); });
}

TEST_CASE_METHOD(forms, "reductions agree in every form") {
  const numbers pair{1, 2};
  const numbers totals{size, 2 * size};
  const numbers up_to_here{rank + 1, 2 * rank + 2};
  const numbers before{rank, 2 * rank};
  const numbers all = joined();
  CHECK_FORMS(totals, comm, allreduce, pair, std::plus{});
  CHECK_FORMS(on_last(totals), comm, reduce, pair, std::plus{}, last);
  CHECK_FORMS(up_to_here, comm, scan, pair, std::plus{});
  CHECK_FORMS(before, comm, exclusive_scan, pair, std::plus{});
  CHECK_FORMS(numbers{rank * size}, comm, reduce_scatter_block, ranks, std::plus{});
  CHECK_FORMS(numbers(rank + 1, rank * size), comm, reduce_scatter, all, stairs, std::plus{});
}

TEST_CASE_METHOD(forms, "neighbourhood collectives agree in every form") {
  const mpixx::cartesian_communicator line{comm, {{.periodic = true}}};
  const numbers around{previous.rank, next.rank};
  const numbers both{2 * rank, 2 * rank + 1};
  const numbers crossed{2 * previous.rank + 1, 2 * next.rank};
  const counts each{1, 1};
  CHECK_FORMS(around, line, neighbor_allgather, rank);
  CHECK_FORMS(around, line, neighbor_allgatherv, rank, each);
  CHECK_RETURNS(around, line, neighbor_allgatherv, rank);
  CHECK_FORMS(crossed, line, neighbor_alltoall, both);
  CHECK_FORMS(crossed, line, neighbor_alltoallv, both, each, each);
  CHECK_RETURNS(crossed, line, neighbor_alltoallv, both, each);
  check_stores(crossed, [&](numbers& out) { line.start_neighbor_alltoallw(both, out).wait(); });
  check_stores(crossed,
               [&](numbers& out) { run_once(line.persistent_neighbor_alltoallw(both, out)); });
  check_stores(crossed, [&](numbers& out) { awaited(line.async_neighbor_alltoallw(both, out)); });
}

TEST_CASE_METHOD(forms, "pending accesses to a window agree with blocking ones") {
  const mpixx::window<int> cells{comm, 2};
  const auto epoch = cells.lock(next.rank);
  const numbers pair{1, 2};
  epoch.start_put(pair, at{0}).wait();
  epoch.flush();
  epoch.start_accumulate(pair, at{0}, std::plus{}).wait();
  CHECK(epoch.get_accumulate(pair, at{0}, std::plus{}) == numbers{2, 4});
  CHECK(epoch.start_get_accumulate(pair, at{0}, std::plus{}).get() == numbers{3, 6});
  CHECK(awaited<numbers>(epoch.async_get_accumulate(pair, at{0}, std::plus{})) == numbers{4, 8});
  CHECK(epoch.start_fetch_and_op(3, at{1}, std::multiplies{}).get() == 10);
  CHECK(epoch.start_compare_and_swap(30, 7, at{1}).get() == 30);
  epoch.flush();
  CHECK(epoch.start_get(at{1}).get() == 7);
  CHECK(epoch.start_get(numbers(2), at{0}).get() == numbers{5, 7});
}
