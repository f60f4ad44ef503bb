// The algorithm of a collective access.
#pragma once

#include <coroutine>

#include "mpixx/comm/detail/collectives.hpp"
#include "mpixx/core/collective/steps.hpp"
#include "mpixx/core/io/transfer.hpp"

namespace mpixx::detail {

/// Where the algorithm pauses: its driver completes `awaited`, and then resumes `rest`.
struct pause_point {
  request awaited;
  std::coroutine_handle<> rest;
};

/// Prepares the transfer and moves its data. Small pieces that interleave with other ranks' go
/// through aggregators; other data is moved by its own rank. The lane is not held.
collective::steps move_together(transfer& mine, pause_point& pause);

}  // namespace mpixx::detail
