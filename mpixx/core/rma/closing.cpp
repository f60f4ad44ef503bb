// Ends the epochs that are left, meets the other ranks, and stops serving them.
#include "mpixx/core/rma/closing.hpp"

#include "mpixx/comm/detail/collectives.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/findings.hpp"
#include "mpixx/core/fault/recovery.hpp"
#include "mpixx/core/rma/completion.hpp"
#include "mpixx/core/rma/conflicts.hpp"
#include "mpixx/core/rma/protocol.hpp"
#include "mpixx/core/rma/rdma/rdma_window.hpp"
#include "mpixx/core/shm/arena.hpp"
#include "mpixx/core/shm/shared_memory.hpp"
#include "mpixx/window/detail/lifetime.hpp"

namespace mpixx::detail {
namespace {

/// Completes the accesses of a fence epoch, and releases the locks, that the program has left.
void end_forgotten_epochs(window_state& window) {
  // Only a revocation tells the partners of such an epoch that it will never be closed.
  if (window.started || window.posted) revoke(*window.comm);
  if (!window.has_faults && (window.locked_targets != 0 || window.fence_used)) {
    tolerate("the window still has an epoch open\n  end it with {} first",
             window.fence_used ? "MPI_Win_fence" : "MPI_Win_unlock(_all)");
  }
  if (window.all_locked) despite_failures([&] { unlock_all(window); });
  for (int rank = 0; window.locked_targets != 0; ++rank) {
    if (window.targets[rank].right <= access_right::started) continue;
    despite_failures([&] { unlock(window, rank); });
  }
}

/// Waits until none of this rank's accesses is on its way. The lane is held.
void finish_own_accesses(window_state& window) {
  complete_all_accesses(window, flush_kind::remote);
  if (window.rdma) window.comm->engine.wait_until([&] { return window.rdma->in_flight == 0; });
}

/// A vote that nobody waits for.
class unattended_vote final : completion_handler, task {
 public:
  explicit unattended_vote(window_state& window, bool may_lack_members = false)
      : window_{window.shared_from_this()},
        agreement_{start_agreement(*window.comm, flag_, may_lack_members).release()} {}

  [[nodiscard]] bool done() const noexcept { return agreement_->done(); }

  void run_when_done() {
    if (!tell_when_done(*agreement_, *this)) run();
  }

 private:
  void completed(operation& finished) noexcept override { finished.engine->tasks.defer(*this); }
  void run() override {
    const std::unique_ptr<unattended_vote> self{this};
    stop_serving(*window_);
  }

  std::shared_ptr<window_state> window_;
  int flag_ = 0;
  std::unique_ptr<operation> agreement_;
};

/// Keeps other ranks from the window's memory, which the program is about to get back.
void withdraw_memory(window_state& window) {
  lane& engine = window.comm->engine;
  const bool is_read_directly = window.own().remote_address != 0;
  if (is_read_directly) {
    engine.transports.local().control_block_of(engine.self().rank).has_withdrawn_window = true;
    std::atomic_thread_fence(std::memory_order_seq_cst);  // Pairs with the fence in `try_read`.
  }
  if (window.survives || is_read_directly) revoke(*window.comm);
  const held_lane held{engine};
  finish_own_accesses(window);
  window.own().size = 0;
  window.regions = {};
  if (window.rdma) shut_out_origins(window);
  engine.wait_until([&] { return window.accesses_being_served == 0; });
}

/// Parts from a window of a step of `with_recovery`. A rank that has left the step may keep the
/// window, and vote only when it has recovered.
void part_within_step(window_state& window) {
  lane& engine = window.comm->engine;
  const std::uint32_t parent = window.comm->revoked_with->context.value();
  auto vote = std::make_unique<unattended_vote>(window);
  {
    const held_lane held{engine};
    engine.wait_until(
        [&] {
          return vote->done() ||
                 (engine.faults != nullptr && engine.faults->obstacle_to_use(parent));
        },
        [](wait_account& account) { account.for_event("the other ranks to free the window"); });
  }
  if (!vote->done()) withdraw_memory(window);
  vote.release()->run_when_done();
}

}  // namespace

void stop_serving(window_state& window) {
  const held_lane held{window.comm->engine};
  window.comm->engine.wait_until([&] { return window.accesses_being_served == 0; });
  if (inspecting.checks) check_exposure(window, exposure_end::free);
  if (window.rdma) withdraw_part(window);
  end_serving(window);
  // A rank that fails never gives up its share of the range, and may not yet be known to have.
  if (window.survives && window.shared_memory) window.shared_memory->discard(window.parts_offset);
}

bool survivors_agree(comm_state& comm, bool mine) {
  int flag = mine ? 1 : 0;
  try {
    start_agreement(comm, flag).wait();
  } catch (const error& problem) {
    // A rank that has freed the communicator has passed the barrier that failed here.
    if (problem.error_class() == errc::comm) return false;
    if (problem.error_class() != errc::proc_failed) throw;
  }
  return flag != 0;
}

void vote_against(window_state& window, bool may_lack_members) {
  (new unattended_vote{window, may_lack_members})->run_when_done();
}

void check_no_epoch(const window_state& window) {
  if (window.has_faults) return;
  const auto refuse = [](std::string_view epoch, std::string_view remedy) {
    fail(errc::rma_sync, "the window still has {}\n  end it with {} first", epoch, remedy);
  };
  if (window.started) refuse("an access epoch open", "MPI_Win_complete");
  if (window.posted) refuse("an exposure epoch open", "MPI_Win_wait");
}

// A rank that revokes a window does not enter its last barrier, so that then fails at all ranks.
parting part_from(window_state& window) {
  comm_state& comm = *window.comm;
  check_no_epoch(window);
  end_forgotten_epochs(window);
  {
    const held_lane held{comm.engine};
    finish_own_accesses(window);
  }
  if (comm.revoked_with) {
    part_within_step(window);
    return parting::abandoned;
  }
  parting how = parting::barrier;
  if (window.survives || !despite_failures([&] { collective::run(comm, collective::barrier{}); })) {
    how = survivors_agree(comm, true) ? parting::agreement : parting::abandoned;
  }
  stop_serving(window);
  return how;
}

void close_window(window_state& window) { part_from(window); }

void abandon_window(window_state& window) {
  withdraw_memory(window);
  vote_against(window, false);
}

}  // namespace mpixx::detail
