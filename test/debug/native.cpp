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
  if (scene == "stream") hang_after_stream(world);
}
