// One dimension of a Cartesian grid.
#pragma once

namespace mpixx {

/// A dimension of a `cartesian_communicator`.
struct dimension {
  /// The number of ranks. For 0, the communicator chooses one so that the grid has every rank, and
  /// is as square as it can be.
  int extent = 0;
  bool periodic = false;  ///< Whether the two ends are neighbours.
};

}  // namespace mpixx
