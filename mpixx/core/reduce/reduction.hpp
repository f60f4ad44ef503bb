// Checks reductions, and applies them to buffers.
#pragma once

#include <cstddef>
#include <span>
#include "mpixx/type/reduction.hpp"

namespace mpixx::detail {

/// Refuses with errc::op what a collective or MPI_Reduce_local may not do: an operation on a type
/// it is not defined for, and `replace` and `no_op`.
void check(const reduction& operation, const type_state& type);

/// Refuses what a one-sided accumulate may not do. It allows `replace` and `no_op` but no user's
/// operation.
void check_accumulate(const reduction& operation, const type_state& type);

/// Sets `inout = in op inout`. Both have the same type and count, and passed a check.
void reduce(const reduction& operation, const buffer& in, const buffer& inout);

/// Sets `out[i] = left[i] op right[i]` for `count` packed predefined elements of `element_size`
/// bytes each, at any alignment. `out` may equal either input. As in an accumulate, `left` is the
/// new data: `replace` gives `left`, and `no_op` gives `right`.
using kernel = void (*)(const std::byte* left, const std::byte* right, std::byte* out,
                        std::size_t count);

/// Null if the operation is not defined for the type.
kernel kernel_for(predefined_reduction operation, predefined element) noexcept;

/// Null also for a user's operation, and for a type that is not dense.
inline kernel kernel_for(const reduction& operation, const type_state& type) noexcept {
  const auto known = operation.as_predefined();
  return known && type.dense && type.element ? kernel_for(*known, *type.element) : nullptr;
}

/// `unpack` that sets `to = packed op to`. The operation is predefined and passed a check, and the
/// range of the stream is whole predefined elements.
void accumulate(const reduction& operation, std::span<const std::byte> packed, const buffer& to,
                std::size_t offset);

}  // namespace mpixx::detail
