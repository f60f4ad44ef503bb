// Side lanes, which let threads send and receive on different communicators with no lock in common.
//
// A side lane has rings, matching tables and a lock of its own, and nothing else. The main lane
// polls it too, and does all the sleeping, helping and running of tasks. So a thread that has
// waited on a side lane for long *ties* it, and waits on the main lane. While a lane has a tie, the
// main lane's lock guards it in place of its own. Whatever needs more than matching ties it for
// good.
//
// A thread may take a side lane's lock while it holds the main one, and never the other way round.
#include <sched.h>

#include <mutex>

#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/shm/shared_memory.hpp"

namespace mpixx::detail {
namespace {

/// Lanes look at each other this rarely, since a look takes cache lines from another core.
constexpr std::uint32_t polls_between_looks = 64;
/// Some ten microseconds.
constexpr std::uint32_t idle_polls_before_tie = 1024;
constexpr std::uint32_t tests_between_looks = 16;

[[gnu::tls_model("initial-exec")]] constinit thread_local const char this_thread = 0;

constinit std::atomic<bool> all_stay_tied = false;

}  // namespace

void lane::open_side_lanes() {
  const std::scoped_lock held{*this};
  while (sides_.size() + 1 < most_lanes) {
    sides_.push_back(std::unique_ptr<lane>{new lane{*this, sides_.size() + 1}});
    if (all_stay_tied) sides_.back()->tie_with_main_held();
  }
  // Pairs with the acquire below.
  has_sides_.store(true, std::memory_order_release);
}

std::size_t lane::count_posted() const noexcept {
  std::size_t count = posted.size();
  if (!has_sides_.load(std::memory_order_acquire)) return count;
  for (const auto& side : sides_) count += side->posted.size();
  return count;
}

void lane::tie_all_for_good() {
  all_stay_tied = true;
  if (current == nullptr || !current->threads_allowed()) return;
  const std::scoped_lock held{*current};
  for (const auto& side : current->sides_) side->tie_with_main_held();
}

void lane::tie_side_for_good() noexcept {
  const std::scoped_lock held{*main_};
  tie_with_main_held();
}

void lane::tie_with_main_held() noexcept {
  if (counts == &instruments) return;
  add_tie();
  instruments.take_over(*std::exchange(counts, &instruments));
}

void lane::add_tie() noexcept {
  const std::scoped_lock held{lock_};
  ties_.fetch_add(1, std::memory_order_relaxed);
}

void lane::lock_side() noexcept {
  if (last_user_.load(std::memory_order_relaxed) != &this_thread) {
    last_user_.store(&this_thread, std::memory_order_relaxed);
  }
  for (;; main_->unlock()) {
    lock_.lock();
    if (!is_tied()) return;
    lock_.unlock();
    main_->lock();
    if (is_tied()) return;
  }
}

void lane::unlock_side() noexcept {
  if (is_tied()) return main_->unlock();
  const bool leaves_backlog = !std::ranges::all_of(backed_up_, &peer::only_lends);
  lock_.unlock();
  if (!leaves_backlog) return;
  const std::scoped_lock held{*main_};
  main_->backed_up_sides_ |= bit_;
}

/// This lane is held before and after, though another thread may have it in between.
void lane::tie_for_now() noexcept {
  if (!is_tied()) {
    lock_.unlock();
    main_->lock();
  }
  add_tie();
  if (!backed_up_.empty()) main_->backed_up_sides_ |= bit_;
}

void lane::untie() noexcept {
  lock_.lock();
  if (ties_.fetch_sub(1, std::memory_order_relaxed) == 1) return main_->unlock();
  lock_.unlock();
}

void lane::tie_sides(bool tie) noexcept {
  for (const auto& side : sides_) {
    const std::scoped_lock held{side->lock_};
    side->ties_.fetch_add(tie ? 1 : -1, std::memory_order_relaxed);
  }
}

bool lane::exchange_on_sides(bool on_all) noexcept {
  on_all |= crowded_ || ++polls_ % polls_between_looks == 0;
  bool any = false;
  for (const auto& side : sides_) {
    const bool tied = side->is_tied();
    const bool is_due = on_all || (backed_up_sides_ & side->bit_) != 0 ||
                        side->last_user_.load(std::memory_order_relaxed) == &this_thread;
    if (!tied && !is_due) continue;
    if (!tied && !side->lock_.try_claim()) {
      side_in_use_ = true;
      continue;
    }
    any |= side->exchange();
    backed_up_sides_ =
        side->backed_up_.empty() ? backed_up_sides_ & ~side->bit_ : backed_up_sides_ | side->bit_;
    side_in_use_ |= side->lock_.contended();
    if (!tied) side->lock_.end_claim();
  }
  return any;
}

void lane::step_on_side(patience& waited) {
  if (waited.has_tie) return main_->step(waited);
  if (is_tied() || crowded_ || waited.idle_polls == idle_polls_before_tie) {
    tie_for_now();
    waited = {.why = waited.why, .has_tie = true};
    return;
  }
  waited.idle_polls = exchange() ? 0 : waited.idle_polls + 1;
  const bool wanted_by_another = lock_.contended();
  if (++polls_ % polls_between_looks != 0 && !wanted_by_another) return;
  lock_.unlock();
  if (wanted_by_another) {
    ::sched_yield();
  } else if (main_->lock_.try_lock()) {
    main_->poll();
    const bool backlog = !main_->backed_up_.empty() || main_->backed_up_sides_ != 0;
    backlog ? main_->unlock() : main_->lock_.unlock();
  }
  lock_side();
}

void lane::progress_on_side() {
  if (!is_tied() && !crowded_ && ++fruitless_tests_ % tests_between_looks != 0) {
    for (std::uint32_t polls = 0; polls < polls_between_looks && exchange(); ++polls) {
    }
    return;
  }
  tie_for_now();
  main_->progress();
  untie();
}

}  // namespace mpixx::detail
