// Scenes in which rank 0 fails and rank 1 waits for it. The arguments name the scene and executor.
#include <asio/co_spawn.hpp>
#include <asio/detached.hpp>
#include <asio/experimental/awaitable_operators.hpp>
#include <asio/io_context.hpp>
#include <mpixx/async.hpp>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace {

using mpixx::communicator;

asio::awaitable<void> greet(communicator world) {
  if (world.rank() == 0) co_await world.async_send(mpixx::owned(1), mpixx::to{99});
  if (world.rank() == 1) co_await world.async_receive<int>(mpixx::from{0});
}

asio::awaitable<void> meet(communicator world) { co_await world.async_barrier(); }

/// Rank 1 comes to the barrier only after the greeting, which rank 0 makes up for.
asio::awaitable<void> recover(communicator world) {
  using namespace asio::experimental::awaitable_operators;
  if (world.rank() == 1) {
    co_await greet(world);
    co_return co_await meet(world);
  }
  try {
    co_await (meet(world) && greet(world));
  } catch (const std::exception&) {
    world.send(1, mpixx::to{1});
  }
}

void leave_collective(const communicator& world) {
  if (world.rank() == 1) return static_cast<void>(world.receive<int>(mpixx::from{0}));
  std::vector<int> cells(10);
  const auto summing = world.start_allreduce(cells, std::plus{}, mpixx::in_place);
  throw std::runtime_error{"leave"};
}

}  // namespace

int main(int /*count*/, char** words) try {
  const std::string_view scene = words[1];
  const bool on_engine = std::string_view{words[2]} == "engine";
  const mpixx::session session;
  const communicator world = session.world();
  asio::io_context context;
  asio::any_io_executor executor = context.get_executor();
  if (on_engine) executor = session.get_executor();

  if (scene == "leave") leave_collective(world);
  if (scene == "detached") world.async_send(mpixx::owned(1), mpixx::to{99}, asio::detached);
  if (scene == "recover") asio::co_spawn(executor, recover(world), asio::detached);
  if (scene == "dropped") {
    asio::co_spawn(executor, greet(world), asio::detached);
    if (world.rank() == 0) asio::co_spawn(executor, meet(world), asio::detached);
  }
  on_engine ? session.run() : context.run();
  return world.allreduce(1, std::plus{}) == 2 ? 0 : 2;
} catch (const std::runtime_error&) {
  return 3;
}
