// How a thread waits on a lane: it polls, then yields its core, then sleeps.
#include <sched.h>

#include <algorithm>

#include "mpixx/core/engine/helper.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/engine/other_jobs.hpp"
#include "mpixx/core/shm/shared_memory.hpp"

namespace mpixx::detail {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t polls_between_clock_reads = 32;
/// A peer that is in an MPI call answers sooner than this.
constexpr auto time_before_nudge = 5us;
/// After this, the awaited process may well be waiting for this very core.
constexpr auto time_before_yield = 30us;
/// A yield that lasts this long gave the core to something that computes, and each further one
/// would lose as much. A sleeper gets its core back when it is woken, so for a while waiters sleep
/// at once.
constexpr auto whole_time_slice = 1500us;
/// Sleeps are timed, and grow from this; see transport/local/wake.hpp.
constexpr auto first_sleep = 2000us;
/// The launcher does not wake a rank when it inquires.
constexpr auto longest_sleep = 200ms;

void note_sleep(std::chrono::nanoseconds length) {
  instruments.sleeps.add();
  instruments.nanoseconds_asleep.add(length.count());
  instruments.announce(event_kind::sleep, 0, {length.count()});
}

}  // namespace

bool lane::exchange(bool on_all_sides) noexcept {
  try {
    exchanging_ = true;
    bool any = local_->poll(*this);
    if (network_ != nullptr) any |= network_->poll(*this);
    if (!backed_up_.empty()) any |= flush_backed_up();
    if (!sides_.empty()) [[unlikely]] {
      any |= exchange_on_sides(on_all_sides);
    }
    exchanging_ = false;
    return any;
  } catch (const std::exception& problem) {
    end_job(problem);
  }
}

bool lane::poll() {
  bool any = exchange();
  for (; !scheduled_.empty(); any = true) scheduled_.pop().run();
  if (!deferred_.empty()) [[unlikely]] {
    run_deferred();
    any = true;
  }
  if (any && sleepers_ != 0) [[unlikely]] {
    rouse_sleepers();
  }
  // Steady traffic from one peer must not keep another from being woken.
  if (any && ++fruitful_polls_ == 0) [[unlikely]] {
    nudge_awaited_peers();
  }
  return any;
}

[[gnu::noinline]] void lane::run_deferred() noexcept {
  task& work = deferred_.pop();
  unlock();
  work.run();
  lock();
  // This thread's wait may end before it runs what is left, for which parked calls may be waiting.
  if (on_stalled_tasks != nullptr && !(scheduled_.empty() && deferred_.empty())) {
    on_stalled_tasks->run();
  }
}

[[gnu::flatten]] void lane::step(patience& waited) {
  if (main_ != nullptr) [[unlikely]] {
    return step_on_side(waited);
  }
  if (poll()) {
    waited.idle_polls = 0;
  } else {
    idle(waited);
  }
  if (lock_.contended()) [[unlikely]] {
    yield();
  }
}

void lane::progress() {
  if (main_ != nullptr) return progress_on_side();
  constexpr int most_polls = 64;
  int polls = 0;
  while (polls < most_polls && poll()) ++polls;
  if (polls != 0) {
    fruitless_tests_ = 0;
    return;
  }
  // A loop of tests is a wait, and has the same duties.
  const bool long_run = ++fruitless_tests_ % (lock_.biased() ? 256 : 16) == 0;
  if (long_run) nudge_awaited_peers();
  if (long_run && other_jobs_) other_jobs_->review();
  if (long_run && clock::now() >= next_look_) show_observer({}, clock::now(), nullptr);
  if (long_run || crowded_) yield();
}

[[gnu::noinline]] void lane::idle(patience& waited) {
  // What this call did before it began to wait may concern threads that are asleep.
  if (!std::exchange(waited.begun, true) && sleepers_ != 0) rouse_sleepers();
  if (waited.idle_polls++ == 0) waited.yielding = crowded_;
  if (!waited.yielding && waited.idle_polls % polls_between_clock_reads != 0) return;
  const clock::time_point now = clock::now();
  if (waited.idle_polls == (crowded_ ? 1 : polls_between_clock_reads)) {
    waited.since = now;
    waited.next_nudge = time_before_nudge;
    waited.next_sleep = first_sleep;
  }
  const clock::duration elapsed = now - waited.since;
  if (elapsed >= waited.next_nudge) {
    waited.next_nudge = 2 * elapsed;
    nudge_awaited_peers();
  }
  waited.yielding |= elapsed >= time_before_yield;
  if (waited.yielding && now >= next_look_ && show_observer(waited.since, now, &waited.why)) return;
  // Never both: during a yield, another thread may complete what this one would then sleep for.
  if (elapsed >= spin_time_ || (waited.yielding && now < no_yields_until_)) {
    sleep(waited);
  } else if (waited.yielding) {
    if (crowded_) local_->review_core(now);
    yield();
    note_yield(now, clock::now());
  }
}

/// One long yield may have gone to a rank with a long step, so the pause starts short, and grows
/// only while each try after it fails again.
void lane::note_yield(clock::time_point began, clock::time_point ended) noexcept {
  if (ended - began < whole_time_slice) return;
  const bool again = began < no_yields_until_ + whole_time_slice;
  pause_in_yields_ = again ? std::min<clock::duration>(2 * pause_in_yields_, 128ms) : 1ms;
  no_yields_until_ = ended + pause_in_yields_;
}

/// With a biased lock nobody else needs the lane, and peers see that this process is still in MPI.
void lane::yield() noexcept {
  const bool shared = !lock_.biased();
  if (shared) lock_.unlock();
  ::sched_yield();
  if (shared) lock_.lock();
}

bool lane::await_room() {
  bool all_full = true;
  for (peer* other : backed_up_) all_full &= other->path.await_room();
  return all_full;
}

bool lane::prepare_to_sleep(listener who, wake_sources& sources) {
  bool quiet = local_->prepare_to_sleep(who, sources);
  for_each_lane([&](lane& each) {
    quiet = quiet && (&each == this || each.local_->is_quiet()) && each.await_room();
  });
  return quiet && (network_ == nullptr || network_->prepare_to_sleep(who, sources));
}

void lane::sleep(patience& waited) {
  const std::uint32_t rousings = rousings_.load(std::memory_order_relaxed);
  if (door_attended_) {
    ++sleepers_;
    lock_.unlock();
    rousings_.wait(rousings, std::memory_order_relaxed);
    lock_.lock();
    waited.idle_polls = 0;
    return;
  }
  wake_sources sources;
  if (other_jobs_) other_jobs_->review();
  try {
    const bool nothing_came = prepare_to_sleep(listener::caller, sources);
    if (std::ranges::any_of(shared_conditions_, &shared_condition::holds)) {
      rouse_sleepers();
    } else if (nothing_came) {
      if (sleeper_ == nullptr)
        sleeper_ = std::make_unique<sleeper>(local_->own_bell(listener::caller));
      const bool shared = !lock_.biased();
      door_attended_ = true;
      ++sleepers_;
      if (shared) lock_.unlock();
      const clock::time_point began = clock::now();
      sleeper_->sleep(sources, waited.next_sleep);
      if (shared) lock_.lock();
      note_sleep(clock::now() - began);
      door_attended_ = false;
      if (rousings_.load(std::memory_order_relaxed) == rousings) {
        --sleepers_;
      } else {
        waited.idle_polls = 0;
      }
      waited.next_sleep = std::min<std::chrono::microseconds>(4 * waited.next_sleep, longest_sleep);
    }
  } catch (const std::exception& problem) {
    end_job(problem);
  }
  local_->awake(listener::caller);
}

void lane::rouse_sleepers() noexcept {
  sleepers_ = 0;
  rousings_.fetch_add(1, std::memory_order_relaxed);
  rousings_.notify_all();
  if (door_attended_) interrupt();
}

/// Another thread may have been waiting for what this one did. And messages that are left in an
/// outbox must not wait for the program's next call: the helper watches them.
void lane::hand_over() noexcept {
  if (sleepers_ != 0) rouse_sleepers();
  if ((backed_up_.empty() && backed_up_sides_ == 0) || resting_) return;
  try {
    need_helper();
    if (backlog_left_.load(std::memory_order_relaxed) ||
        (backed_up_sides_ == 0 && std::ranges::all_of(backed_up_, &peer::only_lends))) {
      return;
    }
    backlog_left_.store(true, std::memory_order_relaxed);
    wake_helper();
  } catch (const std::exception& problem) {
    end_job(problem);
  }
}

}  // namespace mpixx::detail
