// The outcome of a completed operation, and the special ranks and tags.
#pragma once

#include <cstddef>

namespace mpixx {

// The values are those of the standard ABI.
inline constexpr int any_source = -1;
inline constexpr int any_tag = -2;
inline constexpr int proc_null = -3;
inline constexpr int this_root = -4;  ///< MPI_ROOT.
inline constexpr int undefined = -32766;

struct status {
  int source = any_source;
  int tag = any_tag;
  std::size_t bytes = 0;
  bool cancelled = false;
};

}  // namespace mpixx
