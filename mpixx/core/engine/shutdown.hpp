// The steps by which a process stops using its main lane. The lane is not held for any of them.
#pragma once

namespace mpixx::detail {

class lane;

/// Returns when all that this process has sent would arrive even if it exited now.
void drain(lane& main);
/// Returns when no process of another job needs this one.
void part_from_other_jobs(lane& main);
/// Shows other jobs that this process may exit. If `for_good`, the library's threads end too.
void suspend(lane& main, bool for_good);
/// Undoes `drain` and `suspend`, for a later session.
void resume(lane& main);
/// Closes the network of a suspended process that exits.
void close_network(lane& main);

}  // namespace mpixx::detail
