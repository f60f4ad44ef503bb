// Rank 0 deals tasks out, with a coroutine for each worker. A task that takes too long goes back
// into the queue for another worker.
#include <asio/cancel_after.hpp>
#include <asio/co_spawn.hpp>
#include <asio/redirect_error.hpp>
#include <asio/use_awaitable.hpp>
#include <chrono>
#include <cstdio>
#include <deque>
#include <exception>
#include <map>
#include <mpixx/async.hpp>
#include <thread>
#include <utility>
#include <vector>

namespace {

using namespace std::chrono_literals;

constexpr int tasks = 40;
constexpr int no_more_tasks = 0;
constexpr auto patience = 100ms;

using factors = std::vector<int>;

factors factorise(int number) {
  factors found;
  for (int divisor = 2; number > 1; ++divisor) {
    for (; number % divisor == 0; number /= divisor) found.push_back(divisor);
  }
  return found;
}

void work(const mpixx::communicator& world) {
  bool stalls = world.rank() == 1;
  for (int task = 0; (task = world.receive<int>(mpixx::from{0})) != no_more_tasks;) {
    if (std::exchange(stalls, false)) std::this_thread::sleep_for(4 * patience);
    world.send(factorise(task), mpixx::to{0});
  }
}

struct farm {
  std::deque<int> waiting;
  std::map<int, factors> results;
  int timeouts = 0;
};

asio::awaitable<void> supervise(mpixx::communicator world, int worker, farm& shared) {
  while (!shared.waiting.empty()) {
    const int task = shared.waiting.front();
    shared.waiting.pop_front();
    co_await world.async_send(task, mpixx::to{worker});

    std::error_code late;
    factors answer = co_await world.async_receive<factors>(
        mpixx::from{worker},
        asio::cancel_after(patience, asio::redirect_error(asio::use_awaitable, late)));
    if (late) {
      ++shared.timeouts;
      shared.waiting.push_back(task);
      // The worker gets nothing new until it has answered.
      answer = co_await world.async_receive<factors>(mpixx::from{worker});
    }
    shared.results[task] = std::move(answer);
  }
  co_await world.async_send(no_more_tasks, mpixx::to{worker});
}

}  // namespace

int main() {
  mpixx::session session;
  const mpixx::communicator world = session.world();
  if (world.rank() != 0) {
    work(world);
    return 0;
  }

  farm shared;
  for (int task = 0; task < tasks; ++task) shared.waiting.push_back(1'000'000 + task);
  for (int worker = 1; worker < world.size(); ++worker) {
    asio::co_spawn(session.get_executor(), supervise(world, worker, shared),
                   [](const std::exception_ptr& problem) {
                     if (problem) std::rethrow_exception(problem);
                   });
  }
  session.run();
  // With no workers, the tasks are still waiting.
  for (const int task : shared.waiting) shared.results[task] = factorise(task);

  int right = 0;
  for (const auto& [task, answer] : shared.results) right += answer == factorise(task) ? 1 : 0;
  std::printf("task farm: %d of %d answers are right, after %d timeouts\n", right, tasks,
              shared.timeouts);
  return right == tasks ? 0 : 1;
}
