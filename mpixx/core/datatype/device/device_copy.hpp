// The copy primitive where memory is not all the host's. Each call returns with the data in place.
#pragma once

#include <cstddef>
#include <span>

#include "mpixx/core/device/device_context.hpp"
#include "mpixx/type/reduction.hpp"

namespace mpixx::detail {

void pack_from_device(const buffer& from, std::size_t offset, std::span<std::byte> to);
void unpack_to_device(std::span<const std::byte> from, const buffer& to, std::size_t offset);

/// Sets the first `bytes` bytes of `to` to `from op to` with no help from the host, or returns
/// false. Either buffer may be of any kind.
bool update_on_device(const buffer& from, const buffer& to, std::size_t bytes,
                      predefined_reduction operation = predefined_reduction::replace);

/// Packs a range of the stream of a buffer of kind `device` into another process's device memory.
void pack_to_process(const buffer& from, std::size_t offset, std::size_t bytes,
                     std::uint64_t process, const exported_address& to);
/// Unpacks device memory of a context into a buffer of kind `device` that this context can reach.
void unpack_in(device_context& context, std::span<const std::byte> from, const buffer& to,
               std::size_t offset);

/// Readies the device memory at an address for work that may start with a lock held: waits for the
/// program's cudaMemset and cudaMemcpy, and compiles the kernels if they are wanted. A failure
/// recurs in that work, which reports it.
[[gnu::cold]] void prepare_device(const void* address, bool with_kernels) noexcept;

/// Prepares a buffer of any kind for a reduction or another rank's access. No lock may be held.
inline void prepare_kernels_for(const buffer& data) noexcept {
  if (data.kind == memory_kind::device) [[unlikely]] {
    prepare_device(data.first(), true);
  }
}

/// Borrows memory on the device of a buffer of kind `device`. Returns null if there is none.
lent_memory try_borrow_beside(const buffer& data, std::size_t bytes) noexcept;

}  // namespace mpixx::detail
