// The outcome of a completed operation, and the special ranks and tags.
#pragma once

#include <climits>
#include <cstddef>

namespace mpixx {

// The values are those of the standard ABI.

/// Lets a receive match a message from any rank.
inline constexpr int any_source = -1;
/// Lets a receive match a message with any tag.
inline constexpr int any_tag = -2;
/// A rank to or from which a call completes at once, and moves no data.
inline constexpr int proc_null = -3;
/// What the root of an intercommunicator's collective passes as the root.
inline constexpr int this_root = -4;
/// A rank, count or color that does not exist.
inline constexpr int undefined = -32766;

/// The greatest valid tag, which is MPI_TAG_UB.
inline constexpr int largest_tag = INT_MAX;

/// What a receive, a probe or a file access reports. `count_in` turns `bytes` into elements.
struct status {
  int source = any_source;
  int tag = any_tag;
  std::size_t bytes = 0;
  bool cancelled = false;
};

}  // namespace mpixx
