// User data as the library sees it: an address, a layout and a kind of memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mpixx/gpu/detail/memory_kind.hpp"
#include "mpixx/type/detail/type_state.hpp"

namespace mpixx::detail {

/// Adds in integers, because the base may be MPI_BOTTOM and the offset an absolute address.
inline std::byte* displaced(const void* base, std::int64_t offset) noexcept {
  return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(base) +
                                      static_cast<std::uintptr_t>(offset));
}

/// Asks the CUDA driver where the data lies, if the program has loaded the driver.
[[gnu::cold]] memory_kind kind_of(const void* base, std::int64_t count,
                                  const type_state& type) noexcept;

/// A view of user data, which keeps neither the memory nor the type alive.
struct buffer {
  buffer() = default;

  /// The caller has checked that `count` is not negative and that the size does not overflow.
  buffer(const void* address, std::int64_t count, const type_state& element) noexcept
      : base{displaced(address, 0)},
        size{static_cast<std::size_t>(count * element.size)},
        type{&element},
        contiguous{element.dense || count == 0 || (count == 1 && element.single_run)},
        kind{driver_may_be_loaded() ? kind_of(address, count, element) : memory_kind::host} {}

  // A buffer is copied member by member. That mostly happens just after it was made, and a wide
  // load of what narrow stores wrote has to wait until they have left the core.
  buffer(const buffer& other) noexcept { *this = other; }
  // NOLINTNEXTLINE(modernize-use-equals-default, *-unhandled-self-assignment, cert-oop54-cpp)
  buffer& operator=(const buffer& other) noexcept {
    base = other.base;
    size = other.size;
    type = other.type;
    contiguous = other.contiguous;
    kind = other.kind;
    return *this;
  }

  /// Plain bytes that are known to be in host memory, which a program's own are not.
  static buffer of_bytes(const void* address, std::size_t bytes) noexcept {
    buffer made;
    made.base = displaced(address, 0);
    made.size = bytes;
    return made;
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
  alignas(4) memory_kind kind = memory_kind::host;
};

/// Throws the error for a count and type that `checked_buffer` does not accept.
[[noreturn]] void refuse_buffer(const void* address, std::int64_t count, const type_state& type);

/// A buffer from a user's arguments. It refuses a negative count, an uncommitted type, a size that
/// overflows, and data at the null address.
inline buffer checked_buffer(const void* address, std::int64_t count, const type_state& type) {
  std::int64_t bytes = 0;
  if (count < 0 || !type.committed || __builtin_mul_overflow(count, type.size, &bytes) ||
      (address == nullptr && bytes != 0 && type.true_lower_bound == 0)) [[unlikely]] {
    refuse_buffer(address, count, type);
  }
  return {address, count, type};
}

/// Offsets from a buffer's base: all its data lies in [lower, upper).
struct footprint {
  std::int64_t lower = 0;
  std::int64_t upper = 0;
};

/// The footprint of `count` elements, which is empty if they hold no data. Refuses overflow.
footprint footprint_of(std::int64_t count, const type_state& type);

}  // namespace mpixx::detail
