// Every collective on the real engine, in its three forms.
#include "mpixx/comm/detail/collectives.hpp"

#include <algorithm>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <cstdint>
#include <vector>

#include "mpixx/type/datatype.hpp"
#include "test/collective/cases.hpp"
#include "test/collective/world.hpp"

namespace mpixx::test {
namespace {

using detail::blocks;
using detail::buffer;
using detail::comm_state;
namespace collective = detail::collective;

buffer ints(const int* first, int count = 1) {
  return {first, count, detail::state_of(predefined::int_)};
}

/// One call of each kind that the communicator has.
std::vector<prepared_call> prepare_every_kind(const comm_state& comm, std::uint64_t seed,
                                              const std::vector<int>& counts) {
  const position at{.rank = comm.rank,
                    .size = comm.size(),
                    .remote_size = comm.remote.size(),
                    .is_inter = comm.is_inter(),
                    .group = comm.local.member(0) > comm.remote.member(0) ? 1 : 0};
  std::vector<prepared_call> calls;
  calls.reserve(kinds);
  for (int what = 0; what < (comm.is_inter() ? static_cast<int>(kind::scan) : kinds); ++what) {
    calls.push_back(prepare(scenario::draw(static_cast<kind>(what), seed, counts), at));
  }
  return calls;
}

void require_correct(const std::vector<prepared_call>& calls) {
  for (std::size_t what = 0; what < calls.size(); ++what) {
    CAPTURE(what);
    REQUIRE(calls[what].correct());
    calls[what].refill();
  }
}

void try_every_form(comm_state& comm) {
  for (std::uint64_t seed = 0; seed < 15; ++seed) {
    CAPTURE(seed);
    const std::vector<prepared_call> calls = prepare_every_kind(comm, seed, {0, 1, 37, 2500, 9001});
    for (const prepared_call& call : calls) collective::run(comm, call.what);
    require_correct(calls);

    // All are in flight at once, and ranks wait for and start them in different orders.
    std::vector<request> requests;
    requests.reserve(calls.size());
    for (const prepared_call& call : calls) requests.push_back(collective::start(comm, call.what));
    if (comm.rank % 2 == 1) std::ranges::reverse(requests);
    for (request& each : requests) each.wait();
    require_correct(calls);

    requests.clear();
    for (const auto& call : calls) requests.push_back(collective::persistent(comm, call.what));
    if (comm.rank % 2 == 1) std::ranges::reverse(requests);
    for (int run = 0; run < 2; ++run) {
      for (request& each : requests) each.start();
      for (request& each : requests) each.wait();
      require_correct(calls);
    }
  }
}

TEST_CASE("every collective agrees with the model in all three forms") { try_every_form(world()); }

TEST_CASE("every collective agrees with the model on an intercommunicator") {
  if (world().size() > 1) try_every_form(*divided_world(world().size() / 2));
}

TEST_CASE("a broadcast and reductions of half a megabyte agree with the model") {
  const position at{.rank = world().rank, .size = world().size(), .remote_size = world().size()};
  for (const kind what : {kind::broadcast, kind::reduce, kind::allreduce, kind::exscan}) {
    for (std::uint64_t seed = 0; seed < 4; ++seed) {
      const prepared_call call = prepare(scenario::draw(what, seed, {70'001}), at);
      collective::run(world(), call.what);
      REQUIRE(call.correct());
    }
  }
}

TEST_CASE("a request keeps its communicator, datatype and operation alive") {
  std::array<int, 3> values{1, -1, world().rank};
  request pending;
  {
    const datatype ends = datatype::vector(2, 1, 2, predefined::int_).commit();
    const reduction add{[second = 2](const void* in, void* inout, std::int64_t, const auto&) {
                          for (const int index : {0, second}) {
                            static_cast<int*>(inout)[index] += static_cast<const int*>(in)[index];
                          }
                        },
                        true};
    pending = collective::persistent(
        *duplicate(world()),
        collective::allreduce{
            .receive = {values.data(), 1, ends.state()}, .operation = add, .in_place = true});
  }
  pending.start();
  pending.wait();
  const int size = world().size();
  CHECK(values == std::array{size, -1, size * (size - 1) / 2});
}

TEST_CASE("a user's operation reduces data at absolute addresses") {
  int value = world().rank + 1;
  const std::array address{reinterpret_cast<std::int64_t>(&value)};
  const datatype absolute = datatype::hindexed_block(1, address, predefined::int_).commit();
  const reduction keep_first{
      [](const void* in, void* inout, std::int64_t, const detail::type_state& type) {
        std::copy_n(detail::displaced(in, type.true_lower_bound), sizeof(int),
                    detail::displaced(inout, type.true_lower_bound));
      },
      false};
  collective::run(world(), collective::allreduce{.receive = {nullptr, 1, absolute.state()},
                                                 .operation = keep_first,
                                                 .in_place = true});
  CHECK(value == 1);
}

TEST_CASE("sizes that disagree fail as truncated, and the communicator still works") {
  std::array<int, 3> values{};
  for (const int count : {1, 3}) {
    const collective::broadcast what{ints(values.data(), world().rank == 0 ? 2 : count), 0};
    const errc wanted = world().rank == 0 ? errc::success : errc::truncate;
    CHECK(outcome_of([&] { collective::run(world(), what); }) == wanted);
    CHECK(outcome_of([&] { collective::start(world(), what).wait(); }) == wanted);
  }
  int one = 1;
  collective::run(world(), collective::allreduce{.receive = ints(&one), .in_place = true});
  CHECK(one == world().size());
}

TEST_CASE("scratch memory that cannot be had is an error") {
  const std::array<std::int64_t, 2> far_apart{0, std::int64_t{1} << 58};
  const datatype huge = datatype::hindexed_block(1, far_apart, predefined::int_).commit();
  const reduction nothing{[](const void*, void*, std::int64_t, const auto&) {}, true};
  std::array<int, 2> memory{};
  const collective::reduce_scatter what{.send = {memory.data(), world().size(), huge.state()},
                                        .receive = {&memory[1], 1, huge.state()},
                                        .operation = nothing};
// A sanitizer's allocator ends the process instead.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  CHECK(outcome_of([&] { collective::run(world(), what); }) == errc::no_mem);
  CHECK(outcome_of([&] { collective::start(world(), what).wait(); }) == errc::no_mem);
#endif
}

TEST_CASE("bad arguments are refused before anything is sent") {
  const auto outcome = [](comm_state& comm, const collective::description& what) {
    const errc blocking = outcome_of([&] { collective::run(comm, what); });
    CHECK(outcome_of([&] { return collective::start(comm, what); }) == blocking);
    CHECK(outcome_of([&] { return collective::persistent(comm, what); }) == blocking);
    return blocking;
  };
  std::vector<int> memory(world().size() + 1);
  const buffer first = ints(memory.data());
  const buffer second = ints(&memory[1]);
  CHECK(outcome(world(), collective::broadcast{first, world().size()}) == errc::root);
  CHECK(outcome(world(), collective::broadcast{first, this_root}) == errc::root);
  const buffer both = ints(memory.data(), 2);
  CHECK(outcome(world(), collective::allreduce{both, both}) == errc::buffer);
  if (world().rank == 0) {
    CHECK(outcome(world(), collective::alltoall{blocks{first}, blocks{both}}) == errc::buffer);
  } else {
    CHECK(outcome(world(), collective::allgather{first, blocks{first}}) == errc::buffer);
  }
  CHECK(outcome(world(), collective::allreduce{first, second, predefined_reduction::minloc}) ==
        errc::op);
  CHECK(outcome(world(), collective::neighbor_allgather{first, blocks{second}}) == errc::topology);
  if (world().size() == 1) return;
  const int other = world().rank == 0 ? 1 : 0;
  CHECK(outcome(world(), collective::gather{.root = other, .in_place = true}) == errc::buffer);
  const auto inter = divided_world(1);
  CHECK(outcome(*inter, collective::scan{first, second}) == errc::comm);
  CHECK(outcome(*inter, collective::allreduce{.receive = first, .in_place = true}) == errc::buffer);
}

}  // namespace
}  // namespace mpixx::test
