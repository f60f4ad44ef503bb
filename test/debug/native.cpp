// Scenes in the C++ interface, of which the first argument names one.
#include <array>
#include <chrono>
#include <cstdio>
#include <functional>
#include <mpixx/mpixx.hpp>
#include <string_view>
#include <thread>

#include "test/gpu/program.hpp"

namespace {

void make_calls(const mpixx::communicator& world) {
  const int other = 1 - world.rank();
  const std::array<int, 10> sent{};
  std::array<int, 10> room{};
  mpixx::request sending = world.start_send(sent, mpixx::to{other});
  world.receive(room, mpixx::from{other});
  sending.wait();
  for (int i = 0; i < 3; ++i) room[0] = world.allreduce(i, std::plus{});
  const mpixx::window<int> cells{world, sent.size()};
  cells.fence().put(sent, mpixx::to{other}, mpixx::at{0});
}

void make_rarer_calls(const mpixx::session& session) {
  const mpixx::communicator made = session.create(session.world().group(), "made");
  const mpixx::cartesian_communicator grid{made, {{}}};
  const mpixx::graph_communicator graph{grid.subgrid({true}), {}};
  const mpixx::to next{1 - graph.rank()};
  const mpixx::from before{next.rank};

  const std::array<int, 2> sent{};
  std::array<int, 2> room{};
  auto sending = graph.partitioned_send(sent, 2, next);
  auto receiving = graph.partitioned_receive(room, 2, before);
  sending.start();
  receiving.start();
  sending.mark_ready(0, 1);
  mpixx::wait_all(sending, receiving);
  static_cast<void>(receiving.has_arrived(0));

  graph.attach_buffer();
  graph.send(sent, next, mpixx::tag{0}, mpixx::send_mode::buffered);
  graph.start_probe(before).wait();
  static_cast<void>(graph.start_match(before).get());
  graph.detach_buffer();
}

/// Both ranks wait while rank 0's stream is slow, and later for each other.
void hang_after_stream(const mpixx::communicator& world) {
  const program::gpu device{0};
  const program::memory data{device, program::kind::device, 1};
  mpixx::stream_queue queue{world, device.stream};
  if (world.rank() == 0) {
    const auto dawdle = [](CUstream, CUresult, void*) {
      std::this_thread::sleep_for(std::chrono::seconds{2});
    };
    DRIVER(cuStreamAddCallback, device.stream, dawdle, nullptr, 0);
    queue.send(mpixx::device_span<char>{data.data(), 1}, mpixx::to{1});
    queue.wait();
  } else {
    static_cast<void>(world.receive<char>(mpixx::from{0}));
    std::puts("passed");
    std::fflush(stdout);
  }
  static_cast<void>(world.receive<int>(mpixx::from{1 - world.rank()})); /* after the stream */
}

}  // namespace

int main(int count, char** words) {
  const std::string_view scene = count > 1 ? words[1] : "";
  const mpixx::session session;
  const mpixx::communicator world = session.world();
  if (scene == "uncaught") world.send(count, mpixx::to{99});      /* send */
  if (scene == "hang") return world.receive<int>(mpixx::from{0}); /* receive */
  if (scene == "calls") make_calls(world);
  if (scene == "rarer_calls") make_rarer_calls(session);
  if (scene == "stream") hang_after_stream(world);
}
