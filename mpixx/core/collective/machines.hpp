// Which ranks of a communicator share a machine.
#pragma once

#include <memory>
#include <span>
#include <vector>

namespace mpixx::detail {
struct comm_state;

namespace collective {

/// Machines are numbered in the order of their lowest ranks.
struct machine_layout {
  /// `names` has a number for each rank, equal for ranks of one machine.
  explicit machine_layout(std::span<const int> names);

  /// Null unless there are several machines, and one has several ranks. Every rank finds the same,
  /// with no message. The lane is held.
  static std::shared_ptr<const machine_layout> of(comm_state& comm);

  std::vector<int> machine_of;
  std::vector<std::vector<int>> members;  ///< Of each machine, ascending.
  bool in_rank_order = true;              ///< Each machine has a range of ranks.
  bool crowded = false;                   ///< This process's machine is.
};

}  // namespace collective
}  // namespace mpixx::detail
