// What each collective is given.
//
// A buffer comes from `checked_buffer`. One that is not significant on this rank (see `role_of`)
// keeps its default. `in_place` stands for MPI_IN_PLACE, and the member that the standard then
// ignores keeps its default too. On an intercommunicator a root is `this_root`, `proc_null` or a
// remote rank, and blocks are counted by the remote group. With `spare_room`, which C and Fortran
// set, a rank may get less data than its block has room for.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "mpixx/comm/detail/blocks.hpp"
#include "mpixx/type/detail/buffer.hpp"
#include "mpixx/type/reduction.hpp"

namespace mpixx::detail::collective {

struct barrier {};

struct broadcast {
  buffer data{};
  int root = 0;
};

/// MPI_Gather and MPI_Gatherv. Only the root has blocks, so `varying` tells every rank which it is.
struct gather {
  buffer send{};
  blocks receive{};
  int root = 0;
  bool in_place = false;
  bool varying = false;
  bool spare_room = false;
};

/// MPI_Scatter and MPI_Scatterv. `in_place` replaces the root's `receive`.
struct scatter {
  blocks send{};
  buffer receive{};
  int root = 0;
  bool in_place = false;
  bool varying = false;
  bool spare_room = false;
};

/// MPI_Allgather and MPI_Allgatherv.
struct allgather {
  buffer send{};
  blocks receive{};
  bool in_place = false;
  bool spare_room = false;
};

/// MPI_Alltoall, MPI_Alltoallv and MPI_Alltoallw.
struct alltoall {
  blocks send{};
  blocks receive{};
  bool in_place = false;
  bool spare_room = false;
};

struct reduce {
  buffer send{};
  buffer receive{};
  reduction operation{};
  int root = 0;
  bool in_place = false;
};

struct allreduce {
  buffer send{};
  buffer receive{};
  reduction operation{};
  bool in_place = false;
};

/// MPI_Reduce_scatter and MPI_Reduce_scatter_block. `send` is the whole input, whose count is the
/// sum of the local group's counts. `receive` has this rank's count. In place, `send` is the whole
/// input all the same, at the address of `receive`.
struct reduce_scatter {
  buffer send{};
  buffer receive{};
  unchecked::vector<std::int64_t>
      counts{};  ///< Each local rank's count. It is empty if all are equal.
  reduction operation{};
  bool in_place = false;
};

/// MPI_Scan and MPI_Exscan. In the latter, rank 0 needs `receive` only in place.
struct scan {
  buffer send{};
  buffer receive{};
  reduction operation{};
  bool in_place = false;
  bool exclusive = false;
};

/// MPI_Neighbor_allgather and its `v` form, with a block for each source.
struct neighbor_allgather {
  buffer send{};
  blocks receive{};
  bool spare_room = false;
};

/// MPI_Neighbor_alltoall and its `v` and `w` forms, with a block for each destination and source.
struct neighbor_alltoall {
  blocks send{};
  blocks receive{};
  bool spare_room = false;
};

/// An allgather of equal blocks that reaches both groups, for making communicators.
struct allgather_both_groups {
  buffer send{};
  blocks local{};
  blocks remote{};  ///< Only an intercommunicator has these.
};

using description = std::variant<barrier, broadcast, gather, scatter, allgather, alltoall, reduce,
                                 allreduce, reduce_scatter, scan, neighbor_allgather,
                                 neighbor_alltoall, allgather_both_groups>;

}  // namespace mpixx::detail::collective
