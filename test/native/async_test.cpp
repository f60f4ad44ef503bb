// Asynchronous calls, on the engine's executor and on Asio's own.
#include <asio/as_tuple.hpp>
#include <asio/bind_executor.hpp>
#include <asio/cancel_after.hpp>
#include <asio/co_spawn.hpp>
#include <asio/detached.hpp>
#include <asio/experimental/awaitable_operators.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <asio/strand.hpp>
#include <asio/use_future.hpp>
#include <chrono>
#include <range/v3/view/stride.hpp>
#include <string>
#include <thread>

// <mpixx/async.hpp> is not needed, because Asio comes first.
#include "test/native/world.hpp"

using namespace asio::experimental::awaitable_operators;
using namespace std::chrono_literals;
using asio::use_awaitable;
using mpixx::errc;
using mpixx::tag;

namespace {

/// Runs a test's coroutine on each kind of executor.
struct async_ring : ring {
  template <class Body>
  void run(Body body) {
    bool finished = false;
    const auto done = [&](const std::exception_ptr& problem) {
      if (problem) std::rethrow_exception(problem);
      finished = true;
    };
    asio::co_spawn(test_session().get_executor(), body(), done);
    test_session().run();
    CHECK(std::exchange(finished, false));
    asio::io_context context;
    asio::co_spawn(context, body(), done);
    context.run();
    CHECK(std::exchange(finished, false));
    asio::co_spawn(asio::any_io_executor{asio::make_strand(test_session().get_executor())}, body(),
                   done);
    test_session().run();
    CHECK(finished);
  }

  /// Long enough for the others' calls to stop polling.
  void dawdle() const {
    if (rank == size - 1) std::this_thread::sleep_for(10ms);
  }
};

}  // namespace

TEST_CASE_METHOD(async_ring, "a callback runs in session::run, and never inside the call") {
  int got = -1;
  int calls = 0;
  comm.async_send(rank, next, [&](std::error_code error) { calls += error ? 0 : 1; });
  comm.async_receive(got, previous, [&](std::error_code error, mpixx::status outcome) {
    calls += !error && outcome.source == previous.rank ? 1 : 0;
  });
  comm.barrier();
  CHECK(calls == 0);
  CHECK(test_session().run() == 2);
  CHECK(calls == 2);
  CHECK(got == previous.rank);
}

TEST_CASE_METHOD(async_ring, "a handler's exception leaves session::run, which can go on") {
  bool later_ran = false;
  asio::post(test_session().get_executor(), [] { test_session().run(); });
  asio::post(test_session().get_executor(), [&] { later_ran = true; });
  CHECK(error_of([] { return test_session().run(); }) == errc::other);
  CHECK(!later_ran);
  CHECK(test_session().run() == 1);
  CHECK(later_ran);
}

TEST_CASE_METHOD(async_ring, "a deferred call starts only when it is given a token") {
  auto later = comm.async_send(std::string{"late"}, next);
  comm.barrier();
  CHECK(!comm.try_probe(previous));
  comm.barrier();
  std::move(later)(asio::detached);
  CHECK(comm.receive<std::string>(previous) == "late");
  test_session().run();
}

TEST_CASE_METHOD(async_ring, "sends and receives compose") {
  run([&]() -> asio::awaitable<void> {
    const std::vector<int> sent = ascending(many, rank);
    std::vector<int> got(many);
    dawdle();
    const mpixx::status outcome =
        co_await (comm.async_send(sent | ranges::views::stride(2), next, use_awaitable) &&
                  comm.async_receive(got | ranges::views::stride(2), previous, use_awaitable));
    CHECK(mpixx::count_in<int>(outcome) == many / 2);
    CHECK(got[many - 2] == previous.rank + many - 2);
    CHECK(got[many - 1] == 0);
    got = co_await (comm.async_send(ascending(many, 3), next, tag{1}, use_awaitable) &&
                    comm.async_receive<std::vector<int>>(previous, tag{1}, use_awaitable));
    CHECK(got == ascending(many, 3));
  });
}

TEST_CASE_METHOD(async_ring, "a timer cancels a receive, which then takes no message") {
  run([&]() -> asio::awaitable<void> {
    asio::steady_timer timer{co_await asio::this_coro::executor, 5ms};
    const auto first = co_await (comm.async_receive<int>(previous, use_awaitable) ||
                                 timer.async_wait(use_awaitable));
    CHECK(first.index() == 1);
    co_await comm.async_barrier();
    co_await comm.async_send(rank, next);
    const int got = co_await comm.async_receive<int>(previous);
    CHECK(got == previous.rank);
  });
}

TEST_CASE_METHOD(async_ring, "token adapters nest in either order") {
  run([&]() -> asio::awaitable<void> {
    std::error_code inner;
    std::error_code outer;
    co_await comm.async_receive<int>(
        previous, asio::cancel_after(1ms, asio::redirect_error(use_awaitable, inner)));
    co_await comm.async_receive<int>(
        previous, asio::redirect_error(asio::cancel_after(1ms, use_awaitable), outer));
    CHECK(inner == asio::error::operation_aborted);
    CHECK(outer == asio::error::operation_aborted);
  });
}

TEST_CASE_METHOD(async_ring, "collectives and any request can be awaited") {
  run([&]() -> asio::awaitable<void> {
    dawdle();
    std::vector<int> least = co_await comm.async_allreduce(ascending(many, rank), mpixx::minimum{});
    CHECK(least == ascending(many, 0));
    least = co_await mpixx::async_wait(comm.start_allgather(rank));
    CHECK(least == ascending(size, 0));
    int total = 1;
    mpixx::request doubling = comm.persistent_allreduce(total, std::plus{}, mpixx::in_place);
    for (int round = 0; round < 2; ++round) {
      dawdle();
      doubling.start();
      co_await mpixx::async_wait(doubling);
    }
    CHECK(total == size * size);
  });
}

TEST_CASE_METHOD(async_ring, "errors reach the handler, and a coroutine as exceptions") {
  run([&]() -> asio::awaitable<void> {
    const auto [error] = co_await comm.async_send(rank, mpixx::to{size}, asio::as_tuple);
    CHECK(error == errc::rank);
    comm.send(1.0, next);
    errc thrown = errc::success;
    try {
      co_await comm.async_receive<char>(previous, use_awaitable);
    } catch (const mpixx::error& problem) {
      thrown = problem.error_class();
    }
    CHECK(thrown == errc::truncate);
  });
}

TEST_CASE_METHOD(async_ring, "a future becomes ready while its thread only waits for it") {
  auto text = comm.async_receive<std::string>(previous, asio::use_future);
  dawdle();
  auto total = comm.async_allreduce(1, std::plus{}, asio::use_future);
  comm.async_send(std::string{"ahead"}, next, asio::use_future).get();
  CHECK(text.get() == "ahead");
  CHECK(total.get() == size);
}

TEST_CASE_METHOD(async_ring, "a context that ends takes its receives with it") {
  int got = -1;
  {
    asio::io_context context;
    comm.async_receive(got, previous,
                       asio::bind_executor(context, [](const auto&...) { FAIL("it ran"); }));
    context.run_for(5ms);
  }
  comm.barrier();
  comm.send(5, next);
  CHECK(comm.receive<int>(previous) == 5);
  CHECK(got == -1);
}

TEST_CASE_METHOD(async_ring, "exchanges, probes and duplicates can be awaited") {
  run([&]() -> asio::awaitable<void> {
    const mpixx::communicator copy = co_await comm.async_duplicate();
    int got = -1;
    co_await copy.async_send_receive(rank, next, got, previous);
    CHECK(got == previous.rank);
    co_await copy.async_send_receive_replace(got, mpixx::to{previous.rank}, mpixx::from{next.rank},
                                             tag{1}, tag{1}, use_awaitable);
    CHECK(got == rank);

    const auto [late, nothing] = co_await copy.async_probe(
        previous, tag{9}, asio::cancel_after(1ms, asio::as_tuple(use_awaitable)));
    CHECK(late == asio::error::operation_aborted);
    dawdle();
    const std::vector<std::string> words(2, "word");
    co_await copy.async_send(words, next, tag{2});
    const mpixx::status seen = co_await copy.async_probe(previous);
    CHECK(seen.tag == 2);
    mpixx::message taken = co_await copy.async_match(previous);
    const auto arrived = co_await taken.async_receive(std::vector<std::string>{});
    CHECK(arrived == words);
  });
}

TEST_CASE_METHOD(async_ring, "a partitioned receive completes while its executor sleeps") {
  run([&]() -> asio::awaitable<void> {
    int got = -1;
    auto receiving = comm.partitioned_receive(got, 1, previous);
    receiving.start();
    dawdle();
    auto sending = comm.partitioned_send(rank, 1, next);
    sending.start();
    sending.mark_ready(0);
    co_await mpixx::async_wait(receiving);
    CHECK(got == previous.rank);
  });
}

TEST_CASE_METHOD(async_ring, "a window's accesses can be awaited") {
  run([&]() -> asio::awaitable<void> {
    std::vector<int> cells(many);
    const mpixx::window<int> exposed{comm, cells};
    const mpixx::from same{next.rank};
    const mpixx::at first{0};
    const auto epoch = exposed.lock_all();
    co_await epoch.async_put(ascending(many, 0), next, first);
    epoch.flush();
    co_await epoch.async_accumulate(5, next, first, std::plus{});
    const int before = co_await epoch.async_fetch_and_op(2, next, first, std::plus{});
    const int swapped = co_await epoch.async_compare_and_swap(7, 0, next, first);
    const int second = co_await epoch.async_get(same, mpixx::at{1});
    const std::vector<int> all = co_await epoch.async_get(std::vector<int>(many), same, first);
    CHECK(std::tuple{before, swapped, second} == std::tuple{5, 7, 1});
    CHECK(all == ascending(many, 0));
  });
}

TEST_CASE_METHOD(async_ring, "a file's accesses can be awaited") {
  run([&]() -> asio::awaitable<void> {
    const mpixx::file shared{comm, scratch_name(),
                             mpixx::open_mode::read_write | mpixx::open_mode::create};
    shared.set_view<int>(0, {2, size}, {0, rank}, {2, 1});
    dawdle();
    co_await shared.async_write_all(ascending(2, rank), mpixx::at{0});
    const int second = co_await shared.async_read(int{}, mpixx::at{1});
    CHECK(second == rank + 1);
    co_await shared.async_write(9, mpixx::at{1});
    dawdle();
    const std::vector<int> both = co_await shared.async_read_all(std::vector<int>(2), mpixx::at{0});
    CHECK(both == std::vector{rank, 9});
  });
}

TEST_CASE_METHOD(async_ring, "collectives that work out their counts can be awaited") {
  run([&]() -> asio::awaitable<void> {
    const mpixx::cartesian_communicator line{comm, std::vector(1, mpixx::dimension{0, true})};
    const std::vector<int> mine(rank, rank);
    dawdle();
    const auto around = co_await line.async_neighbor_allgatherv(mine);
    CHECK(std::ssize(around.part(0)) == previous.rank);
    dawdle();
    const auto arrived =
        co_await line.async_neighbor_alltoallv(std::vector(2, mine), use_awaitable);
    CHECK(arrived == around);
  });
}
