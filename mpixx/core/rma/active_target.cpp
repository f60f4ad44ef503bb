// Epochs in which the target takes part: fence, and post, start, complete and wait.
#include <algorithm>

#include "mpixx/comm/detail/collectives.hpp"
#include "mpixx/core/base/findings.hpp"
#include "mpixx/core/rma/completion.hpp"
#include "mpixx/core/rma/conflicts.hpp"
#include "mpixx/core/rma/protocol.hpp"

namespace mpixx::detail {
namespace {

using namespace assertion;

std::vector<int> ranks_in(const window_state& window, const group& members) {
  std::vector<int> ranks(members.size());
  for (int each = 0; each < members.size(); ++each) {
    ranks[each] = members.translate(each, window.comm->local);
    if (ranks[each] == undefined) {
      fail(errc::group, "member {} of the group is not one of the window's processes", each);
    }
  }
  return ranks;
}

/// Says whether an origin of the exposure epoch has yet to call MPI_Win_complete, and still can.
bool is_awaited(const target_state& origin) noexcept {
  return origin.completions == 0 && !origin.is_cut_off;
}

const std::vector<int>& posted_origins(const window_state& window) {
  if (!window.posted) {
    throw_if_revoked(window);
    fail(errc::rma_sync, "no exposure epoch is open\n  open one with MPI_Win_post");
  }
  return *window.posted;
}

/// Gives the index of the first origin from `first` on that is awaited, or else their number.
std::size_t next_awaited(const window_state& window, std::size_t first = 0) {
  const std::vector<int>& origins = posted_origins(window);
  while (first != origins.size() && !is_awaited(window.targets[origins[first]])) ++first;
  return first;
}

void end_exposure(window_state& window) {
  std::exception_ptr obstacle;
  for (const int rank : posted_origins(window)) {
    if (window.targets[rank].completions != 0) {
      --window.targets[rank].completions;
    } else if (!obstacle) {
      obstacle = obstacle_to(window, rank);
    }
  }
  window.posted.reset();
  if (inspecting.checks) check_exposure(window, exposure_end::wait);
  throw_if_revoked(window);
  throw_if_any(obstacle);
}

}  // namespace

void fence(window_state& window, int assertions) {
  check_assertions(assertions, no_store | no_put | no_precede | no_succeed | no_check);
  if (inspecting.checks) check_accesses(window, any_source, true);
  {
    const held_lane held{window.comm->engine};
    if (window.is_revoked) [[unlikely]] {
      complete_all_accesses(window, flush_kind::remote);
      window.fence_used = window.fence_open = false;
      throw_if_revoked(window);
    }
    if (window.posted) {
      fail(errc::rma_sync,
           "the epoch that MPI_Win_post opened is still open\n  close it with MPI_Win_wait first");
    }
    if ((assertions & no_precede) != 0 && window.fence_used.load(std::memory_order_relaxed)) {
      tolerate("MPI_MODE_NOPRECEDE is asserted, but there are accesses to complete");
    }
    window.fence_used.store(false, std::memory_order_relaxed);
    prepare_access_epoch(window, false);
    complete_all_accesses(window, flush_kind::remote);
    if (const auto obstacle = obstacle_to_all(window)) throw_errors(window, obstacle);
  }
  collective::run(*window.comm, collective::barrier{});
  const held_lane held{window.comm->engine};
  if (inspecting.checks) check_exposure(window, exposure_end::fence);
  window.fence_open.store((assertions & no_succeed) == 0, std::memory_order_relaxed);
  throw_errors(window);
}

void post(window_state& window, const group& origins, int assertions) {
  check_assertions(assertions, no_check | no_store | no_put);
  const std::vector<int> ranks = ranks_in(window, origins);
  const held_lane held{window.comm->engine};
  throw_if_revoked(window);
  if (window.posted) {
    fail(errc::rma_sync, "an exposure epoch is open already\n  close it with MPI_Win_wait first");
  }
  window.posted = ranks;
  if ((assertions & no_check) != 0) return;
  for (const int rank : ranks) notify(window, rank, window_action::post);
}

// MPI_Win_start waits for the posts, as the standard allows, so that accesses need not be queued.
// It leaves a failed target for MPI_Win_complete to report, so that the others get their data.
void start(window_state& window, const group& targets, int assertions) {
  check_assertions(assertions, no_check);
  const std::vector<int> ranks = ranks_in(window, targets);
  const held_lane held{window.comm->engine};
  prepare_access_epoch(window, false);
  window.started = ranks;
  for (const int rank : ranks) {
    target_state& target = window.targets[rank];
    if ((assertions & no_check) == 0) {
      window.comm->engine.wait_until([&] { return target.posts != 0 || target.is_cut_off; },
                                     [&](wait_account& account) {
                                       account.for_process(window.comm->local.member(rank),
                                                           "to call MPI_Win_post");
                                     });
      if (target.posts != 0) --target.posts;
    }
    target.right.store(access_right::started, std::memory_order_relaxed);
  }
  if (!window.is_revoked) return;
  for (const int rank : ranks) window.targets[rank].right = access_right::none;
  window.started.reset();
  throw_if_revoked(window);
}

void complete(window_state& window) {
  if (inspecting.checks) check_accesses(window, any_source, true);
  const held_lane held{window.comm->engine};
  if (!window.started) {
    throw_if_revoked(window);
    fail(errc::rma_sync, "no access epoch from MPI_Win_start is open");
  }
  const std::vector<int> ranks = *std::exchange(window.started, std::nullopt);
  // The message below follows the updates and so replaces a flush, unless one may be rejected.
  if (window.flavor != window_flavor::dynamic) {
    for (const int rank : ranks) window.targets[rank].unflushed = false;
  }
  complete_all_accesses(window, flush_kind::remote);
  std::exception_ptr obstacle;
  for (const int rank : ranks) {
    window.targets[rank].right.store(access_right::none, std::memory_order_relaxed);
    notify(window, rank, window_action::complete);
    if (!obstacle && is_obstructed(window, rank)) obstacle = obstacle_to(window, rank);
  }
  throw_errors(window, obstacle);
}

void wait_exposure(window_state& window) {
  const held_lane held{window.comm->engine};
  const std::vector<int>& origins = posted_origins(window);
  std::size_t next = 0;
  window.comm->engine.wait_until(
      [&] { return (next = next_awaited(window, next)) == origins.size(); },
      [&](wait_account& account) {
        const auto missing = std::ranges::count_if(
            origins, [&](int rank) { return is_awaited(window.targets[rank]); });
        account.for_event(text("{} of the {} ranks of its MPI_Win_post to call MPI_Win_complete",
                               missing, origins.size()));
      });
  end_exposure(window);
}

bool test_exposure(window_state& window) {
  const held_lane held{window.comm->engine};
  const std::size_t origins = posted_origins(window).size();
  const std::size_t next = next_awaited(window);
  if (next != origins) window.comm->engine.progress();
  if (next_awaited(window, next) != origins) return false;
  end_exposure(window);
  return true;
}

}  // namespace mpixx::detail
