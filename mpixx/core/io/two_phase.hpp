// Two-phase I/O, the algorithm of a collective access.
#pragma once

#include <coroutine>

#include "mpixx/comm/detail/collectives.hpp"
#include "mpixx/core/collective/coroutine.hpp"
#include "mpixx/core/io/transfer.hpp"

namespace mpixx::detail {

/// Where the algorithm pauses: its driver completes `awaited`, and then resumes `rest`.
struct pause_point {
  request awaited;
  std::coroutine_handle<> rest;
};

/// Prepares the transfer and moves its data. Small pieces that interleave with other ranks' go
/// through aggregators, and other data is moved by its own rank. The caller does not hold the lane.
collective::coroutine move_collectively(transfer& mine, pause_point& pause);

}  // namespace mpixx::detail
