// Algorithms for prefix reductions. `in` may be `out`.
#pragma once

#include <algorithm>
#include <cstdint>

#include "mpixx/core/collective/algorithm_comm.hpp"

namespace mpixx::detail::collective {

/// Scans over the ranks from `first` on. Each round doubles the ranks that a result covers.
template <class Comm>
coroutine scan_by_doubling(Comm& comm, buffer in, buffer out, const reduction& operation,
                           int first) {
  for (int distance = 1; distance < comm.size - first; distance *= 2) {
    const bool sent = comm.rank + distance >= comm.size || comm.send(comm.rank + distance, in);
    const bool receives = comm.rank - distance >= first;
    if (receives) {
      receive_and_reduce(comm, comm.rank - distance, {operation, in, out, false},
                         !sent && same_place(in, out));
    }
    co_await end_of_round{comm};
    if (receives) in = out;
  }
  comm.copy(in, out);
}

/// Passes the data along the ranks in pieces, so that each rank sends it once and all work at once.
template <class Comm>
coroutine scan_by_pipeline(Comm& comm, buffer in, buffer out, const reduction& operation,
                           int first) {
  constexpr std::int64_t pieces_per_rank = 2;
  const std::int64_t count = in.count();
  const std::int64_t piece = count / (pieces_per_rank * comm.size) + 1;
  if (comm.rank == first) comm.copy(in, out);
  for (std::int64_t start = 0; start == 0 || start < count; start += piece) {
    const std::int64_t length = std::min(piece, count - start);
    const buffer result = slice(out, start, length);
    if (comm.rank != first) {
      receive_and_reduce(comm, comm.rank - 1, {operation, slice(in, start, length), result, false});
    }
    co_await end_of_round{comm};
    if (comm.rank + 1 < comm.size) comm.send(comm.rank + 1, result);
  }
  co_await end_of_round{comm};
}

template <class Comm>
coroutine scan_from(Comm& comm, const buffer& in, const buffer& out, const reduction& operation,
                    int first) {
  return comm.size - first > 2 && in.size / comm.size >= comm.limits.direct_block
             ? scan_by_pipeline(comm, in, out, operation, first)
             : scan_by_doubling(comm, in, out, operation, first);
}

/// Shifts each input to the next rank, and scans the shifted inputs.
template <class Comm>
coroutine exclusive_scan(Comm& comm, buffer in, buffer out, const reduction& operation) {
  const bool sent = comm.rank + 1 == comm.size || comm.send(comm.rank + 1, in);
  if (comm.rank == 0) {
    co_await end_of_round{comm};
    co_return;
  }
  const buffer shifted = !sent && same_place(in, out) ? comm.scratch.like(in) : out;
  comm.receive(comm.rank - 1, shifted);
  co_await end_of_round{comm};
  co_await scan_from(comm, shifted, out, operation, 1);
}

}  // namespace mpixx::detail::collective
