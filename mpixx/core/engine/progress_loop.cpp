// How a thread waits on a lane. waiting/wait_policy.hpp has the times.
#include "mpixx/core/engine/progress_loop.hpp"

#include <sched.h>

#include "mpixx/core/base/system/spin.hpp"
#include "mpixx/core/engine/jobs/other_jobs.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/shm/shared_memory.hpp"

namespace mpixx::detail {
namespace {

using clock = std::chrono::steady_clock;

void note_sleep(std::chrono::nanoseconds length) {
  instruments.sleeps.add();
  instruments.nanoseconds_asleep.add(length.count());
  instruments.announce(event_kind::sleep, 0, {length.count()});
}

}  // namespace

progress_loop::progress_loop(lane& driven) noexcept
    : policy{driven.transports.oversubscribed()}, lane_{driven} {}

bool progress_loop::exchange(bool on_all_sides) noexcept {
  lane& driven = lane_;
  try {
    exchanging_ = true;
    bool any = driven.transports.local().poll(driven.peers);
    if (transport* const network = driven.transports.network()) any |= network->poll(driven.peers);
    if (driven.peers.has_backlog()) any |= driven.peers.flush_backlog();
    if (!driven.sides.all().empty()) [[unlikely]] {
      any |= driven.sides.exchange(on_all_sides || driven.transports.oversubscribed());
    }
    exchanging_ = false;
    return any;
  } catch (const std::exception& problem) {
    driven.end_job(problem);
  }
}

bool progress_loop::poll() {
  bool any = exchange();
  any |= lane_.tasks.run(lane_);
  if (any && lane_.sleepers.any()) [[unlikely]] {
    lane_.sleepers.wake_all();
  }
  // Steady traffic from one peer must not keep another from being woken.
  if (any && ++fruitful_polls_ == 0) [[unlikely]] {
    wake_awaited_peers();
  }
  return any;
}

[[gnu::flatten]] void progress_loop::step(backoff& waited) {
  if (lane_.side.exists()) [[unlikely]] {
    return lane_.side.step(waited);
  }
  lane_.peers.is_spinning = waited.idle_polls != 0;
  if (poll()) {
    waited.idle_polls = 0;
  } else {
    idle(waited);
  }
  if (lane_.own_lock.contended()) [[unlikely]] {
    yield();
  }
}

void progress_loop::progress() {
  constexpr int most_polls = 64;
  int polls = 0;
  while (polls < most_polls && poll()) ++polls;
  if (polls != 0) {
    fruitless_tests_ = 0;
    return;
  }
  // A loop of tests is a wait, and has a wait's duties.
  const bool long_run = ++fruitless_tests_ % (lane_.own_lock.biased() ? 256 : 16) == 0;
  if (long_run) {
    wake_awaited_peers();
    if (lane_.others) lane_.others->review();
    lane_.stalls.show_idle_thread({}, clock::now(), nullptr);
  }
  if (long_run || lane_.transports.oversubscribed()) yield();
}

[[gnu::noinline]] void progress_loop::idle(backoff& waited) {
  // What this call did before it began to wait may concern threads that are asleep.
  if (!std::exchange(waited.begun, true) && lane_.sleepers.any()) lane_.sleepers.wake_all();
  if (wait_policy::should_pause(waited)) spin_pause();
  if (!policy.count_idle_poll(waited)) return;
  const clock::time_point now = clock::now();
  const auto [next, wake_peers] = policy.decide(waited, now);
  if (wake_peers) wake_awaited_peers();
  if (waited.yielding && lane_.stalls.show_idle_thread(waited.idle_since, now, &waited.why)) return;
  if (next == wait_policy::action::sleep) {
    sleep(waited);
  } else if (next == wait_policy::action::yield) {
    if (lane_.transports.oversubscribed()) lane_.transports.local().review_core(now);
    yield();
    policy.note_yield(now, clock::now());
  }
}

/// With a biased lock nobody else needs the lane, and peers see that this process is still in MPI.
void progress_loop::yield() noexcept {
  const bool shared = !lane_.own_lock.biased();
  if (shared) lane_.own_lock.unlock();
  ::sched_yield();
  if (shared) lane_.own_lock.lock();
}

void progress_loop::sleep(backoff& waited) noexcept try {
  sleeping_threads& sleepers = lane_.sleepers;
  if (sleepers.has_leader()) {
    sleepers.follow(lane_.own_lock);
    waited.idle_polls = 0;
    return;
  }
  if (lane_.others) lane_.others->review();
  wake_sources sources;
  const bool nothing_came = prepare_to_sleep(listener::caller, sources);
  if (sleepers.any_condition_holds()) {
    sleepers.wake_all();
  } else if (nothing_came) {
    const clock::time_point began = clock::now();
    if (sleepers.lead(lane_.own_lock, sources, wait_policy::take_sleep_limit(waited))) {
      waited.idle_polls = 0;
    }
    note_sleep(clock::now() - began);
  }
  lane_.transports.local().awake(listener::caller);
} catch (const std::exception& problem) {
  lane_.end_job(problem);
}

bool progress_loop::prepare_to_sleep(listener who, wake_sources& sources) {
  if (const auto alarm = lane_.tasks.alarm()) {
    const auto left = std::chrono::ceil<std::chrono::microseconds>(*alarm - clock::now());
    sources.longest = std::clamp(left, {}, sources.longest);
  }
  bool quiet =
      lane_.transports.local().prepare_to_sleep(who, sources) && !lane_.tasks.any_condition_holds();
  lane_.for_each_lane([&](lane& each) {
    quiet =
        quiet && (&each == &lane_ || each.transports.local().is_quiet()) && each.peers.await_room();
  });
  transport* const network = lane_.transports.network();
  return quiet && (network == nullptr || network->prepare_to_sleep(who, sources));
}

[[gnu::noinline]] void progress_loop::wake_awaited_peers() {
  lane_.for_each_lane([](lane& each) { each.peers.wake_awaited(); });
}

}  // namespace mpixx::detail
