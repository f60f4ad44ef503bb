// The helper thread's loop.
//
// A local peer that waits for this process wakes the thread. With a network, or while there are
// watchers, the thread also listens for packets, but only once it has found the lane free: waking
// it for each call or each packet would cost more than most transfers take. So while the program
// makes MPI calls, the thread naps and looks again. Once a whole nap has passed without a call's
// end, the thread sleeps with no timer, and the next call that ends wakes it.
#include "mpixx/core/engine/background/helper_thread.hpp"

#include <algorithm>
#include <cstdlib>

#include "mpixx/async/detail/awaiting.hpp"
#include "mpixx/core/base/system/sanitizer.hpp"
#include "mpixx/core/base/system/time_slice.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/shm/shared_memory.hpp"

namespace mpixx::detail {
namespace {

using namespace std::chrono_literals;
using std::chrono::microseconds;

constexpr microseconds shortest_nap = 250us;
constexpr microseconds longest_nap = 4ms;
constexpr microseconds no_limit = 24h;
/// The second look finds a watcher whose `expect_work` has raced with the first.
constexpr int looks_for_work = 2;
/// An awaited peer that was inside MPI may have left without answering, so it is woken again at
/// growing intervals, up to this one. On a busy machine a peer can stay in one call for seconds.
constexpr microseconds last_peer_wake = 60s;
constexpr microseconds time_between_reviews = 100ms;
constexpr microseconds time_between_exit_checks = 200ms;
/// One request is often followed by another, and waking again costs more than this.
constexpr auto linger_time = 30us;

}  // namespace

void helper_thread::launch() {
  if (!lane_.side.exists()) thread_ = {"mpixx-helper", thread_role::passive, [this] { run(); }};
  started_ = true;
}

void helper_thread::try_to_launch() noexcept try {
  if (!stopped_) launch();
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): MPI calls do the work instead.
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
  // The network, and a communicator on a side lane, ask for the thread only once.
  const bool needed = lane_.transports.network() != nullptr || lane_.transports.survives() ||
                      !lane_.sides.all().empty();
  if (std::exchange(stopped_, false) && needed) start();
}

void helper_thread::wake() const noexcept {
  lane_.transports.local().own_bell(listener::helper).ring();
}

// Only the thread lowers the count, and whoever raises it from 0 rings the bell.
void helper_thread::expect_work() noexcept {
  if (looks_left_.load(std::memory_order_relaxed) == looks_for_work) return;
  if (looks_left_.exchange(looks_for_work, std::memory_order_relaxed) == 0) wake();
}

void helper_thread::take_backlog() {
  if (stopped_) return;
  start();
  expect_work();
}

void helper_thread::add_watcher() noexcept {
  helper_thread& main = lane_.side.main_lane().helper;
  main.count_watchers(1);
  main.expect_work();
}

void helper_thread::remove_watcher() noexcept { lane_.side.main_lane().helper.count_watchers(-1); }

// Under a biased lock there are no side lanes, so the lane alone orders the count's writers.
void helper_thread::count_watchers(int change) noexcept {
  if (lane_.own_lock.biased()) {
    watchers_.store(watchers_.load(std::memory_order_relaxed) + change, std::memory_order_relaxed);
  } else {
    watchers_.fetch_add(change, std::memory_order_relaxed);
  }
}

void helper_thread::give_notice() noexcept {
  if (on_release_.exchange(notice::none, std::memory_order_relaxed) == notice::ring) wake();
}

void helper_thread::run() noexcept try {
  shared_memory& local = lane_.transports.local();
  sleeper own_sleep{local.own_bell(listener::helper)};
  ask_for_short_time_slice();
  if (has_blind_sanitizer()) AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  while (!stopping_.load(std::memory_order_relaxed)) {
    wake_sources sources{.longest = no_limit};
    if (is_last_thread(sources)) {
      lane_.worker.stop();
      const std::scoped_lock held{lane_};
      lane_.sleepers.release_resources();
      break;
    }
    const bool watching = lane_.transports.has_network() ||
                          looks_left_.load(std::memory_order_relaxed) != 0 ||
                          watchers_.load(std::memory_order_relaxed) != 0;
    bool may_sleep = true;
    const bool had_lane = lane_.own_lock.try_claim();
    if (had_lane) {
      may_sleep = serve(sources, watching);
      lane_.own_lock.end_claim();
    } else {
      local.helper_goes_idle();
    }
    if (may_sleep) own_sleep.sleep(sources, time_to_next_look(watching, had_lane));
    local.awake(listener::helper);
  }
  if (has_blind_sanitizer()) AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
  // The threads that wait for news of failures would keep the process from its last thread's exit.
  if (!stopping_.load(std::memory_order_relaxed)) std::exit(0);
} catch (const std::exception& problem) {
  lane_.end_job(problem);
}

/// A process exits when its last thread ends, and this one must not prevent that. Nothing announces
/// the end of the others, so once the main thread has ended they are counted now and then.
bool helper_thread::is_last_thread(wake_sources& sources) const noexcept {
  if (!has_main_thread_ended()) return false;
  sources.longest = time_between_exit_checks;
  return count_threads() == 1 + passive_threads;
}

/// Works until the lane is quiet or the program wants it back. False means that work is left.
bool helper_thread::serve(wake_sources& sources, bool watching) {
  // A sleeping thread of the program wakes for packets itself.
  const auto wanted_back = [&] {
    return lane_.own_lock.contended() || lane_.sleepers.has_leader() || lane_.sides.in_use;
  };
  lane_.sides.in_use = false;
  for (auto end = clock::now(); !wanted_back();) {
    bool moved = lane_.loop.exchange(true);
    moved |= lane_.tasks.run_scheduled();
    lane_.tasks.report_stalled();
    if (moved) {
      if (lane_.sleepers.any()) lane_.sleepers.wake_all();
      next_peer_wake_ = {};
      end = clock::now() + linger_time;
    } else if (clock::now() >= end) {
      break;
    }
  }
  lane_.transports.local().helper_goes_idle();
  saw_side_lane_in_use_ |= lane_.sides.in_use;
  return wanted_back() || prepare_to_listen(sources, watching);
}

/// Arranges a wake-up for the next packet, if one is needed. False means that there is work.
bool helper_thread::prepare_to_listen(wake_sources& sources, bool watching) {
  bool awaits_peers = lane_.has_backlog();
  lane_.for_each_lane([&](lane& each) { awaits_peers |= !each.peers.awaited().empty(); });
  if (!watching && !awaits_peers) return true;
  lane_.loop.wake_awaited_peers();
  if (awaits_peers && next_peer_wake_ < last_peer_wake) {
    next_peer_wake_ = std::max(4 * next_peer_wake_, longest_nap);
    sources.longest = std::min(sources.longest, next_peer_wake_);
  }
  if (awaiting::review_parked(lane_)) {
    sources.longest = std::min(sources.longest, time_between_reviews);
  }
  return lane_.loop.prepare_to_sleep(listener::helper, sources);
}

microseconds helper_thread::time_to_next_look(bool watching, bool had_lane) noexcept {
  if (!watching) {
    on_release_.store(notice::none, std::memory_order_relaxed);
    return no_limit;
  }
  const clock::time_point now = clock::now();
  if (now >= nap_ends_) {
    // A side lane's release gives no notice.
    bool is_busy = std::exchange(saw_side_lane_in_use_, false);
    // A look at a lane that is held does not count: whoever asked for it may have been preempted.
    if (had_lane && looks_left_.load(std::memory_order_relaxed) != 0) {
      looks_left_.fetch_sub(1, std::memory_order_relaxed);
      is_busy = true;
    }
    notice asked = on_release_.load(std::memory_order_relaxed);
    if (!is_busy && asked != notice::none &&
        on_release_.compare_exchange_strong(asked, notice::ring, std::memory_order_relaxed)) {
      return no_limit;
    }
    // A program that has been away for long is likely to go away again soon.
    const bool was_away = now - nap_ends_ > 2 * longest_nap;
    nap_ = was_away ? shortest_nap : std::min(4 * nap_, longest_nap);
    nap_ends_ = now + nap_;
    next_peer_wake_ = {};
    on_release_.store(notice::silent, std::memory_order_relaxed);
  }
  if (lane_.tasks.has_posted()) on_release_.store(notice::ring, std::memory_order_relaxed);
  return std::chrono::ceil<microseconds>(nap_ends_ - now);
}

}  // namespace mpixx::detail
