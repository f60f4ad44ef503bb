// The collectives that can use a shared buffer, compared with a model on both transports.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <chrono>
#include <cstdint>
#include <random>
#include <thread>
#include <vector>

#include "mpixx/comm/detail/collectives.hpp"
#include "mpixx/core/collective/shared/call_series.hpp"
#include "mpixx/core/collective/shared/shared_buffer.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/type/datatype.hpp"
#include "test/collective/world.hpp"

namespace mpixx::test {
namespace {

using detail::blocks;
using detail::buffer;
using detail::comm_state;
namespace collective = detail::collective;

double sum_over(comm_state& comm, double value) {
  collective::run(
      comm, collective::allreduce{.receive = {&value, 1, detail::state_of(predefined::double_)},
                                  .in_place = true});
  return value;
}

collective::allreduce sum_in_place(std::vector<int>& values) {
  return {.receive = {values.data(), std::ssize(values), detail::state_of(predefined::int_)},
          .in_place = true};
}

/// The sum over the world of `first + rank`.
int sum_from(int first) {
  return first * world().size() + world().size() * (world().size() - 1) / 2;
}

bool shares_memory() {
  return world().size() > 1 &&
         world().engine.transports.is_local(world().local.member(world().rank == 0 ? 1 : 0));
}

/// Doubles that lie `stride` apart.
struct spaced {
  spaced(int count, int stride)
      : values(static_cast<std::size_t>(count) * stride, -1),
        stride{stride},
        type{datatype::resized(predefined::double_, 0, std::int64_t{8} * stride)} {
    type.commit();
  }
  double& operator[](int index) { return values[static_cast<std::size_t>(index) * stride]; }
  buffer first(int count) { return {values.data(), count, type.state()}; }

  std::vector<double> values;
  int stride;
  datatype type;
};

TEST_CASE(
    "allreduce, alltoall and allgather are right at any size, whatever layout each rank has") {
  const int ranks = world().size();
  const int me = world().rank;
  std::mt19937 random{1};
  for (int step = 0; step < 48; ++step) {
    const auto count = static_cast<int>(step < 8 ? step : random() % (16 << step % 14));
    const bool in_place = random() % 2 == 0;
    const int stride = (random() + me) % 3 == 0 ? 2 : 1;
    CAPTURE(step, count, in_place, stride);
    spaced in{count, stride};
    spaced out{count, stride};
    spaced& given = in_place ? out : in;
    const auto fill = [&] {
      for (int each = 0; each < count; ++each) given[each] = each * 8 + me;
    };
    const buffer result = out.first(count);
    fill();
    collective::run(world(), collective::allreduce{.send = {in.values.data(), count, *result.type},
                                                   .receive = result,
                                                   .in_place = in_place});
    spaced wanted{count, stride};
    for (int each = 0; each < count; ++each)
      wanted[each] =
          each * 8 * ranks + ranks * (ranks - 1) / 2;  // NOLINT(bugprone-integer-division)
    REQUIRE((out.values == wanted.values));

    const int block = count / ranks;
    fill();
    collective::run(world(), collective::alltoall{.send = blocks{in.first(block)},
                                                  .receive = blocks{out.first(block)},
                                                  .in_place = in_place});
    int wrong = 0;
    for (int each = 0; each < block * ranks; ++each) {
      const int from = each / block;
      wrong += out[each] == (me * block + each % block) * 8 + from ? 0 : 1;
    }
    REQUIRE(wrong == 0);

    for (int each = 0; each < block; ++each)
      given[(in_place ? me * block : 0) + each] = each * 8 - me;
    collective::run(world(), collective::allgather{.send = in.first(block),
                                                   .receive = blocks{out.first(block)},
                                                   .in_place = in_place});
    for (int each = 0; each < block * ranks; ++each) {
      const int from = each / block;
      wrong += out[each] == each % block * 8 - from ? 0 : 1;
    }
    REQUIRE(wrong == 0);
  }
  if (shares_memory()) CHECK(world().shared_buffer->layout != nullptr);
}

TEST_CASE("long blocks are exchanged correctly call after call, however they are copied") {
  const int ranks = world().size();
  const int me = world().rank;
  for (int call = 0; call < 40; ++call) {
    const int block = call % 8 == 7 ? 9001 : 2500;
    // One rank's layout now and then rules out reading its memory.
    spaced in{block * ranks, call % 9 == 8 && me == 1 ? 2 : 1};
    spaced out{block * ranks, 1};
    for (int each = 0; each < block * ranks; ++each) in[each] = each * 8 + me + call;
    collective::run(world(), collective::alltoall{.send = blocks{in.first(block)},
                                                  .receive = blocks{out.first(block)}});
    int wrong = 0;
    for (int each = 0; each < block * ranks; ++each) {
      const int from = each / block;
      wrong += out[each] == (me * block + each % block) * 8 + from + call ? 0 : 1;
    }
    REQUIRE(wrong == 0);
  }
}

TEST_CASE(
    "blocks of several pieces are gathered correctly, also with a last piece of one element") {
  const int block = 2 * 8192 + 1;
  spaced in{block, 1 + world().rank % 2};
  spaced out{block * world().size(), 1};
  for (int each = 0; each < block; ++each) in[each] = world().rank * block + each;
  collective::run(
      world(), collective::allgather{.send = in.first(block), .receive = blocks{out.first(block)}});
  int wrong = 0;
  for (int each = 0; each < block * world().size(); ++each) wrong += out[each] == each ? 0 : 1;
  CHECK(wrong == 0);
}

TEST_CASE("a sum of several chunks is right") {
  const int ranks = world().size();
  const int count = 40'000 * ranks + 3;
  for (const int stride : {1, 1 + world().rank % 2}) {
    spaced data{count, stride};
    for (int each = 0; each < count; ++each) data[each] = each + world().rank * 2;
    collective::run(world(), collective::allreduce{.receive = data.first(count), .in_place = true});
    int wrong = 0;
    for (int each = 0; each < count; ++each)
      wrong += data[each] == (each + ranks - 1) * ranks ? 0 : 1;
    REQUIRE(wrong == 0);
  }
}

TEST_CASE("a floating-point sum has the same bits in a communicator's first call as later") {
  const auto comm = duplicate(world());
  const double mine = 0.1 * (comm->rank % 2 == 0 ? 1e15 : -1e15) + 1.0 / (comm->rank + 3);
  const double first = sum_over(*comm, mine);
  for (int call = 0; call < 40; ++call) REQUIRE(sum_over(*comm, mine) == first);
}

TEST_CASE("ranks that have fallen asleep in a barrier wait for the last, and go on") {
  using clock = std::chrono::steady_clock;
  for (int late = 0; late < world().size(); ++late) {
    if (world().rank == late) std::this_thread::sleep_for(std::chrono::milliseconds{10});
    clock::time_point entered = clock::now();
    collective::run(world(), collective::barrier{});
    const clock::time_point left = clock::now();
    collective::run(world(),
                    collective::broadcast{buffer::of_bytes(&entered, sizeof entered), late});
    CHECK(left >= entered);
  }
}

TEST_CASE("in a shared buffer, a disagreement is an error on every rank") {
  if (!shares_memory()) return;
  const bool odd_one = world().rank == 1;
  sum_over(world(), 0);
  std::vector<double> values(100'000);
  const auto reduce = [&](int count, predefined_reduction operation) {
    collective::run(world(),
                    collective::allreduce{
                        .receive = {values.data(), count, detail::state_of(predefined::double_)},
                        .operation = operation,
                        .in_place = true});
  };
  using enum predefined_reduction;
  CHECK(outcome_of([&] { reduce(odd_one ? 100'000 : 1, sum); }) == errc::truncate);
  CHECK(outcome_of([&] { reduce(1, odd_one ? max : sum); }) == errc::not_same);
  CHECK(outcome_of([&] {
          odd_one ? collective::run(world(), collective::barrier{}) : reduce(1, sum);
        }) == errc::not_same);
  CHECK(sum_over(world(), 1) == world().size());
}

TEST_CASE("among a few ranks, one may have spare room in an allgather or an all-to-all") {
  const int ranks = world().size();
  if (ranks > 5) return;
  const int room = world().rank == 1 ? 2 : 1;
  spaced in{ranks, 1};
  for (int to = 0; to < ranks; ++to) in[to] = world().rank;
  for (int call = 0; call < 4; ++call) {
    spaced out{room * ranks, 1};
    spaced wanted{ranks, room};
    for (int from = 0; from < ranks; ++from) wanted[from] = from;
    const blocks received{out.first(room)};
    collective::description what = collective::allgather{in.first(1), received, false, true};
    if (call >= 2) what = collective::alltoall{blocks{in.first(1)}, received, false, true};
    if (call % 2 == 0) collective::run(world(), what);
    if (call % 2 == 1) collective::start(world(), what).wait();
    CAPTURE(call);
    CHECK(out.values == wanted.values);
  }
}

TEST_CASE("an allgather in which one rank sends more is an error on every rank") {
  if (!shares_memory()) return;
  const int count = world().rank == 1 ? 18 : 17;
  spaced in{count, 1};
  spaced out{count * world().size(), 1};
  const collective::allgather call{.send = in.first(count), .receive = blocks{out.first(count)}};
  CHECK(outcome_of([&] { collective::run(world(), call); }) == errc::truncate);
}

TEST_CASE("varying blocks of an all-to-all arrive at the start of their spare room") {
  const int ranks = world().size();
  std::vector<int> sent(ranks, world().rank);
  std::vector<int> received(2 * sent.size(), -1);
  std::vector<int> wanted = received;
  std::vector<buffer> out;
  std::vector<buffer> in;
  for (std::size_t each = 0; each < sent.size(); ++each) {
    out.push_back(buffer::of_bytes(&sent[each], sizeof(int)));
    in.push_back(buffer::of_bytes(&received[2 * each], 2 * sizeof(int)));
    wanted[2 * each] = static_cast<int>(each);
  }
  collective::run(world(), collective::alltoall{.send = blocks{std::move(out)},
                                                .receive = blocks{std::move(in)},
                                                .spare_room = true});
  CHECK(received == wanted);
}

TEST_CASE("a short sum has the same bits on the ranks that take the shortcut as on the others") {
  // A layout with gaps rules the shortcut out.
  for (const int count : {1, 7, 14}) {
    std::vector<std::vector<double>> results;
    for (const int stride : {1, 2, 1 + world().rank % 2}) {
      spaced data{count, stride};
      for (int each = 0; each < count; ++each) {
        data[each] = (world().rank % 2 == 0 ? 1e14 : -1e14) + 1.0 / (world().rank + each + 3);
      }
      collective::run(world(),
                      collective::allreduce{.receive = data.first(count), .in_place = true});
      results.emplace_back();
      for (int each = 0; each < count; ++each) results.back().push_back(data[each]);
    }
    CHECK((results[0] == results[1] && results[0] == results[2]));
  }
}

TEST_CASE("communicators past the limit on shared buffers use messages") {
  if (!shares_memory() || world().size() != 2) return;
  std::vector<std::shared_ptr<comm_state>> many;
  for (int each = 0; each < 1030; ++each) {
    REQUIRE(sum_over(*many.emplace_back(duplicate(world())), 1) == 2);
  }
  CHECK(many.back()->shared_buffer == nullptr);
  many.clear();
  const auto later = duplicate(world());
  CHECK(sum_over(*later, 1) == 2);
  CHECK(later->shared_buffer != nullptr);
}

TEST_CASE("communicators of overlapping groups take turns with the areas and never mix data") {
  // There are more communicators than areas, and the rank that each leaves out runs ahead.
  std::mt19937 random{2};
  std::vector<std::shared_ptr<comm_state>> comms(7);
  for (int step = 0; step < 400; ++step) {
    const auto which = static_cast<int>(random() % comms.size());
    const auto count = static_cast<int>(1 + random() % (2 << step % 15));
    const auto call = random() % 3;
    if (step < 7 || step % 3 == 0) {
      const bool is_left_out = step % (world().size() + 1) == world().rank;
      comms[step % 7] = split(world(), is_left_out ? undefined : 0, step % 2 * -world().rank);
    }
    if (!comms[which]) continue;
    comm_state& comm = *comms[which];
    const auto& type = detail::state_of(predefined::int_);
    std::vector<int> data(static_cast<std::size_t>(count) * comm.size(), step + comm.rank);
    std::vector<int> wanted(data.size(), step * comm.size() + comm.size() * (comm.size() - 1) / 2);
    const buffer all{data.data(), std::ssize(data), type};
    if (call == 0) {
      collective::run(comm, collective::allreduce{.receive = all, .in_place = true});
    } else if (call == 1) {
      collective::run(comm, collective::broadcast{all, step % comm.size()});
      wanted.assign(data.size(), step + step % comm.size());
    } else {
      collective::run(comm,
                      collective::alltoall{.receive = blocks{buffer{data.data(), count, type}},
                                           .in_place = true});
      for (int each = 0; int& value : wanted) value = step + each++ / count;
    }
    CAPTURE(step, count, call);
    REQUIRE((data == wanted));
  }
}

TEST_CASE("communicators that are used once never use up the shared buffers") {
  if (!shares_memory()) return;
  for (int each = 0; each < 2000; ++each) {
    const auto comm = duplicate(world());
    REQUIRE(sum_over(*comm, each) == each * comm->size());
    REQUIRE(comm->shared_buffer != nullptr);
  }
}

TEST_CASE("nonblocking calls take turns in a shared buffer, and blocking ones pass them") {
  const auto comm = duplicate(world());
  std::mt19937 random{3};
  std::vector<std::vector<int>> data(60);
  std::vector<request> requests;
  for (int call = 0; call < std::ssize(data); ++call) {
    data[call].assign(call % 10 == 0 ? 70'001 : 1 + random() % 100, call + comm->rank);
    requests.push_back(collective::start(*comm, sum_in_place(data[call])));
    // The ranks disagree on where a blocking call lies among the nonblocking ones.
    if (call % 20 == comm->rank) REQUIRE(sum_over(*comm, 1) == comm->size());
  }
  std::ranges::shuffle(requests, std::minstd_rand(comm->rank + 1));
  for (request& each : requests) each.wait();
  for (int call = 0; call < std::ssize(data); ++call) {
    REQUIRE(std::ranges::count(data[call], sum_from(call)) == std::ssize(data[call]));
  }
  if (shares_memory()) CHECK(comm->nonblocking_calls->buffer() != nullptr);
}

TEST_CASE(
    "more persistent requests than shared buffers for them start in any order, again and again") {
  for (int generation = 0; generation < 3; ++generation) {
    std::vector<std::vector<int>> data(80);
    std::vector<request> requests;
    for (int call = 0; call < std::ssize(data); ++call) {
      data[call].resize(1 + call % 4 * 50);
      requests.push_back(collective::persistent(world(), sum_in_place(data[call])));
    }
    for (int run = 0; run < 3; ++run) {
      for (int call = 0; auto& each : data) std::ranges::fill(each, run + call++ + world().rank);
      std::ranges::shuffle(requests, std::minstd_rand(run + world().rank + 1));
      for (request& each : requests) each.start();
      for (request& each : requests) each.wait();
      for (int call = 0; const auto& each : data) {
        REQUIRE(std::ranges::count(each, sum_from(run + call++)) == std::ssize(each));
      }
    }
  }
}

TEST_CASE("series of calls that are used once never use up the shared buffers") {
  if (!shares_memory() || world().size() != 2 || world().engine.transports.oversubscribed()) return;
  for (int each = 0; each < 1500; ++each) {
    const auto comm = duplicate(world());
    std::vector data(40, each + comm->rank);
    collective::start(*comm, sum_in_place(data)).wait();
    REQUIRE(data.back() == sum_from(each));
    REQUIRE(comm->nonblocking_calls->buffer() != nullptr);
  }
}

}  // namespace
}  // namespace mpixx::test
