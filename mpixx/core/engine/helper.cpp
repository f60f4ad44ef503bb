// The helper thread's loop.
//
// On one machine it sleeps until a peer that is waiting for this process nudges it. The network has
// no such nudge, and neither have operations that nobody waits for; so there it watches: it looks
// at the lane every few milliseconds, and if the program has left it, wakes for every packet.
#include "mpixx/core/engine/helper.hpp"

#include <sched.h>
#include <sys/syscall.h>

#include "mpixx/async/detail/awaiting.hpp"
#include "mpixx/core/base/system/sanitizer.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/shm/shared_memory.hpp"

namespace mpixx::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto watch_interval = 4ms;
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

helper::helper(lane& served)
    : lane_{served},
      sleeper_{served.local_->own_bell(listener::helper)},
      thread_{"mpixx-helper", thread_role::passive, [this] { run(); }} {}

helper::~helper() {
  stopping_.store(true, std::memory_order_relaxed);
  lane_.wake_helper();
  thread_.join();
}

void helper::run() noexcept {
  ask_for_short_time_slice();
  if (has_blind_sanitizer()) AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  try {
    while (!stopping_.load(std::memory_order_relaxed)) {
      const bool watching = lane_.has_network() ||
                            lane_.backlog_left_.load(std::memory_order_relaxed) ||
                            lane_.watchers_.load(std::memory_order_relaxed) != 0;
      wake_sources sources;
      bool may_sleep = true;
      if (lane_.lock_.try_claim()) {
        may_sleep = serve(sources, watching);
        lane_.lock_.end_claim();
      } else {
        lane_.local_->helper_goes_idle();
      }
      // Nobody else lowers the count, and whoever raises it from 0 rings the bell.
      const bool looking =
          watching || (lane_.looks_left_.load(std::memory_order_relaxed) != 0 &&
                       lane_.looks_left_.fetch_sub(1, std::memory_order_relaxed) != 1);
      if (!looking) sources.longest = 1h;
      if (may_sleep) sleeper_.sleep(sources, looking ? watch_interval : sources.longest);
      lane_.local_->awake(listener::helper);
    }
  } catch (const std::exception& problem) {
    lane_.end_job(problem);
  }
  if (has_blind_sanitizer()) AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
}

/// Works until the lane is quiet or the program wants it back. False means that work is left.
bool helper::serve(wake_sources& sources, bool watching) {
  // A sleeping thread of the program wakes for packets itself.
  const auto wanted_back = [&] {
    return lane_.lock_.contended() || lane_.door_attended_ || lane_.side_in_use_;
  };
  lane_.side_in_use_ = false;
  for (auto end = lane::clock::now(); !wanted_back();) {
    const bool moved = lane_.exchange(true);
    if (!lane_.scheduled_.empty() && lane_.on_stalled_tasks != nullptr) {
      lane_.on_stalled_tasks->run();
    }
    if (moved) {
      if (lane_.sleepers_ != 0) lane_.rouse_sleepers();
      end = lane::clock::now() + linger_time;
    } else if (lane::clock::now() >= end) {
      break;
    }
  }
  lane_.local_->helper_goes_idle();
  if (wanted_back()) return true;
  if (watching) lane_.nudge_awaited_peers();
  if (watching) awaiting::review_parked(lane_);
  const bool backlog =
      !lane_.backed_up_.empty() || lane_.backed_up_sides_ != 0 ||
      (lane_.looks_left_.load(std::memory_order_relaxed) != 0 && lane_.has_transfer_pending());
  // If that has changed, the next round decides anew whether to watch.
  if (lane_.backlog_left_.exchange(backlog, std::memory_order_relaxed) != backlog) return false;
  return !watching || lane_.prepare_to_sleep(listener::helper, sources);
}

}  // namespace mpixx::detail
