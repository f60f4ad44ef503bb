// Waits on messages, a socket and a timer in one loop, with whichever Asio is on the include path:
// standalone by default, and Boost's with -DWITH_BOOST.
#include <chrono>
#include <cstdio>
#include <exception>
#include <string>
#include <thread>
#include <utility>

#ifdef WITH_BOOST
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/local/connect_pair.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_future.hpp>
#if BOOST_VERSION >= 107700
#include <boost/asio/bind_cancellation_slot.hpp>
#define CAN_CANCEL
#endif
namespace net = boost::asio;
using error_code = boost::system::error_code;
#else
#include <asio/bind_executor.hpp>
#include <asio/co_spawn.hpp>
#include <asio/io_context.hpp>
#include <asio/local/connect_pair.hpp>
#include <asio/local/stream_protocol.hpp>
#include <asio/redirect_error.hpp>
#include <asio/steady_timer.hpp>
#include <asio/strand.hpp>
#include <asio/use_future.hpp>
#include <asio/version.hpp>
#if ASIO_VERSION >= 101900
#include <asio/bind_cancellation_slot.hpp>
#define CAN_CANCEL
#endif
namespace net = asio;
using error_code = std::error_code;
#endif

#include <mpixx/async.hpp>

namespace {

using namespace std::chrono_literals;
using mpixx::from;
using mpixx::to;

void expect(bool right, const char* what) {
  if (!right) throw std::logic_error{what};
}

/// A timer makes a socket readable, and that sends the message which the other rank awaits.
net::awaitable<void> converse(mpixx::communicator world) {
  const int other = 1 - world.rank();
  const auto here = co_await net::this_coro::executor;
  net::local::stream_protocol::socket near{here};
  net::local::stream_protocol::socket far{here};
  net::local::connect_pair(near, far);
  net::steady_timer timer{here, 20ms};
  char letter = 0;
  timer.async_wait([&](error_code) { far.send(net::buffer("x", 1)); });
  near.async_receive(net::buffer(&letter, 1),
                     [&](error_code, std::size_t) { world.send(std::string{letter}, to{other}); });
  const auto thread = std::this_thread::get_id();
  const auto heard = co_await world.async_receive<std::string>(from{other}, net::use_awaitable);
  expect(heard == "x" && std::this_thread::get_id() == thread, "a message arrives in the loop");
  expect(co_await world.async_allreduce(1, std::plus{}, net::use_awaitable) == 2, "a sum is right");

  std::string thrown;
  try {
    co_await world.async_send(letter, to{77}, net::use_awaitable);
  } catch (const mpixx::error& problem) {
    thrown = problem.what();
  }
  expect(thrown.find("77") != std::string::npos, "a coroutine throws our error");
  error_code code;
  co_await world.async_send(letter, to{77}, net::redirect_error(net::use_awaitable, code));
  expect(code.value() == static_cast<int>(mpixx::errc::rank), "an error code has the class");
#ifndef WITH_BOOST
  co_await world.async_barrier();
#endif
}

void call_back(const mpixx::session& session) {
  const mpixx::communicator world = session.world();
  int calls = 0;
  const auto strand = net::make_strand(session.get_executor());
  world.async_barrier([&](error_code code) { calls += code ? 0 : 1; });
  world.async_barrier(net::bind_executor(net::any_io_executor{strand}, [&](error_code code) {
    calls += !code && strand.running_in_this_thread() ? 1 : 0;
  }));
  session.run();
  net::io_context context;
  const auto count = [&](error_code code) { calls += code ? 0 : 1; };
  world.async_barrier(net::bind_executor(context, count));
  world.async_barrier(net::bind_executor(net::make_strand(context), count));
  context.run();
  expect(calls == 4, "callbacks run on their executors");
#ifdef CAN_CANCEL
  net::cancellation_signal signal;
  error_code outcome;
  world.async_receive<int>(
      from{0},
      net::bind_cancellation_slot(signal.slot(), [&](error_code code, int) { outcome = code; }));
  signal.emit(net::cancellation_type::total);
  session.run();
  expect(outcome == net::error::operation_aborted, "a receive is cancelled");
#endif
}

}  // namespace

int main() {
  const mpixx::session session;
  const mpixx::communicator world = session.world();
  int finished = 0;
  const auto done = [&](const std::exception_ptr& problem) {
    if (problem) std::rethrow_exception(problem);
    ++finished;
  };
  net::co_spawn(session.get_executor(), converse(world), done);
  session.run();
  net::io_context context;
  net::co_spawn(context, converse(world), done);
  context.run();
  call_back(session);
  finished = world.async_allreduce(finished, std::plus{}, net::use_future).get();
  if (world.rank() == 0) std::printf("%d coroutines finished\n", finished);
}
