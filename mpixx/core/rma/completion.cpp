// Waits for accesses that went as messages.
#include "mpixx/core/rma/completion.hpp"

#include <algorithm>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/rma/remote_access.hpp"

namespace mpixx::detail {
namespace {

bool is_complete(const target_state& target, flush_kind wanted) noexcept {
  return target.unfinished == 0 &&
         (wanted == flush_kind::local || target.unacknowledged == 0 || target.is_cut_off);
}

}  // namespace

void check_assertions(int assertions, int allowed) {
  if ((assertions & ~allowed) != 0) {
    fail(errc::assertion, "invalid assertion {:#x}: this call takes only the MPI_MODE_ bits {:#x}",
         assertions, allowed);
  }
}

void prepare_access_epoch(window_state& window, bool is_lock) {
  const auto refuse = [](std::string_view opener, std::string_view closer) {
    fail(errc::rma_sync, "the epoch that {} opened is still open\n  close it with {} first", opener,
         closer);
  };
  throw_if_revoked(window);
  if (window.started) refuse("MPI_Win_start", "MPI_Win_complete");
  if (window.all_locked) refuse("MPI_Win_lock_all", "MPI_Win_unlock_all");
  if (!is_lock && window.locked_targets != 0) refuse("MPI_Win_lock", "MPI_Win_unlock");
  if (window.fence_used.load(std::memory_order_relaxed)) refuse("MPI_Win_fence", "MPI_Win_fence");
  window.fence_open.store(false, std::memory_order_relaxed);
}

void complete_accesses(window_state& window, int rank, flush_kind wanted) {
  const target_state& target = window.targets[rank];
  if (wanted == flush_kind::remote) request_acknowledgement(window, rank);
  window.comm->engine.transports.send_batched();
  window.comm->engine.wait_until([&] { return is_complete(target, wanted); });
}

void complete_all_accesses(window_state& window, flush_kind wanted) {
  std::vector<int>& busy = window.busy_targets;
  if (busy.empty()) return;
  if (wanted == flush_kind::remote) {
    for (const int rank : busy) request_acknowledgement(window, rank);
  }
  window.comm->engine.transports.send_batched();
  window.comm->engine.wait_until([&] {
    return std::ranges::all_of(busy,
                               [&](int rank) { return is_complete(window.targets[rank], wanted); });
  });
  std::erase_if(busy, [&](int rank) {
    target_state& target = window.targets[rank];
    target.listed = target.unflushed || !is_complete(target, flush_kind::remote);
    return !target.listed;
  });
}

void throw_errors(window_state& window, const std::exception_ptr& obstacle) {
  if (!obstacle && window.remote_error.empty()) return;
  const std::string reported = std::exchange(window.remote_error, {});
  throw_if_any(obstacle);
  throw error{errc::rma_range, reported};
}

}  // namespace mpixx::detail
