// What failed processes and revocation mean for a window.
//
// An access that cannot be carried out is dropped. Its cause lasts at least until the epoch ends,
// so the call that would have completed the access reports it.
#pragma once

#include <exception>
#include <memory>

#include "mpixx/core/base/raised_on.hpp"
#include "mpixx/core/engine/operation.hpp"
#include "mpixx/core/rma/window_state.hpp"

namespace mpixx::detail {

/// Runs `work`, and returns false if it threw a `process_failure`.
template <class Work>
bool despite_failures(Work work) {
  try {
    work();
    return true;
  } catch (const process_failure&) {
    return false;
  }
}

/// A request on a window or a file that may end with a `process_failure`.
template <class Owner>
class failing_operation : public operation {
 public:
  using operation::operation;

  void note_failure(Owner& owner, std::exception_ptr failure) noexcept {
    owner_ = owner.shared_from_this();
    failure_ = std::move(failure);
  }

  void check() override {
    try {
      if (failure_) std::rethrow_exception(failure_);
    } catch (const error& problem) {
      raise_on(owner_, problem);
    }
  }

 private:
  std::shared_ptr<Owner> owner_;
  std::exception_ptr failure_;
};

/// A nonblocking call reports a failure only when its request is completed.
template <class Owner>
request failed_request(lane& engine, Owner& owner, const std::exception_ptr& failure) {
  auto made = std::make_unique<failing_operation<Owner>>(&engine);
  made->note_failure(owner, failure);
  made->complete();
  return request{std::move(made)};
}

/// Precedes the complaint that an epoch is not open, since the call that was to open it may have
/// failed. It takes the lane itself.
void blame_faults_for_closed_epoch(window_state& window);

// The caller holds the lane for the remaining functions.

/// Brings the window up to date with the failures and revocations that the lane knows of.
void review_faults(window_state& window);

/// Says whether a target is cut off, or has refused its lock. A refusal counts once this process
/// too knows that the holder has failed.
inline bool is_obstructed(const window_state& window, int rank) noexcept {
  const target_state& target = window.targets[rank];
  return target.is_cut_off ||
         (target.failed_holder && window.targets[*target.failed_holder].is_cut_off);
}

/// Gives the error of a call that involves one rank, or null unless that `is_obstructed`.
std::exception_ptr obstacle_to(const window_state& window, int rank);
/// Gives the error of a call that involves every rank, or null.
std::exception_ptr obstacle_to_all(const window_state& window);

inline void throw_if_any(const std::exception_ptr& obstacle) {
  if (obstacle) [[unlikely]] {
    std::rethrow_exception(obstacle);
  }
}

inline void throw_if_revoked(const window_state& window) {
  if (window.is_revoked) [[unlikely]] {
    throw_if_any(obstacle_to_all(window));
  }
}

/// Says whether an access must be dropped, and then fails its request, if it has one.
inline bool drops_access(window_state& window, int rank, request* tracker) {
  if (!is_obstructed(window, rank)) [[likely]] {
    return false;
  }
  if (tracker != nullptr) {
    *tracker = failed_request(window.comm->engine, window, obstacle_to(window, rank));
  }
  return true;
}

}  // namespace mpixx::detail
