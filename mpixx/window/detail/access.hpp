// Put, get and the accumulates, on untyped buffers. These check the epoch, the rank, the sizes and
// the window's bounds before any memory is touched, and take the lane if they need it.
#pragma once

#include <cstdint>

#include "mpixx/comm/request.hpp"
#include "mpixx/type/reduction.hpp"
#include "mpixx/window/kinds.hpp"

namespace mpixx::detail {

/// Where an access goes.
struct place {
  int rank;
  std::int64_t displacement;
  std::int64_t count;
  const type_state& type;
};

// If `tracker` is not null, it becomes a request that completes when the origin's buffers are free.

void put(window_state& window, const buffer& origin, const place& where,
         request* tracker = nullptr);
void get(window_state& window, const buffer& result, const place& where,
         request* tracker = nullptr);
void accumulate(window_state& window, const buffer& origin, const place& where,
                const reduction& operation, request* tracker = nullptr);
/// With `no_op`, `origin` is ignored.
void get_accumulate(window_state& window, const buffer& origin, const buffer& result,
                    const place& where, const reduction& operation, request* tracker = nullptr);
/// Does a `get_accumulate` of one element, which has one type on all three sides.
void fetch_and_op(window_state& window, const buffer& origin, const buffer& result, int rank,
                  std::int64_t displacement, const reduction& operation);
/// Each of the three buffers, and the target, is one element of the same predefined type.
void compare_and_swap(window_state& window, const buffer& origin, const buffer& compare,
                      const buffer& result, const place& where, request* tracker = nullptr);

}  // namespace mpixx::detail
