// Joins and leaves the job.
#include "mpixx/comm/runtime.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "mpixx/base/fail.hpp"
#include "mpixx/base/observed_call.hpp"
#include "mpixx/base/settings.hpp"
#include "mpixx/boot/job.hpp"
#include "mpixx/comm/collectives.hpp"
#include "mpixx/comm/dynamic.hpp"
#include "mpixx/comm/inspect/calls.hpp"
#include "mpixx/comm/send_buffer.hpp"
#include "mpixx/engine/send.hpp"

namespace mpixx::detail {
namespace {

constinit std::mutex users_mutex;

}  // namespace

runtime* runtime::instance = nullptr;

runtime::runtime() : job_{job::join()}, lane_{make_inspected_lane(*job_)}, joined_as_{::getpid()} {
  lane::current = lane_;
  const process_id me = lane_->self();
  world_ = comm_state::make(*lane_, context_id{context_id::world},
                            group{process_id{me.job, 0}, job_->size()});
  world_->name = "MPI_COMM_WORLD";
  self_ = comm_state::make(*lane_, context_id{context_id::self}, group{me, 1});
  self_->name = "MPI_COMM_SELF";
}

runtime& runtime::acquire(thread_level level) {
  const std::scoped_lock held{users_mutex};
  if (instance == nullptr) {
    instance = new runtime;
    // A process that exits with users left does not leave, so the launcher ends the job. A child
    // made by fork never speaks for its parent.
    static_cast<void>(std::atexit([] {
      if (instance->users_ != 0 || instance->joined_as_ != ::getpid()) return;
      instance->leave();
      // Spawned jobs would end with this process. glibc lets a handler call exit, and goes on with
      // the remaining handlers.
      if (const int status = await_spawned_jobs(); status != 0) std::exit(status);
    }));
    instance->parents = meet_parents(*instance->world_);
  }
  if (instance->left_) {
    fail(errc::other,
         "this process left its job in MPI_Finalize\n"
         "  to use MPI after that call, open a session before it");
  }
  if (level == thread_level::multiple) {
    instance->lane_->allow_threads();
    instance->lane_->expect_threads();
  }
  ++instance->users_;
  if (level == thread_level::multiple && !inspecting.any) {
    instance->lane_->open_side_lanes();
    context_id::propose_side_lanes(std::min(setting{"MPIXX_SIDE_LANES"}.number(), most_lanes - 1));
  }
  return *instance;
}

void runtime::release(bool for_good) {
  const std::scoped_lock held{users_mutex};
  if (--users_ != 0 || left_) return;
  if (for_good) return leave();
  // Peers may have sessions left, or open more, so only this process's own buffers are waited for.
  const observed_call seen{"~session"};
  start_flush(attached_buffer).wait();
  wait_for_detached_sends(*lane_);
}

void runtime::leave() noexcept {
  if (left_) return;
  const observed_call seen{"exit"};
  try {
    // A peer may still need this process, for a send whose request was freed.
    collective::run(*comm_state::make(*lane_, context_id{context_id::closing}, world_->local),
                    collective::barrier{});
  } catch (const std::exception& problem) {
    lane_->end_job(problem);
  }
  if (inspecting.checks) check_nothing_is_left(*lane_);
  left_ = true;
  try {
    if (inspecting.profile) send_profile(*job_);
    lane_->close();
    job_->leave();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the launcher has gone first.
  }
}

void runtime::abort(int status) noexcept {
  std::fflush(nullptr);
  if (instance != nullptr && !instance->left_) instance->job_->abort(status);
  std::_Exit(status);
}

}  // namespace mpixx::detail
