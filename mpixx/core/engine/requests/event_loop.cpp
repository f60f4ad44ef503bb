// Runs posted tasks between the waits of a lane.
#include "mpixx/async/detail/event_loop.hpp"

#include <atomic>
#include <mutex>
#include <utility>

#include "mpixx/async/detail/awaiting.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/detail/observed_call.hpp"

namespace mpixx::detail::event_loop {
namespace {

// All three are sequentially consistent: a poster changes the first two and then reads `running`,
// and the runner does the reverse, so one of them sees the other.
constinit task_inbox posted;
constinit std::atomic<std::size_t> outstanding = 0;
constinit std::atomic<bool> running = false;

constinit queue<task> taken;  ///< It belongs to the thread that is running.
constinit thread_local bool running_here = false;
constinit thread_local bool lane_held_here = false;

class running_scope {
 public:
  running_scope() {
    if (running.exchange(true)) {
      fail(errc::other,
           "session::run is already running\n  call it from one thread, and from no handler");
    }
    running_here = true;
  }
  running_scope(const running_scope&) = delete;
  running_scope& operator=(const running_scope&) = delete;
  ~running_scope() {
    running_here = false;
    running = false;
  }
};

void wake_runner() noexcept {
  if (!running_here && !lane_held_here && running) lane::current->wake_waiters();
}

/// False when there is no more work.
bool take_posted(lane& engine, std::size_t& batches_without_waiting) {
  // Handlers that keep posting must not starve the transports.
  constexpr std::size_t batches_between_polls = 16;
  if (posted.empty()) {
    const observed_call seen{"session::run"};
    const std::scoped_lock held{engine};
    engine.wait_until([] { return !posted.empty() || outstanding == 0; },
                      [](wait_account& account) { awaiting::explain_last_failure(account); });
    batches_without_waiting = 0;
  } else if (++batches_without_waiting % batches_between_polls == 0) {
    const observed_call seen{"session::run"};
    const std::scoped_lock held{engine};
    engine.progress();
  }
  posted.move_to(taken);
  return !taken.empty();
}

}  // namespace

holding_lane::holding_lane() noexcept { lane_held_here = true; }

holding_lane::~holding_lane() { lane_held_here = false; }

std::size_t run(lane& engine) {
  const running_scope scope;
  engine.stalls.expect_threads();  // Any may post, and a timer has one.
  std::size_t count = 0;
  for (std::size_t batches = 0; !taken.empty() || take_posted(engine, batches); ++count) {
    taken.pop().run();
  }
  return count;
}

bool running_in_this_thread() noexcept { return running_here; }

void post(task& work) noexcept {
  posted.add(work);
  wake_runner();
}

void work_started() noexcept { ++outstanding; }

void work_finished() noexcept {
  if (--outstanding == 0) wake_runner();
}

}  // namespace mpixx::detail::event_loop
