// Cuts off failed targets, and words the errors.
#include "mpixx/core/rma/failures.hpp"

#include <mutex>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/rma/protocol.hpp"
#include "mpixx/core/rma/rdma/rdma_window.hpp"

namespace mpixx::detail {
namespace {

std::exception_ptr failure(const window_state& window, errc error_class, const std::string& text) {
  return std::make_exception_ptr(process_failure{error_class, text, window.failed});
}

}  // namespace

void blame_faults_for_closed_epoch(window_state& window) {
  const std::scoped_lock held{window.comm->engine};
  throw_if_any(obstacle_to_all(window));
}

void review_faults(window_state& window) {
  const comm_state& comm = *window.comm;
  fault_judge* const faults = comm.engine.faults;
  if (faults == nullptr) return;
  window.is_revoked = faults->obstacle_to_use(comm.context.value()) != nullptr;
  window.failed.clear();
  for (int rank = 0; rank < comm.size(); ++rank) {
    const bool has_failed = faults->has_failed(comm.local.member(rank));
    if (has_failed) window.failed.push_back(rank);
    if (has_failed && window.rdma) abandon_atomics(window, rank);
    if (!has_failed && !window.is_revoked) continue;
    target_state& target = window.targets[rank];
    target.is_cut_off = true;
    for (; target.answers != 0; --target.answers) peer_of(window, rank).action_done();
    window.has_faults.store(true, std::memory_order_relaxed);
  }
  // A process may have failed after it released the lock, and before it said so.
  if (!window.lock_queue.empty()) serve_lock_queue(window);
}

std::exception_ptr obstacle_to(const window_state& window, int rank) {
  if (!is_obstructed(window, rank)) return nullptr;
  if (window.is_revoked) return obstacle_to_all(window);
  const target_state& target = window.targets[rank];
  return failure(window, errc::proc_failed,
                 target.is_cut_off ? text("rank {} has failed", rank)
                                   : text("rank {} has failed while it held the lock of rank {}",
                                          target.failed_holder.value_or(rank), rank));
}

std::exception_ptr obstacle_to_all(const window_state& window) {
  if (window.is_revoked) return failure(window, errc::revoked, "the window or file was revoked");
  return window.failed.empty() ? nullptr : obstacle_to(window, window.failed.front());
}

}  // namespace mpixx::detail
