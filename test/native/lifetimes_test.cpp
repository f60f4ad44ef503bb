// Pending operations that outlive their input, their caller's scope, or their caller's interest.
#include <algorithm>
#include <asio/bind_cancellation_slot.hpp>
#include <asio/bind_executor.hpp>
#include <asio/cancellation_signal.hpp>
#include <asio/io_context.hpp>
#include <chrono>
#include <stdexcept>
#include <thread>

#include "test/native/world.hpp"

namespace {

struct late_ring : ring {
  /// Returns on the last rank only after the others have called `release_last`.
  void hold_last() const {
    for (int other = 0; rank == size - 1 && other < size - 1; ++other) {
      static_cast<void>(comm.receive<int>(mpixx::from{other}, mpixx::tag{9}));
    }
  }
  void release_last() const {
    if (rank != size - 1) comm.send(0, mpixx::to{size - 1}, mpixx::tag{9});
  }
};

}  // namespace

TEST_CASE_METHOD(late_ring, "a pending operation keeps a copy of a small value") {
  hold_last();
  double value = 1;
  std::array pair{1, 2};
  auto sum = comm.start_allreduce(value, std::plus{});
  auto pairs = comm.start_allgatherv(pair);
  auto sending = comm.start_send(value, next, mpixx::tag{0}, mpixx::send_mode::synchronous);
  value = 100;
  pair = {};
  release_last();
  CHECK(sum.get() == size);
  CHECK(std::ranges::equal(pairs.get().part(0), std::array{1, 2}));
  CHECK(comm.receive<double>(previous, mpixx::tag{0}) == 1);
}

TEST_CASE_METHOD(late_ring, "an exception does not wait for collectives that own their data") {
  hold_last();
  try {
    const auto norm = comm.start_allreduce(1.0, std::plus{});
    const auto all = comm.start_allgatherv(ascending(many, 0));
    const auto met = comm.start_barrier();
    const auto copy = comm.start_duplicate();
    throw std::runtime_error{"restart with a smaller step"};
  } catch (const std::runtime_error&) {
    release_last();
  }
  CHECK(comm.allreduce(1, std::plus{}) == size);
}

TEST_CASE_METHOD(late_ring, "an exception lets a collective that borrows memory finish") {
  std::vector<int> cells(10, 1);
  if (rank == size - 1) std::this_thread::sleep_for(std::chrono::milliseconds{20});
  CHECK_THROWS([&] {
    const auto summing = comm.start_allreduce(cells, std::plus{}, mpixx::in_place);
    throw std::runtime_error{"leave"};
  }());
  CHECK(cells == std::vector(10, size));
}

TEST_CASE_METHOD(late_ring, "a cancelled collective that can complete gives its result") {
  asio::io_context context;
  asio::cancellation_signal signal;
  int total = 0;
  hold_last();
  const auto keep = [&](const std::error_code& error, int sum) { total = error ? -1 : sum; };
  comm.async_allreduce(
      1, std::plus{},
      asio::bind_cancellation_slot(signal.slot(), asio::bind_executor(context, keep)));
  context.run_for(std::chrono::milliseconds{2});
  signal.emit(asio::cancellation_type::terminal);
  release_last();
  context.run();
  CHECK(total == size);
}
