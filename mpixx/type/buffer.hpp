// User data as the library sees it: an address, a layout and a kind of memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mpixx/gpu/memory_kind.hpp"
#include "mpixx/type/type_state.hpp"

namespace mpixx::detail {

/// Adds in integers, because the base may be MPI_BOTTOM and the offset an absolute address.
inline std::byte* displaced(const void* base, std::int64_t offset) noexcept {
  return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(base) +
                                      static_cast<std::uintptr_t>(offset));
}

/// A view: it keeps neither the memory nor the type alive.
struct buffer {
  buffer() = default;

  /// The caller has checked that `count` is not negative and that the size does not overflow.
  buffer(const void* address, std::int64_t count, const type_state& element) noexcept
      : base{displaced(address, 0)},
        size{static_cast<std::size_t>(count * element.size)},
        type{&element},
        contiguous{element.dense || count == 0 || (count == 1 && element.single_run)},
        kind{kind_of(address)} {}

  /// Plain bytes in host memory.
  static buffer of_bytes(const void* address, std::size_t bytes) noexcept {
    return {address, static_cast<std::int64_t>(bytes), byte_type()};
  }

  /// Whether the data is one run of host memory, which starts at `first()`.
  [[nodiscard]] bool is_host_run() const noexcept {
    return contiguous && kind == memory_kind::host;
  }
  [[nodiscard]] std::byte* first() const noexcept {
    return displaced(base, type->true_lower_bound);
  }
  [[nodiscard]] std::int64_t count() const noexcept {
    return size == 0 ? 0 : static_cast<std::int64_t>(size) / type->size;
  }

  std::byte* base = nullptr;
  std::size_t size = 0;  ///< Bytes of data, gaps not counted.
  const type_state* type = &byte_type();
  bool contiguous = true;
  memory_kind kind = memory_kind::host;
};

}  // namespace mpixx::detail
