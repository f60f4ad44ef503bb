// Algorithms for prefix reductions. `in` may be `out`.
#pragma once

#include <algorithm>
#include <cstdint>

#include "mpixx/core/collective/port.hpp"

namespace mpixx::detail::collective {

/// Among the ranks from `first` on. Each round doubles the number of ranks that a result covers.
template <class Port>
steps scan_by_doubling(Port& port, buffer in, buffer out, const reduction& operation, int first) {
  for (int distance = 1; distance < port.size - first; distance *= 2) {
    const bool sent = port.rank + distance >= port.size || port.send(port.rank + distance, in);
    const bool receives = port.rank - distance >= first;
    if (receives) {
      receive_folded(port, port.rank - distance, {operation, in, out, false},
                     !sent && same_place(in, out));
    }
    co_await end_of_step{port};
    if (receives) in = out;
  }
  port.copy(in, out);
}

/// Passes the data down the ranks in pieces, so that each sends it once and all work at once.
template <class Port>
steps scan_by_pipeline(Port& port, buffer in, buffer out, const reduction& operation, int first) {
  constexpr std::int64_t pieces_per_rank = 2;
  const std::int64_t count = in.count();
  const std::int64_t piece = count / (pieces_per_rank * port.size) + 1;
  if (port.rank == first) port.copy(in, out);
  for (std::int64_t start = 0; start == 0 || start < count; start += piece) {
    const std::int64_t length = std::min(piece, count - start);
    const buffer result = slice(out, start, length);
    if (port.rank != first) {
      receive_folded(port, port.rank - 1, {operation, slice(in, start, length), result, false});
    }
    co_await end_of_step{port};
    if (port.rank + 1 < port.size) port.send(port.rank + 1, result);
  }
  co_await end_of_step{port};
}

template <class Port>
steps scan_from(Port& port, const buffer& in, const buffer& out, const reduction& operation,
                int first) {
  return port.size - first > 2 && in.size / port.size >= port.limits.direct_block
             ? scan_by_pipeline(port, in, out, operation, first)
             : scan_by_doubling(port, in, out, operation, first);
}

/// Each input moves up one rank, and is scanned there.
template <class Port>
steps exclusive_scan(Port& port, buffer in, buffer out, const reduction& operation) {
  const bool sent = port.rank + 1 == port.size || port.send(port.rank + 1, in);
  if (port.rank == 0) {
    co_await end_of_step{port};
    co_return;
  }
  const buffer shifted = !sent && same_place(in, out) ? port.scratch.like(in) : out;
  port.receive(port.rank - 1, shifted);
  co_await end_of_step{port};
  co_await scan_from(port, shifted, out, operation, 1);
}

}  // namespace mpixx::detail::collective
