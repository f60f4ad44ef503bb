// Opens, locks, polls and routes side lanes.
#include "mpixx/core/engine/side_lanes.hpp"

#include <sched.h>

#include <mutex>

#include "mpixx/core/engine/lane.hpp"

namespace mpixx::detail {
namespace {

/// Lanes poll each other this rarely, since that takes cache lines from another core.
constexpr std::uint32_t polls_between_looks = 64;
constexpr std::uint32_t tests_between_looks = 16;
/// This many polls take some ten microseconds.
constexpr std::uint32_t idle_polls_before_routing = 1024;

[[gnu::tls_model("initial-exec")]] constinit thread_local const char this_thread = 0;

constinit std::atomic<bool> all_stay_routed = false;

}  // namespace

void side_lanes::open(lane& main) {
  const std::scoped_lock held{main};
  while (lanes_.size() + 1 < most_lanes) {
    lanes_.push_back(std::make_unique<lane>(main, lanes_.size() + 1));
    if (all_stay_routed) lanes_.back()->side.route_for_good();
  }
  // Pairs with the acquire in `count_posted`.
  opened_.store(true, std::memory_order_release);
}

void side_lanes::route_all_through_main_lane() {
  all_stay_routed = true;
  if (lane::current == nullptr || !lane::current->threads_allowed()) return;
  const std::scoped_lock held{*lane::current};
  lane::current->sides.route_all_for_good();
}

void side_lanes::route_all_for_good() noexcept {
  all_stay_routed = true;
  for (const auto& each : lanes_) each->side.route_for_good();
}

std::size_t side_lanes::count_posted() const noexcept {
  if (!opened_.load(std::memory_order_acquire)) return 0;
  std::size_t count = 0;
  for (const auto& each : lanes_) count += each->posted.size();
  return count;
}

void side_lanes::begin_routing_all() noexcept {
  for (const auto& each : lanes_) each->side.count_routing(1);
}

void side_lanes::end_routing_all() noexcept {
  for (const auto& each : lanes_) each->side.count_routing(-1);
}

bool side_lanes::exchange(bool on_all) noexcept {
  on_all |= ++polls_ % polls_between_looks == 0;
  bool any = false;
  for (const auto& each : lanes_) {
    const side_lane_state& state = each->side;
    const bool routed = state.is_routed();
    const bool is_due = on_all || (with_backlog_ & state.bit_) != 0 ||
                        state.last_user_.load(std::memory_order_relaxed) == &this_thread;
    if (!routed && !is_due) continue;
    if (!routed && !each->own_lock.try_claim()) {
      in_use = true;
      continue;
    }
    any |= each->loop.exchange();
    with_backlog_ &= ~state.bit_;
    if (each->peers.has_backlog()) with_backlog_ |= state.bit_;
    in_use |= each->own_lock.contended();
    if (!routed) each->own_lock.end_claim();
  }
  return any;
}

void side_lane_state::lock_main_and_route() noexcept {
  const std::scoped_lock held{*main_};
  route_for_good();
}

/// The main lane is held.
void side_lane_state::route_for_good() noexcept {
  if (own_.counts == &instruments) return;
  count_routing(1);
  instruments.take_over(*std::exchange(own_.counts, &instruments));
}

/// The main lane is held.
void side_lane_state::count_routing(int change) noexcept {
  const std::scoped_lock held{own_.own_lock};
  routings_.fetch_add(change, std::memory_order_relaxed);
}

void side_lane_state::report_backlog() const noexcept { main_->sides.note_backlog(bit_); }

void side_lane_state::lock() noexcept {
  if (last_user_.load(std::memory_order_relaxed) != &this_thread) {
    last_user_.store(&this_thread, std::memory_order_relaxed);
  }
  for (;; main_->unlock()) {
    own_.own_lock.lock();
    if (!is_routed()) return;
    own_.own_lock.unlock();
    main_->lock();
    if (is_routed()) return;
  }
}

void side_lane_state::unlock() noexcept {
  if (is_routed()) return main_->unlock();
  const bool leaves_backlog = own_.peers.has_backlog();
  own_.own_lock.unlock();
  if (!leaves_backlog) return;
  const std::scoped_lock held{*main_};
  report_backlog();
}

/// This lane is held before and after, though another thread may have it in between.
void side_lane_state::begin_routing() noexcept {
  if (!is_routed()) {
    own_.own_lock.unlock();
    main_->lock();
  }
  count_routing(1);
  if (own_.peers.has_backlog()) report_backlog();
}

void side_lane_state::end_routing() noexcept {
  own_.own_lock.lock();
  if (routings_.fetch_sub(1, std::memory_order_relaxed) == 1) return main_->unlock();
  own_.own_lock.unlock();
}

void side_lane_state::step(backoff& waited) {
  if (waited.is_routed) return main_->loop.step(waited);
  if (is_routed() || own_.transports.oversubscribed() ||
      waited.idle_polls == idle_polls_before_routing) {
    begin_routing();
    waited = {.why = waited.why, .is_routed = true};
    return;
  }
  waited.idle_polls = own_.loop.exchange() ? 0 : waited.idle_polls + 1;
  const bool wanted_by_another = own_.own_lock.contended();
  if (++polls_ % polls_between_looks != 0 && !wanted_by_another) return;
  own_.own_lock.unlock();
  if (wanted_by_another) {
    ::sched_yield();
  } else if (main_->own_lock.try_lock()) {
    main_->loop.poll();
    // A poll that found nothing need not wake the main lane's sleepers, as its `unlock` would.
    main_->has_backlog() ? main_->unlock() : main_->own_lock.unlock();
    main_->helper.note_release();
  }
  lock();
}

void side_lane_state::progress() {
  if (!is_routed() && !own_.transports.oversubscribed() && ++tests_ % tests_between_looks != 0) {
    for (std::uint32_t polls = 0; polls < polls_between_looks && own_.loop.exchange(); ++polls) {
    }
    return;
  }
  begin_routing();
  main_->loop.progress();
  end_routing();
}

}  // namespace mpixx::detail
