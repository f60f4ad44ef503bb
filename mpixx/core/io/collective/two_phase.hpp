// Two-phase I/O, the algorithm of a collective access.
#pragma once

#include "mpixx/core/io/collective/access_driver.hpp"
#include "mpixx/core/io/transfer.hpp"

namespace mpixx::detail {

/// Prepares the transfer and moves its data. Small pieces that interleave with other ranks' go
/// through aggregators, and other data is moved by its own rank.
collective::coroutine move_collectively(transfer& mine, access_driver& driver);

}  // namespace mpixx::detail
