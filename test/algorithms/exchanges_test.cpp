// The sparse exchange and the halo exchange, against what each rank can work out alone.
#include <chrono>
#include <map>
#include <mpixx/algorithms/halo_exchange.hpp>
#include <mpixx/algorithms/sparse_exchange.hpp>
#include <thread>
#include <unordered_map>

#include "test/algorithms/inputs.hpp"

using mpixx::errc;

namespace {

/// No call is followed by a barrier, and some ranks are late, so calls would mix if they could.
template <class Map, class Make>
void check_sparse_exchanges(eavesdropped& test, Make make) {
  mpixx::sparse_exchange exchange{test.comm};
  for (int round = 0; round < rounds; ++round) {
    Map outgoing;
    Map expected;
    const int rarity = 1 + below(6, test.random);
    for (int source = 0; source < test.size; ++source) {
      for (int destination = 0; destination < test.size; ++destination) {
        if (below(rarity, test.random) != 0) continue;
        const auto data = make();
        if (source == test.rank) outgoing.emplace(destination, data);
        if (destination == test.rank) expected.emplace(source, data);
      }
    }
    if (below(4 * test.size, test.random) == test.rank) {
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
    REQUIRE(exchange(outgoing) == expected);
  }
}

/// Each cell holds its number in the whole array, plus the step.
template <std::size_t Rank>
void check_halo_exchange(const mpixx::communicator& comm, std::mt19937_64& random) {
  using indices = std::array<std::int64_t, Rank>;
  std::vector<mpixx::dimension> wanted(1 + below(Rank, random));
  for (mpixx::dimension& each : wanted) each.periodic = below(2, random) == 0;
  if (wanted.size() > 1 && below(2, random) == 0) wanted[below(2, random)].extent = 1;
  const mpixx::cartesian_communicator grid{comm, wanted};
  const mpixx::request overheard = grid.start_probe(mpixx::from{mpixx::any_source});
  mpixx::halo shape{.widths = {}, .corners = below(2, random) == 0};
  indices widths{};
  indices first{};
  indices whole{};
  indices extents{};
  for (std::size_t each = 0; each < Rank; ++each) {
    const bool divided = each < wanted.size();
    if (divided) shape.widths.push_back(widths[each] = below(3, random));
    for (int place = 0; place < (divided ? grid.dimensions()[each].extent : 1); ++place) {
      const std::int64_t length = std::max<std::int64_t>(widths[each], 1) + below(3, random);
      if (!divided || place == grid.coordinates()[each]) {
        first[each] = whole[each];
        extents[each] = length + 2 * widths[each];
      }
      whole[each] += length;
    }
  }
  // The array lies as in C or as in Fortran.
  const bool as_in_c = below(2, random) == 0;
  indices strides{};
  std::int64_t size = 1;
  for (std::size_t each = 0; each < Rank; ++each) {
    const std::size_t next = as_in_c ? Rank - 1 - each : each;
    strides[next] = std::exchange(size, size * extents[next]);
  }
  std::vector<std::int64_t> cells(size);
  mpixx::halo_exchange planned{grid, mpixx::strided_span{cells.data(), extents, strides}, shape};
  mpixx::halo_exchange exchange = std::move(planned);

  for (int step = 0; step < 3; ++step) {
    std::vector<std::int64_t> expected(size);
    for (std::int64_t cell = 0; cell < size; ++cell) {
      std::int64_t number = 0;
      int in_halos = 0;
      bool exists = true;
      for (std::size_t each = 0; each < Rank; ++each) {
        const std::int64_t index = cell / strides[each] % extents[each];
        const std::int64_t global = first[each] + index - widths[each];
        in_halos += index < widths[each] || index >= extents[each] - widths[each] ? 1 : 0;
        if (global < 0 || global >= whole[each]) exists = exists && wanted[each].periodic;
        number = number * whole[each] + (global + whole[each]) % whole[each];
      }
      cells[cell] = in_halos == 0 ? number + step : -1;
      expected[cell] = exists && (in_halos < 2 || shape.corners) ? number + step : -1;
    }
    if (step == 0) {
      exchange();
    } else {
      exchange.start();
      grid.barrier();
      exchange.wait();
    }
    REQUIRE(cells == expected);
  }
  CHECK(!overheard.ready());
}

}  // namespace

TEST_CASE_METHOD(eavesdropped, "a sparse exchange delivers each entry in its own call") {
  check_sparse_exchanges<std::map<int, std::vector<int>>>(*this, [&] {
    const int length = std::array{0, 1, 50, 20'000}[below(4, random)];
    return ascending(length, below(1000, random));
  });
  check_sparse_exchanges<std::unordered_map<std::size_t, int>>(*this,
                                                               [&] { return below(99, random); });
  check_sparse_exchanges<std::map<int, std::vector<std::string>>>(
      *this, [&] { return std::vector(below(3, random), std::to_string(random())); });
}

TEST_CASE_METHOD(eavesdropped, "a sparse exchange refuses a wrong rank before it sends") {
  mpixx::sparse_exchange exchange{comm};
  CHECK(error_of([&] { return exchange(std::map{std::pair{0, 1}, {size, 1}}); }) == errc::rank);
  CHECK(error_of([&] { return exchange(std::map{std::pair{-77, 1}}); }) == errc::rank);
  CHECK(exchange(std::map<int, int>{{mpixx::proc_null, 1}}).empty());
}

TEST_CASE_METHOD(eavesdropped, "a sparse exchange refuses keys that cannot name every source") {
  mpixx::sparse_exchange exchange{comm};
  const std::map<bool, int> outgoing{{false, rank}};
  CHECK(error_of([&] { return exchange(outgoing); }) == (size > 2 ? errc::rank : errc::success));
}

TEST_CASE_METHOD(ring, "a plan that is destroyed or replaced finishes the exchange that it began") {
  const mpixx::cartesian_communicator grid{comm, {{.periodic = true}}};
  for (const bool replaced : {false, true}) {
    std::vector<int> cells(std::size_t{3} * many, rank);
    const mpixx::strided_span<int, 2> tile{cells, {3, many}};
    {
      mpixx::halo_exchange exchange{grid, tile};
      mpixx::halo_exchange other{grid, tile};
      if (rank != 0) std::this_thread::sleep_for(std::chrono::milliseconds{5});
      exchange.start();
      if (replaced) exchange = std::move(other);
    }
    CHECK(cells.front() == previous.rank);
    CHECK(cells.back() == next.rank);
  }
}

TEST_CASE_METHOD(ring, "an exception destroys a plan without waiting for the neighbours") {
  const mpixx::cartesian_communicator grid{comm, {{.periodic = true}}};
  std::vector<int> cells(std::size_t{3} * many);
  const auto fail = [&] {
    mpixx::halo_exchange exchange{grid, mpixx::strided_span<int, 2>{cells, {3, many}}};
    if (rank == 0) exchange.start();
    throw std::domain_error{"the program failed"};
  };
  CHECK_THROWS_AS(fail(), std::domain_error);
  grid.barrier();
}

TEST_CASE_METHOD(ring, "a halo holds the neighbours' cells, and beyond the grid what it held") {
  std::mt19937_64 random{20};
  for (int round = 0; round < rounds / 4; ++round) {
    check_halo_exchange<1>(comm, random);
    check_halo_exchange<2>(comm, random);
    check_halo_exchange<3>(comm, random);
    check_halo_exchange<4>(comm, random);
  }
}

TEST_CASE_METHOD(ring, "every rank refuses a halo exchange in which one tile does not fit") {
  const mpixx::cartesian_communicator grid{comm, {{.extent = size}, {.extent = 1}}};
  const mpixx::cartesian_communicator cube{comm, {{}, {}, {}}};
  std::vector<std::int64_t> cells(100);
  const auto plan = [&](const auto& on, std::int64_t columns, const mpixx::halo& shape) {
    const mpixx::strided_span<std::int64_t, 2> tile{cells, {6, columns}};
    return error_of([&] { return mpixx::halo_exchange{on, tile, shape}; });
  };
  const bool last = rank == size - 1;
  const errc if_others = size > 1 ? errc::dims : errc::success;
  CHECK(plan(grid, 6, {.widths = {2}}) == errc::success);
  CHECK(plan(grid, last ? 5 : 6, {.widths = {2}}) == errc::dims);
  CHECK(plan(grid, 6, {.widths = {-1}}) == errc::dims);
  CHECK(plan(grid, 6, {.widths = {1, 1, 1}}) == errc::dims);
  CHECK(plan(cube, 6, {}) == errc::dims);
  CHECK(plan(grid, last ? 7 : 6, {}) == if_others);
  CHECK(plan(grid, 6, {.corners = last}) == if_others);
}
