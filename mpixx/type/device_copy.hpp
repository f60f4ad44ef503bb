// The copy primitive where memory is not all the host's. Each call returns with the data in place.
#pragma once

#include <cstddef>
#include <span>

#include "mpixx/gpu/device_context.hpp"
#include "mpixx/type/reduction.hpp"

namespace mpixx::detail {

void pack_from_device(const buffer& from, std::size_t offset, std::span<std::byte> to);
void unpack_to_device(std::span<const std::byte> from, const buffer& to, std::size_t offset);

/// Sets the first `bytes` bytes of `to` to `from op to` with no help from the host, or returns
/// false. Either buffer may be of any kind.
bool update_on_device(const buffer& from, const buffer& to, std::size_t bytes,
                      predefined_reduction operation = predefined_reduction::replace);

/// Packs the first `bytes` bytes of a buffer of kind `device` into another process's device memory.
void pack_to_process(const buffer& from, std::size_t bytes, std::uint64_t process,
                     const exported_address& to);

/// Temporary memory on the device of a buffer of kind `device`. Null if there is none to spare.
lent_memory try_borrow_beside(const buffer& data, std::size_t bytes) noexcept;

}  // namespace mpixx::detail
