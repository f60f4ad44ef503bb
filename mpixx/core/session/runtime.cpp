// Joins and leaves the job.
#include "mpixx/core/comm/runtime.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "mpixx/comm/detail/collectives.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/system/limits.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/collective/shared/shared_buffer.hpp"
#include "mpixx/core/comm/send_buffer.hpp"
#include "mpixx/core/debug/calls.hpp"
#include "mpixx/core/debug/observer.hpp"
#include "mpixx/core/dynamic/dynamic.hpp"
#include "mpixx/core/engine/protocol/send.hpp"
#include "mpixx/core/engine/shutdown.hpp"
#include "mpixx/core/fault/recovery.hpp"
#include "mpixx/core/shm/shared_memory.hpp"
#include "mpixx/detail/observed_call.hpp"

namespace mpixx::detail {
namespace {

constinit std::mutex users_mutex;

}  // namespace

runtime* runtime::instance = nullptr;

runtime::runtime(bool together)
    : job_{job::join()}, lane_{make_inspected_lane(*job_, together)}, joined_as_{::getpid()} {
  lane::current = lane_;
  const process_id me = lane_->self();
  world_ = comm_state::make(*lane_, context_id{context_id::world},
                            consecutive_group({me.job, 0}, job_->size()));
  world_->name = "MPI_COMM_WORLD";
  collective::shared_buffer::reserve_for_world(*world_);
  self_ = comm_state::make(*lane_, context_id{context_id::self}, consecutive_group(me, 1));
  self_->name = "MPI_COMM_SELF";
  world_->is_connected = self_->is_connected = true;
  watch_for_faults(*lane_);
  // Connections are made, lingering packets sent, and failures handled only while somebody polls.
  if (lane_->transports.job_needs_network() || job_->survives()) {
    const std::scoped_lock held{*lane_};
    lane_->helper.start();
  }
}

runtime& runtime::acquire(thread_level level, runtime_user kind) {
  const std::scoped_lock held{users_mutex};
  const bool is_first = instance == nullptr;
  if (is_first) {
    make_room_for_descriptors(16);
    make_room_for_mappings(std::size_t{16} << 20);
    instance = new runtime{kind == runtime_user::world};
    static_cast<void>(std::atexit(at_exit));
    watch_main_thread([] { lane::current->helper.wake(); });
  }
  instance->add_user(level, kind, is_first);
  return *instance;
}

void runtime::add_user(thread_level level, runtime_user kind, bool is_first) {
  if (stage_ == stage::exited) fail(errc::other, "this process is exiting, and has left its job");
  if (users_ == 0 && !is_first) resume();
  if (kind != runtime_user::session && !world_closed_) job_->enter_world();
  if (kind == runtime_user::world && !is_first) {
    lane_->serve_during([&] { job_->await_all_ready(); });
    if (!job_->survives()) lane_->transports.local().check_all_have_come();
  }
  // Threads that watch other ranks would outlast the program's last one, unless the helper exits.
  if (is_first && passive_threads != 0) {
    const std::scoped_lock held{*lane_};
    lane_->helper.try_to_start();
  }
  if (is_first) parents = meet_parents(*world_);
  if (level == thread_level::multiple) {
    lane_->allow_threads();
    lane_->stalls.expect_threads();
  }
  ++users_;
  native_users_ += kind == runtime_user::native_session ? 1 : 0;
  most_demanding_user_ = std::max(most_demanding_user_, kind);
  if (level == thread_level::multiple && !inspecting.any) {
    lane_->sides.open(*lane_);
    context_id::propose_side_lanes(std::min(setting{"MPIXX_SIDE_LANES"}.number(), most_lanes - 1));
  }
}

void runtime::resume() {
  job_->rejoin();
  detail::resume(*lane_);
}

void runtime::release(runtime_user kind) try {
  std::unique_lock held{users_mutex};
  // A native session goes on using the world, which is then closed when the process exits.
  const bool closes_world = kind == runtime_user::world && native_users_ == 0;
  if (closes_world) {
    // The other ranks may not come until another thread here has opened a session.
    held.unlock();
    await_all_in_world();
    held.lock();
  }
  --users_;
  native_users_ -= kind == runtime_user::native_session ? 1 : 0;
  if (closes_world) {
    close_world();
    if (!had_session()) {
      leave();
      if (stage_ == stage::exiting) exit();
      return;
    }
    detail::resume(*lane_);
  }
  if (users_ != 0) return;
  // Peers may have sessions left, or open more, so only this process's own buffers are waited for.
  const observed_call seen{"~session"};
  start_flush(attached_buffer).wait();
  wait_for_detached_sends(*lane_);
  drain(*lane_);
  suspend(*lane_, false);
  job_->pause();
  if (stage_ == stage::exiting) exit();
} catch (const std::exception& problem) {
  lane_->end_job(problem);
}

/// A peer may still need this process, for a send whose request was freed.
void runtime::await_all_in_world() {
  const observed_call seen{"exit"};
  finish_agreements();
  if (job_->survives())
    return lane_->serve_during(
        [&] { job_->barrier(); }, thread_role::passive,
        [](wait_account& account) { account.for_event("all ranks to finish"); });
  collective::run(*comm_state::make(*lane_, context_id{context_id::closing}, world_->local),
                  collective::barrier{});
}

/// Every process of the job calls this, after `await_all_in_world`.
void runtime::close_world() {
  const observed_call seen{"exit"};
  world_closed_ = true;
  if (!had_session() || stage_ != stage::running) {
    report();
    part_from_other_jobs(*lane_);
  }
  drain(*lane_);
  // A peer that has sent us a message which nobody receives still waits for it to be confirmed.
  if (lane_->transports.job_needs_network()) lane_->serve_during([&] { job_->barrier(); });
}

/// Gives the last findings of MPIXX_CHECK, and the profile.
void runtime::report() {
  if (std::exchange(reported_, true)) return;
  if (inspecting.checks) check_nothing_is_left(*lane_);
  if (inspecting.profile) send_profile(*job_);
}

void runtime::leave() try {
  suspend(*lane_, true);
  job_->leave();
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the launcher has gone first.
}

// A process that exits with users left does not leave, so the launcher ends the job, unless a later
// exit handler releases them. A child made by fork never speaks for its parent.
void runtime::at_exit() noexcept {
  if (instance->joined_as_ != ::getpid()) return;
  // Once the program's last thread has ended, glibc calls `exit` again whenever the only other one
  // ends, as those of the library do below. So one thread stays.
  if (has_main_thread_ended()) {
    const library_thread stays{"mpixx-exiting", thread_role::passive, [] { ::pause(); }};
  }
  instance->stage_ = stage::exiting;
  if (instance->users_ == 0) instance->exit();
}

void runtime::exit() noexcept try {
  stage_ = stage::exited;
  if (!job_->has_left()) {
    const observed_call seen{"exit"};
    std::optional<exit_verdict> verdict;
    if (!world_closed_ && job_->size() > 1) {
      lane_->serve_during([&] { verdict = job_->await_exit_of_all(); }, thread_role::passive,
                          [](wait_account& account) { account.for_event("all ranks to finish"); });
    }
    // Under another library's launcher, any process of a native program may have called MPI_Init.
    if (verdict ? verdict == exit_verdict::world_must_close
                : most_demanding_user_ == runtime_user::native_session && !world_closed_) {
      resume();
      await_all_in_world();
      close_world();
    } else {
      report();
      part_from_other_jobs(*lane_);
      drain(*lane_);
    }
    leave();
  }
  close_network(*lane_);
  // Spawned jobs would end with this process. glibc lets a handler call exit, and goes on with the
  // remaining handlers.
  if (const int status = await_spawned_jobs(); status != 0) std::exit(status);
} catch (const std::exception& problem) {
  lane_->end_job(problem);
}

void runtime::abort(int status) noexcept {
  std::fflush(nullptr);
  if (instance != nullptr && !instance->job_->has_left()) instance->job_->abort(status);
  std::_Exit(status);
}

}  // namespace mpixx::detail
