// Collectives, communicator constructors and topologies of the native API.
#include <algorithm>
#include <complex>
#include <ranges>
#include <span>
#include <string>

#include "test/native/world.hpp"

using mpixx::counts;
using mpixx::errc;
using mpixx::in_place;
using mpixx::into;
using mpixx::root;

namespace {

/// Each rank's number, as many times as it says.
std::vector<int> staircase(int ranks) {
  std::vector<int> result;
  for (int rank = 0; rank < ranks; ++rank) result.insert(result.end(), rank, rank);
  return result;
}

template <class T, class Operation>
bool is_vectorised(Operation operation) {
  return mpixx::detail::reduction_for<T>(operation).as_predefined().has_value();
}

}  // namespace

TEST_CASE_METHOD(ring, "a broadcast fills storage, returns a temporary, or sizes a container") {
  const root last{size - 1};
  CHECK(comm.broadcast(rank + 0, last) == size - 1);
  std::vector<int> numbers = ascending(3, rank);
  comm.start_broadcast(numbers | std::views::reverse, last).wait();
  CHECK(numbers == ascending(3, size - 1));
  std::string text = rank == 0 ? "from the root" : "";
  comm.broadcastv(text, root{0});
  CHECK(text == "from the root");
}

TEST_CASE_METHOD(ring, "gathers and scatters move equal parts") {
  const std::vector<int> ranks = ascending(size, 0);
  CHECK(comm.gather(rank, root{0}) == (rank == 0 ? ranks : std::vector<int>{}));
  CHECK(comm.allgather(rank) == ranks);
  CHECK(comm.allgather(true) == std::vector(size, true));
  CHECK(comm.start_allgather(std::array{2 * rank, 2 * rank + 1}).get() == ascending(2 * size, 0));
  CHECK(comm.scatter(rank == 0 ? ranks : std::vector<int>{}, root{0}) == rank);

  std::vector<particle> each(size);
  each[rank].id = rank;
  auto ids = each | std::views::transform(&particle::id);
  comm.allgather(ids, in_place);
  CHECK(std::ranges::equal(ids, ranks));

  std::array<int, 2> pair{};
  comm.start_scatter(ascending(2 * size, 0), root{0}, into(pair)).wait();
  CHECK(pair == std::array{2 * rank, 2 * rank + 1});
}

TEST_CASE_METHOD(ring, "the v forms work out counts, or take them") {
  const std::vector<int> own(rank, rank);
  const counts steps{ascending(size, 0)};
  const mpixx::gathered<int> all = comm.allgatherv(own);
  CHECK(all == staircase(size));
  CHECK(std::ranges::equal(all.part(rank), own));
  CHECK(comm.gatherv(own, root{0}) == staircase(rank == 0 ? size : 0));
  CHECK(comm.start_gatherv(own, steps, root{0}).get() == staircase(rank == 0 ? size : 0));
  CHECK(comm.scatterv(all, rank == 0 ? steps : counts{}, root{0}) == own);

  std::vector<int> backwards(size + 1, -1);
  const counts reversed{std::vector(size, 1), ascending(size, 0) | std::views::reverse};
  comm.allgatherv(rank, reversed, into(backwards));
  CHECK(std::ranges::equal(backwards | std::views::reverse, ascending(size + 1, -1)));
}

TEST_CASE_METHOD(ring, "alltoall transposes") {
  std::vector<int> row(size, rank);
  CHECK(comm.alltoall(row) == ascending(size, 0));
  comm.alltoall(row, in_place);
  CHECK(row == ascending(size, 0));

  const std::vector<std::vector<int>> parts(size, std::vector(rank, rank));
  CHECK(comm.alltoallv(parts) == staircase(size));
  CHECK(comm.alltoallv(parts | std::views::join, counts{std::vector(size, rank)}) ==
        staircase(size));

  std::vector<std::vector<int>> received;
  received.reserve(size);
  for (int each = 0; each < size; ++each) received.emplace_back(each);
  comm.start_alltoallw(parts, received).wait();
  CHECK(std::ranges::equal(received | std::views::join, staircase(size)));
}

TEST_CASE("standard function objects use the vectorised kernels") {
  CHECK(is_vectorised<double>(std::plus{}));
  CHECK(is_vectorised<long>(std::bit_xor<long>{}));
  CHECK(is_vectorised<float>(mpixx::maximum{}));
  CHECK(is_vectorised<std::complex<double>>(std::multiplies{}));
  CHECK(!is_vectorised<float>(std::plus<double>{}));
  CHECK(!is_vectorised<char>(mpixx::minimum{}));
}

TEST_CASE_METHOD(ring, "reductions return what they were given") {
  const int total = size * (size - 1) / 2;
  CHECK(comm.allreduce(rank, std::plus{}) == total);
  CHECK(comm.allreduce(std::array{rank, -rank}, mpixx::maximum{}) == std::array{size - 1, 0});
  CHECK(comm.allreduce(ascending(many, rank), mpixx::minimum{}) == ascending(many, 0));
  CHECK(comm.reduce(rank, std::plus{}, root{0}) ==
        (rank == 0 ? std::optional{total} : std::nullopt));
  CHECK(comm.start_reduce(1, std::plus{}, root{0}).get().value_or(size) == size);
  CHECK(comm.scan(1, std::plus{}) == rank + 1);
  CHECK(comm.exclusive_scan(1, std::plus{}) == rank);
  CHECK(comm.reduce_scatter_block(ascending(size, 0), std::plus{}) == std::vector{rank * size});
  CHECK(comm.reduce_scatter(staircase(size), counts{ascending(size, 0)}, std::plus{}) ==
        std::vector(rank, rank * size));
  int own = rank;
  comm.reduce(own, std::plus{}, root{0}, in_place);
  CHECK(own == (rank == 0 ? total : rank));
}

TEST_CASE_METHOD(ring, "a lambda reduces aggregates in the order of the ranks") {
  const int base = 10;
  const auto append = [&base](const particle& left, const particle& right) {
    int shifted = left.id;
    for (int digit = 0; digit < right.kind; ++digit) shifted *= base;
    return particle{{}, shifted + right.id, static_cast<char>(left.kind + right.kind)};
  };
  const std::vector own(3, particle{{}, rank + 1, 1});
  CHECK(std::to_string(comm.allreduce(own, append)[2].id) ==
        std::string{"123456789"}.substr(0, size));
  const mpixx::commutative add{[](int left, int right) { return left + right; }};
  CHECK(comm.start_allreduce(1, add).get() == size);
}

TEST_CASE_METHOD(ring, "a persistent collective reads its input on each run") {
  int own = 0;
  int total = 0;
  mpixx::request sum = comm.persistent_allreduce(own, std::plus{}, into(total));
  for (own = 1; own < 4; ++own) {
    sum.start();
    sum.wait();
    CHECK(total == own * size);
  }
}

TEST_CASE_METHOD(ring, "storage or counts that do not fit are refused before anything is sent") {
  std::vector<int> room(size + 1);
  CHECK(error_of([&] { comm.allgather(rank, into(room)); }) == errc::count);
  CHECK(error_of([&] { comm.allreduce(rank, std::plus{}, into(room)); }) == errc::count);
  CHECK(error_of([&] { comm.allgatherv(rank, counts{room}); }) == errc::count);
  CHECK(error_of([&] { comm.allgatherv(room, counts{std::vector(size, 9)}, into(rank)); }) ==
        errc::count);
  CHECK(error_of([&] { return comm.alltoallv(room, counts{std::vector(size, -1)}); }) ==
        errc::count);
  CHECK(error_of([&] { comm.gather(rank, root{size}); }) == errc::root);
}

TEST_CASE_METHOD(ring, "communicators are values that split and join") {
  const mpixx::communicator copy = comm;
  copy.set_name("ring");
  CHECK(comm.name() == "ring");
  CHECK(compare(comm, comm.duplicate()) == mpixx::likeness::congruent);
  CHECK(comm.split(0, -rank).rank() == size - 1 - rank);
  CHECK(!comm.split(mpixx::undefined));
  CHECK(comm.split_shared().size() <= size);
  CHECK(static_cast<bool>(comm.create(comm.group().include(std::array{0}))) == (rank == 0));
  if (size == 1) return;

  const int side = rank % 2;
  const mpixx::communicator inter =
      comm.split(side).create_inter(root{0}, comm, mpixx::to{1 - side});
  CHECK(inter.remote_size() == size - inter.size());
  CHECK(inter.allgatherv(std::vector(side + 1, side)) ==
        std::vector(inter.remote_size() * (2 - side), 1 - side));
  const root first{side == 1 ? 0 : rank == 0 ? mpixx::this_root : mpixx::proc_null};
  CHECK(inter.reduce(1, std::plus{}, first).value_or(0) == (rank == 0 ? size / 2 : 0));
  const counts twos{std::vector(inter.remote_size(), 2)};
  CHECK(inter.scatterv(std::vector(2 * inter.remote_size(), true), twos, first) ==
        std::vector(side == 1 ? 2 : 0, true));
  CHECK(inter.merge(side == 1).rank() == rank / 2 + side * (size + 1) / 2);
}

TEST_CASE_METHOD(ring, "neighbours exchange along a grid and a graph") {
  const mpixx::cartesian_communicator circle{comm, {{.periodic = true}, {.extent = 1}}};
  CHECK(circle.coordinates() == std::vector{rank, 0});
  CHECK(circle.shift(0).destination.rank == next.rank);
  CHECK(circle.shift(1).source.rank == mpixx::proc_null);
  CHECK(circle.rank_at({size, 0}) == 0);
  CHECK(circle.subgrid({false, true}).size() == 1);
  CHECK(circle.neighbor_allgather(rank) == std::vector{previous.rank, next.rank, 0, 0});
  CHECK(error_of([&] { return circle.rank_at({0}); }) == errc::dims);
  CHECK(error_of([&] { return mpixx::cartesian_communicator{comm}; }) == errc::topology);

  const mpixx::graph_communicator chain{comm, {next.rank}};
  const std::vector expected(previous.rank, previous.rank);
  CHECK(std::ranges::equal(chain.sources(), std::array{previous.rank}));
  CHECK(chain.neighbor_allgatherv(std::vector(rank, rank)) == expected);
  CHECK(chain.neighbor_alltoallv(std::vector(rank, rank), counts{rank}) == expected);
  CHECK(chain.start_neighbor_alltoall(std::array{rank}).get() == std::vector{previous.rank});
}

TEST_CASE_METHOD(ring, "neighbourhood collectives count sources and destinations apart") {
  // Rank 0 sends to every rank, and hears only from itself.
  const mpixx::graph_communicator star{comm, ascending(rank == 0 ? size : 0, 0)};
  const int sent = rank == 0 ? size : 0;
  const std::vector mine(rank, rank);
  std::vector<std::vector<int>> parts;
  parts.reserve(sent);
  for (int each = 0; each < sent; ++each) parts.emplace_back(each, each);
  CHECK(star.start_neighbor_allgatherv(ascending(2, rank)).get() == ascending(2, 0));
  CHECK(star.neighbor_alltoallv(parts) == mine);
  CHECK(star.start_neighbor_alltoallv(parts).get() == mine);
  CHECK(star.start_neighbor_alltoallv(staircase(sent), counts{ascending(sent, 0)}).get() == mine);
  std::vector<std::vector<int>> received{std::vector<int>(rank)};
  star.neighbor_alltoallw(parts, received);
  CHECK(received[0] == mine);
  int own = -1;
  star.neighbor_alltoall(ascending(sent, 0), into(own));
  CHECK(own == rank);
}

TEST_CASE_METHOD(ring, "gathers, scatters and alltoallv work in place") {
  const root last{size - 1};
  const bool is_root = rank == size - 1;
  std::vector<int> data(is_root ? size : 1, rank);
  comm.gather(data, last, in_place);
  CHECK(data == (is_root ? ascending(size, 0) : std::vector{rank}));
  data = is_root ? ascending(size, 10) : std::vector{0};
  comm.start_scatter(data, last, in_place).wait();
  CHECK(data.back() == 10 + rank);

  const counts stairs{ascending(size, 0)};
  data.assign(is_root ? staircase(size).size() : rank, rank);
  comm.gatherv(data, stairs, last, in_place);
  if (is_root) CHECK(data == staircase(size));
  if (!is_root) data.assign(rank, -1);
  comm.scatterv(data, stairs, last, in_place);
  CHECK(data == (is_root ? staircase(size) : std::vector(rank, rank)));

  data.assign(size, rank);
  const counts one_each{std::vector(size, 1)};
  comm.alltoallv(data, {}, one_each, in_place);
  CHECK(data == ascending(size, 0));
}

TEST_CASE_METHOD(ring, "a session makes communicators from its process sets") {
  const mpixx::session& session = test_session();
  const mpixx::group all = session.members_of(session.process_sets().front());
  CHECK(compare(session.create(all, "test"), comm) == mpixx::likeness::congruent);
  CHECK(error_of([&] { return session.members_of("nobody"); }) == errc::arg);
  CHECK(!comm.split_by_hardware("no such part"));
  CHECK(comm.start_duplicate().get().allreduce(1, std::plus{}) == size);
  if (size == 1) return;
  const mpixx::group first = all.include(std::array{0});
  const mpixx::group mine = rank == 0 ? first : all - first;
  const mpixx::communicator across = session.create_inter(mine, all - mine, "halves");
  CHECK(across.allreduce(1, std::plus{}) == size - mine.size());
}

TEST_CASE_METHOD(ring, "pending collectives work out their counts, whatever starts meanwhile") {
  const root last{size - 1};
  const counts stairs{ascending(size, 0)};
  const std::vector mine(rank, rank);
  auto all = comm.start_allgatherv(mine);
  auto at_root = comm.start_gatherv(std::vector(rank, rank), last);
  auto dealt = comm.start_scatterv(staircase(size), stairs, last);
  auto counted = comm.start_alltoallv(staircase(size), stairs);
  auto in_parts = comm.start_alltoallv(std::vector(size, mine));
  // So on this rank the second stages come before the barrier, and on others after it.
  if (rank == 0) mpixx::wait_all(in_parts, counted, dealt, at_root, all);
  comm.barrier();
  CHECK(all.get() == staircase(size));
  CHECK(at_root.get() == (rank == size - 1 ? staircase(size) : std::vector<int>{}));
  CHECK(dealt.get() == mine);
  CHECK(counted.get() == std::vector(rank * size, rank));
  CHECK(in_parts.get() == staircase(size));
  CHECK(error_of([&] { return comm.start_alltoallv(mine, counts{}); }) == errc::count);
}
