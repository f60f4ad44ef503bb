// Messages, buffers and requests of the native API.
#include <algorithm>
#include <deque>
#include <list>
#include <range/v3/view/chunk.hpp>
#include <range/v3/view/join.hpp>
#include <range/v3/view/slice.hpp>
#include <range/v3/view/stride.hpp>
#include <ranges>
#include <span>
#include <string>

#include "test/native/world.hpp"

using mpixx::errc;
using mpixx::from;
using mpixx::tag;
using mpixx::to;

TEST_CASE_METHOD(ring, "values and containers arrive with the size that was sent") {
  const std::vector<particle> sent(rank + 1, particle{{1, 2, 3}, rank, 'p'});
  const std::string text(rank * 1000, 'x');
  const std::vector<bool> flags{true, false, true};
  std::array requests{comm.start_send(sent, next), comm.start_send(text, next),
                      comm.start_send(flags, next), comm.start_send(sent[0], next)};
  const particle expected{{1, 2, 3}, previous.rank, 'p'};
  CHECK(comm.receive<std::vector<particle>>(previous) == std::vector(previous.rank + 1, expected));
  CHECK(comm.receive<std::string>(previous) == std::string(previous.rank * 1000, 'x'));
  CHECK(comm.receive<std::vector<bool>>(previous) == flags);
  CHECK(comm.receive<particle>(previous) == expected);
  mpixx::wait_all(requests);
}

TEST_CASE_METHOD(ring, "every send mode delivers in every form") {
  comm.attach_buffer();
  using enum mpixx::send_mode;
  for (const auto mode : {standard, synchronous, buffered}) {
    for (const int count : {3, many}) {
      const std::vector<int> sent = ascending(count, rank);
      std::vector<int> got(count);
      mpixx::request receiving = comm.persistent_receive(got, previous, tag{4});
      mpixx::request persistent = comm.persistent_send(sent, next, tag{4}, mode);
      for (int form = 0; form < 3; ++form) {
        got.assign(count, -1);
        receiving.start();
        if (form == 0) comm.send(sent, next, tag{4}, mode);
        if (form == 1) comm.start_send(sent, next, tag{4}, mode).wait();
        if (form == 2) persistent.start();
        CHECK(mpixx::count_in<int>(receiving.wait()) == sent.size());
        persistent.wait();
        CHECK(got == ascending(count, previous.rank));
      }
    }
  }
  comm.detach_buffer();
}

TEST_CASE("a regular view of memory is not copied") {
  std::vector<particle> cells(12);
  const auto address_of = [](auto&& view) -> const void* {
    return mpixx::detail::read_buffer<decltype(view)&>{view}.open().base;
  };
  CHECK(address_of(cells | ranges::views::stride(3)) == cells.data());
  CHECK(address_of(cells | ranges::views::slice(2, 7)) == &cells[2]);
  CHECK(address_of(cells | std::views::transform(&particle::id)) == &cells[0].id);
  const auto pairs = std::views::iota(0, 6) | std::views::transform([&](int index) -> particle& {
                       return cells[index / 2 * 4 + index % 2];
                     });
  CHECK(address_of(pairs) == cells.data());
}

TEST_CASE_METHOD(ring, "views are sent from and received into") {
  const std::vector<int> sent = ascending(12, 0);
  std::vector<int> got(8, -1);
  SECTION("strided") {
    comm.send_receive(sent | ranges::views::stride(3), next, got | ranges::views::stride(2),
                      previous);
    CHECK(got == std::vector{0, -1, 3, -1, 6, -1, 9, -1});
  }
  SECTION("chunked and reversed") {
    auto rows = sent | ranges::views::chunk(2) | ranges::views::stride(2) | ranges::views::join;
    comm.start_send_receive(rows, next, got | std::views::reverse, previous).wait();
    CHECK(got == std::vector{-1, -1, 9, 8, 5, 4, 1, 0});
  }
  SECTION("computed and filtered") {
    std::list<int> listed(3);
    auto odd = std::views::filter([](int each) { return each % 2 != 0; });
    comm.send_receive(std::views::iota(0, 6) | odd, next, listed, previous);
    CHECK(listed == std::list{1, 3, 5});
  }
  SECTION("described at run time") {
    const auto type = mpixx::datatype::vector(2, 2, 5, mpixx::datatype::of<int>());
    comm.send_receive(mpixx::typed_span{sent.data(), 1, type}, next, std::span{got}, previous);
    CHECK(got == std::vector{0, 1, 5, 6, -1, -1, -1, -1});
  }
  SECTION("replaced") {
    got.assign(8, rank);
    comm.send_receive_replace(got | std::views::take(2), next, previous);
    comm.start_send_receive_replace(got[7], next, previous).wait();
    const int other = previous.rank;
    CHECK(got == std::vector{other, other, rank, rank, rank, rank, rank, other});
  }
}

TEST_CASE_METHOD(ring, "a persistent request gathers and scatters on each run") {
  std::vector<int> sent(4);
  std::vector<int> got(4);
  std::array requests{comm.persistent_send(sent | std::views::reverse, next),
                      comm.persistent_receive(got | std::views::reverse, previous)};
  for (int round = 0; round < 3; ++round) {
    std::iota(sent.begin(), sent.end(), round);
    mpixx::start_all(requests);
    mpixx::wait_all(requests);
    CHECK(got == sent);
  }
}

TEST_CASE_METHOD(ring, "a pending operation owns what is moved in") {
  auto given = comm.start_receive(std::vector<int>(many + 5), previous, tag{1});
  auto sized = comm.start_receive<std::deque<int>>(previous, tag{2});
  auto single = comm.start_receive<int>(previous, tag{3});
  comm.start_send(ascending(many, rank), next, tag{1}).detach();
  mpixx::wait_all(comm.start_send(ascending(many, 1), next, tag{2}),
                  comm.start_send(mpixx::owned(rank), next, tag{3}, mpixx::send_mode::synchronous));
  CHECK(given.get() == ascending(many, previous.rank));
  CHECK(std::ranges::equal(sized.get(), ascending(many, 1)));
  CHECK(single.get() == previous.rank);
  CHECK(error_of([&] { return single.get(); }) == errc::request);
  comm.barrier();
}

TEST_CASE_METHOD(ring, "a probe describes a message, and a match takes it") {
  CHECK(!comm.try_probe(previous, tag{9}));
  const std::vector<int> sent = ascending(many, 0);
  std::array requests{comm.start_send(sent, next, tag{1}), comm.start_send(sent, next, tag{2})};
  CHECK(mpixx::count_in<int>(comm.probe(previous, tag{2})) == many);
  mpixx::message second = comm.match(from{mpixx::any_source}, tag{2});
  CHECK(second.envelope().source == previous.rank);
  CHECK(!comm.try_match(previous, tag{2}));
  CHECK(second.start_receive(std::vector<int>(many)).get() == sent);
  CHECK(error_of([&] { return second.receive<int>(); }) == errc::request);
  CHECK(comm.match(previous).envelope().tag == 1);  // Dropping it lets its send complete.
  mpixx::wait_all(requests);
}

TEST_CASE_METHOD(ring, "wait_any finishes the request that is ready") {
  std::array<int, 2> got{};
  std::vector<mpixx::request> requests;
  requests.push_back(comm.start_receive(got[0], previous, tag{0}));
  requests.push_back(comm.start_receive(got[1], previous, tag{1}));
  comm.send(7, next, tag{1});
  CHECK(mpixx::wait_any(requests)->index == 1);
  CHECK(got[1] == 7);
  CHECK(!mpixx::test_any(requests));
  CHECK(!mpixx::test_all(requests));
  requests[0].cancel();
  CHECK(mpixx::wait_any(requests)->outcome.cancelled);
  CHECK(!mpixx::wait_any(requests));
}

TEST_CASE_METHOD(ring, "a wrong call throws the standard's error class") {
  CHECK(error_of([&] { comm.send(1, to{size}); }) == errc::rank);
  CHECK(error_of([&] { comm.send(1, to{std::size_t{1} << 32}); }) == errc::rank);
  CHECK(error_of([&] { comm.send(1, next, tag{-5}); }) == errc::tag);
  CHECK(error_of([] { return mpixx::communicator{}.rank(); }) == errc::comm);
  for (int each = 0; each < 3; ++each) comm.send(std::array{'a', 'b', 'c'}, next);
  CHECK(error_of([&] { return comm.receive<short>(previous); }) == errc::truncate);
  CHECK(error_of([&] { return comm.receive<int>(previous); }) == errc::type);
  CHECK(error_of([&] { return comm.receive<std::vector<short>>(previous); }) == errc::type);
  CHECK(comm.receive<std::string>(from{mpixx::proc_null}).empty());
}

TEST_CASE_METHOD(ring, "wait_some finishes all that are ready") {
  std::array<int, 3> got{};
  std::vector<mpixx::request> requests;
  for (const int each : {0, 1, 2})
    requests.push_back(comm.start_receive(got[each], previous, tag{each}));
  CHECK(mpixx::test_some(std::span{requests}.first(1)).empty());
  for (const int each : {1, 2, 3}) comm.send(each, next, tag{each});
  CHECK(comm.receive<int>(previous, tag{3}) == 3);
  const std::vector<mpixx::finished_request> finished = mpixx::wait_some(requests);
  REQUIRE(finished.size() == 2);
  CHECK(finished[1].index == 2);
  CHECK(finished[1].outcome.tag == 2);
  CHECK(!requests[1]);
}

TEST_CASE_METHOD(ring, "pending probes see a message that comes later, and only one takes it") {
  mpixx::request seeing = comm.start_probe(previous);
  auto taking = comm.start_match(from{mpixx::any_source}, tag{1});
  auto too_late = comm.start_match(previous, tag{1});
  auto dropped = comm.start_match(previous, tag{2});
  comm.barrier();
  mpixx::request sending = comm.start_send(ascending(many, 0), next, tag{1});
  comm.send(1, next, tag{2});
  CHECK(mpixx::count_in<int>(seeing.wait()) == many);
  CHECK(taking.get().receive<std::vector<int>>() == ascending(many, 0));
  dropped.wait();
  too_late.cancel();
  CHECK(too_late.wait().cancelled);
  CHECK(!comm.try_probe(previous));
  CHECK(comm.start_match(from{mpixx::proc_null}).get().receive<std::string>().empty());
}

TEST_CASE_METHOD(ring, "partitions travel as they become ready") {
  std::vector<int> sent(12);
  std::vector<int> got(12);
  auto sending = comm.partitioned_send(sent, 4, next);
  auto receiving = comm.partitioned_receive(got, 2, previous);
  for (int round = 0; round < 2; ++round) {
    std::iota(sent.begin(), sent.end(), round);
    sending.start();
    receiving.start();
    sending.mark_ready(2, 3);
    while (!receiving.has_arrived(1)) continue;
    CHECK(got[11] == 11 + round);
    CHECK(!receiving.has_arrived(0));
    comm.barrier();
    sending.mark_ready(1);
    sending.mark_ready(0);
    mpixx::wait_all(sending, receiving);
    CHECK(got == sent);
  }
  CHECK(error_of([&] { return comm.partitioned_send(sent, 5, next); }) == errc::count);
}

TEST_CASE_METHOD(ring, "an exchange whose receive has matched is not cancelled") {
  comm.send(7, next, tag{1});
  CHECK(comm.probe(previous, tag{1}).tag == 1);
  int got = 0;
  mpixx::request both =
      comm.start_send_receive(ascending(many, 0), next, got, previous, tag{2}, tag{1});
  both.cancel();
  comm.barrier();
  CHECK(comm.receive<std::vector<int>>(previous, tag{2}).size() == many);
  CHECK(!both.wait().cancelled);
  CHECK(got == 7);
}
