// Sorting and redistribution, against the same work on the joined vectors.
#include <algorithm>
#include <map>
#include <mpixx/algorithms/redistribute.hpp>
#include <mpixx/algorithms/sort.hpp>

#include "test/algorithms/inputs.hpp"

using mpixx::errc;

namespace {

template <class Text>
struct record {
  int key = 0;
  Text text{};

  friend auto operator<=>(const record&, const record&) = default;
};

/// Runs `check(parts)` with elements that travel as they lie, and with nested ones.
template <class Check>
void for_random_records(eavesdropped& test, Check check) {
  for (int round = 0; round < rounds; ++round) {
    const int keys = std::array{1, 3, 1'000'000}[below(3, test.random)];
    const auto key = [&] { return below(keys, test.random); };
    check(uneven_parts(test.size, test.random, [&] { return record{key(), test.random()}; }));
    if (round % 4 != 0) continue;
    check(uneven_parts(test.size, test.random,
                       [&] { return record{key(), std::to_string(test.random())}; }));
  }
}

}  // namespace

TEST_CASE_METHOD(eavesdropped, "a sort orders all elements, and loses none") {
  for_random_records(*this, [&]<class T>(const std::vector<std::vector<T>>& parts) {
    std::vector<T> mine = parts[rank];
    mpixx::sort(comm, mine, std::greater{}, &T::key);
    std::vector<T> all = comm.allgatherv(mine);
    REQUIRE(std::ranges::is_sorted(all, std::greater{}, &T::key));
    std::vector<T> expected = joined(parts);
    std::sort(expected.begin(), expected.end());
    std::sort(all.begin(), all.end());
    REQUIRE(all == expected);
  });
}

TEST_CASE_METHOD(eavesdropped, "elements that are themselves ranges are sorted whole") {
  const auto check = [&](auto make) {
    const auto parts = uneven_parts(size, random, make);
    auto mine = parts[rank];
    mpixx::sort(comm, mine);
    mpixx::redistribute_evenly(comm, mine);
    auto expected = joined(parts);
    std::ranges::sort(expected);
    REQUIRE(std::ranges::equal(comm.allgatherv(mine), expected));
  };
  for (int round = 0; round < rounds / 4; ++round) {
    check([&] { return std::string(below(4, random), 'a' + below(3, random)); });
    check([&] { return std::array{below(3, random), below(99, random)}; });
  }
}

TEST_CASE_METHOD(eavesdropped, "a sort divides evenly, even equal keys that one rank has") {
  constexpr int share = 2000;
  for (const int keys : {1, 2, 1'000'000}) {
    for (const bool on_one_rank : {false, true}) {
      std::mt19937_64 own(rank);
      std::vector<int> mine(on_one_rank ? (rank == size / 2 ? share * size : 0) : share);
      for (int& each : mine) each = below(keys, own);
      mpixx::sort(comm, mine);
      CHECK(std::abs(std::ssize(mine) - share) < share / 10);
    }
  }
}

TEST_CASE_METHOD(eavesdropped, "redistribution gives a rank its elements in their old order") {
  for_random_records(*this, [&]<class T>(const std::vector<std::vector<T>>& parts) {
    std::vector<T> mine = parts[rank];
    std::size_t asked = 0;
    mpixx::redistribute(comm, mine, [&](const T& each) { return ++asked, each.key % size; });
    std::vector<T> expected = joined(parts);
    std::erase_if(expected, [&](const T& each) { return each.key % size != rank; });
    REQUIRE(mine == expected);
    REQUIRE(asked == parts[rank].size());
  });
}

TEST_CASE_METHOD(eavesdropped, "redistribution is right whether or not a vector has room to grow") {
  const auto check = [&](auto make) {
    const auto parts = uneven_parts(size, random, make);
    const auto all = joined(parts);
    const auto owner = [&](auto each) { return static_cast<int>(each) % size; };
    auto expected = all;
    std::erase_if(expected, [&](auto each) { return owner(each) != rank; });
    // Ranks differ in whether they have room.
    const std::size_t room = (below(2, random) + rank) % 2 * all.size();
    auto chosen = parts[rank];
    chosen.reserve(room);
    mpixx::redistribute(comm, chosen, owner);
    REQUIRE(chosen == expected);
    auto even = parts[rank];
    even.reserve(room);
    mpixx::redistribute_evenly(comm, even);
    REQUIRE(std::ranges::equal(comm.allgatherv(even), all));
  };
  for (int round = 0; round < rounds; ++round) check([&] { return below(1'000'000, random); });
  for (int round = 0; round < rounds / 4; ++round) check([&] { return below(2, random) == 0; });
}

TEST_CASE_METHOD(eavesdropped, "redistribution to a wrong rank throws, and leaves the data") {
  for (const int wrong : {-1, size}) {
    std::vector<int> mine{0, wrong};
    CHECK(error_of([&] { mpixx::redistribute(comm, mine, std::identity{}); }) == errc::rank);
    CHECK(mine == std::vector{0, wrong});
  }
}

TEST_CASE_METHOD(eavesdropped, "redistribution by key gives one rank all elements of a key") {
  for_random_records(*this, [&]<class T>(const std::vector<std::vector<T>>& parts) {
    std::vector<T> mine = parts[rank];
    mpixx::redistribute_by_key(comm, mine, &T::key);
    std::map<int, int> here;
    for (const T& each : mine) ++here[each.key];
    std::vector<T> expected = joined(parts);
    REQUIRE(comm.allreduce(mine.size(), std::plus{}) == expected.size());
    std::erase_if(expected, [&](const T& each) { return !here.contains(each.key); });
    REQUIRE(mine == expected);
  });
}

TEST_CASE_METHOD(eavesdropped, "keys in a regular pattern are spread over the ranks") {
  constexpr int share = 2000;
  for (const std::int64_t step : {std::int64_t{1}, std::int64_t{size}, std::int64_t{1} << 40}) {
    std::vector<std::int64_t> mine(share);
    for (int each = 0; each < share; ++each) mine[each] = (rank * share + each) * step;
    mpixx::redistribute_by_key(comm, mine);
    CHECK(std::abs(std::ssize(mine) - share) < share / 10);
  }
}

TEST_CASE_METHOD(eavesdropped, "even blocks keep the order, and differ by at most one") {
  for_random_records(*this, [&]<class T>(const std::vector<std::vector<T>>& parts) {
    std::vector<T> mine = parts[rank];
    mpixx::redistribute_evenly(comm, mine);
    const std::vector<T> expected = joined(parts);
    const auto total = std::ssize(expected);
    REQUIRE(std::ssize(mine) == total / size + (rank < total % size ? 1 : 0));
    REQUIRE(std::vector<T>(comm.allgatherv(mine)) == expected);
  });
}

TEST_CASE_METHOD(ring, "an algorithm refuses an intercommunicator") {
  if (size == 1) return;
  const auto both =
      comm.split(rank % 2).create_inter(mpixx::root{0}, comm, mpixx::to{1 - rank % 2});
  std::vector<int> mine{1};
  CHECK(error_of([&] { mpixx::sort(both, mine); }) == errc::comm);
}
