// The helper thread's loop.
//
// On one machine it sleeps until a peer that is waiting for this process wakes it. Over the network
// no peer can do that, and nobody does it for operations that nobody waits for. So there it
// watches: it tries the lane every few milliseconds, and if the program has left it, wakes for
// every packet.
#include "mpixx/core/engine/helper_thread.hpp"

#include <sched.h>
#include <sys/syscall.h>

#include "mpixx/async/detail/awaiting.hpp"
#include "mpixx/core/base/system/sanitizer.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"
#include "mpixx/core/shm/shared_memory.hpp"

namespace mpixx::detail {
namespace {

using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;

constexpr auto watch_interval = 4ms;
constexpr auto time_between_exit_checks = 200ms;
/// One request is often followed by another, and waking again costs more than this.
constexpr auto linger_time = 30us;

/// The helper shares a core with the computing thread. Since Linux 6.12 a thread that asks for a
/// short time slice preempts others as soon as it wakes; older kernels do so unasked.
void ask_for_short_time_slice() noexcept {
  struct {  // The layout that sched_setattr(2) gives; glibc declares it only from 2.41 on.
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } attributes{};
  if (::syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  attributes.runtime = std::chrono::nanoseconds{100us}.count();
  if (attributes.policy == SCHED_OTHER) ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace

void helper_thread::launch() {
  if (!lane_.side.exists()) thread_ = {"mpixx-helper", thread_role::passive, [this] { run(); }};
  started_ = true;
}

void helper_thread::stop() noexcept {
  std::unique_lock held{lane_};
  stopped_ = true;
  started_ = false;
  library_thread ending = std::move(thread_);
  held.unlock();
  stopping_.store(true, std::memory_order_relaxed);
  wake();
  ending.join();
  stopping_.store(false, std::memory_order_relaxed);
}

void helper_thread::resume() {
  exit_expected_ = has_main_thread_ended();
  // The network, and a communicator on a side lane, ask for the thread only once.
  const bool needed = lane_.transports.network() != nullptr || !lane_.sides.all().empty();
  if (std::exchange(stopped_, false) && needed) start();
}

void helper_thread::wake() const noexcept {
  lane_.transports.local().own_bell(listener::helper).ring();
}

void helper_thread::take_backlog() {
  if (stopped_) return;
  start();
  if (has_backlog_.load(std::memory_order_relaxed)) return;
  has_backlog_.store(true, std::memory_order_relaxed);
  wake();
}

// Waking the thread for each receive would cost more than most transfers take.
void helper_thread::expect_transfer() noexcept {
  constexpr int polls = 64;
  helper_thread& main = lane_.side.main_lane().helper;
  if (main.polls_left_.load(std::memory_order_relaxed) == polls) return;
  if (main.polls_left_.exchange(polls, std::memory_order_relaxed) == 0) main.wake();
}

bool helper_thread::has_transfer_pending() const {
  bool pending = false;
  lane_.for_each_lane([&](lane& each) {
    each.posted.for_each([&](const receive_operation& posted) { pending |= posted.is_watched; });
    pending |= !each.peers.awaited().empty();
  });
  return pending;
}

void helper_thread::run() noexcept try {
  shared_memory& local = lane_.transports.local();
  sleeper own_sleep{local.own_bell(listener::helper)};
  ask_for_short_time_slice();
  if (has_blind_sanitizer()) AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  clock::time_point next_exit_check{};
  while (!stopping_.load(std::memory_order_relaxed)) {
    const bool watching = lane_.transports.has_network() ||
                          has_backlog_.load(std::memory_order_relaxed) ||
                          watchers_.load(std::memory_order_relaxed) != 0;
    wake_sources sources;
    bool may_sleep = true;
    if (lane_.own_lock.try_claim()) {
      may_sleep = serve(sources, watching);
      lane_.own_lock.end_claim();
    } else {
      local.helper_goes_idle();
    }
    // Nobody else lowers the count, and whoever raises it from 0 rings the bell.
    const bool polling = watching || (polls_left_.load(std::memory_order_relaxed) != 0 &&
                                      polls_left_.fetch_sub(1, std::memory_order_relaxed) != 1);
    if (!polling) sources.longest = exit_expected_ ? time_between_exit_checks : 1h;
    if (may_sleep) own_sleep.sleep(sources, polling ? watch_interval : sources.longest);
    local.awake(listener::helper);
    // A process exits when its last thread ends, and this one must not prevent that.
    if (exit_expected_ && clock::now() >= next_exit_check) {
      next_exit_check = clock::now() + time_between_exit_checks;
      if (has_main_thread_ended() && count_threads() == 1 + passive_threads) {
        const std::scoped_lock held{lane_};
        lane_.sleepers.release_resources();
        break;
      }
    }
  }
  if (has_blind_sanitizer()) AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
} catch (const std::exception& problem) {
  lane_.end_job(problem);
}

/// Works until the lane is quiet or the program wants it back. False means that work is left.
bool helper_thread::serve(wake_sources& sources, bool watching) {
  // A sleeping thread of the program wakes for packets itself.
  const auto wanted_back = [&] {
    return lane_.own_lock.contended() || lane_.sleepers.has_leader() || lane_.sides.in_use;
  };
  lane_.sides.in_use = false;
  for (auto end = clock::now(); !wanted_back();) {
    const bool moved = lane_.loop.exchange(true);
    lane_.tasks.report_stalled();
    if (moved) {
      if (lane_.sleepers.any()) lane_.sleepers.wake_all();
      end = clock::now() + linger_time;
    } else if (clock::now() >= end) {
      break;
    }
  }
  lane_.transports.local().helper_goes_idle();
  if (wanted_back()) return true;
  if (watching) {
    lane_.loop.wake_awaited_peers();
    awaiting::review_parked(lane_);
  }
  const bool backlog = lane_.has_backlog() ||
                       (polls_left_.load(std::memory_order_relaxed) != 0 && has_transfer_pending());
  // If that has changed, the next round decides anew whether to watch.
  if (has_backlog_.exchange(backlog, std::memory_order_relaxed) != backlog) return false;
  return !watching || lane_.loop.prepare_to_sleep(listener::helper, sources);
}

}  // namespace mpixx::detail
