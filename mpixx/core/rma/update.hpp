// Applies accumulates to local memory, both for an origin that has the target mapped and for a
// target that serves a message.
#pragma once

#include <array>
#include <cstring>
#include <mutex>
#include <span>

#include "mpixx/core/reduce/reduction.hpp"
#include "mpixx/core/rma/target_locks.hpp"
#include "mpixx/type/detail/copy.hpp"
#include "mpixx/type/reduction.hpp"

namespace mpixx::detail {

/// Combines whole packed elements into the stream of `target` at `offset`, atomically. If `before`
/// is not null, it first gets the `bytes` that were there. With `no_op`, `packed` is not read.
inline void update(target_locks& locks, predefined_reduction operation, const std::byte* packed,
                   std::size_t bytes, const buffer& target, std::size_t offset, std::byte* before) {
  const std::scoped_lock held{locks.accumulates};
  if (before != nullptr) pack(target, offset, {before, bytes});
  if (operation == predefined_reduction::no_op) return;
  accumulate(operation, {packed, bytes}, target, offset);
}

/// Compares and swaps one element. `operands` holds the new value and then the value to compare
/// with. The function is not inlined, because GCC 12 then gives false warnings of overflow.
[[gnu::noinline]] inline void swap_if_equal(target_locks& locks,
                                            std::span<const std::byte> operands,
                                            const buffer& target, std::byte* before) {
  const std::scoped_lock held{locks.accumulates};
  pack(target, 0, {before, target.size});
  if (std::memcmp(before, operands.data() + target.size, target.size) == 0) {
    unpack(operands.first(target.size), target, 0);
  }
}

}  // namespace mpixx::detail
