// The three forms of a handle: as C has it, as Fortran has it, and as a number in the core's
// tables.
//
// In most ABIs all three are the same number. In Open MPI's, a predefined handle is in C the
// address of an object that holds its number, and in Fortran its place among those of its type.
// Any other handle is then in C twice its number plus one, which is no object's address.
#pragma once

#include <mpi.h>
#include <mpixx_abi.hpp>

#include <cstdint>
#include <type_traits>

namespace mpixx::capi {

/// Gives all the bits of a handle's number, so that garbage in a pointer's upper half is noticed.
template <class Handle>
[[gnu::always_inline]] inline std::uint64_t bits_of(Handle handle) noexcept {
  if constexpr (abi::first_object<Handle> != 0) {
    constexpr std::uintptr_t lowest_address = 4096;
    const auto address = reinterpret_cast<std::uintptr_t>(handle);
    if (address % 2 != 0) return address / 2;
    return address >= lowest_address ? *reinterpret_cast<const std::uint32_t*>(handle) : 0;
  } else if constexpr (std::is_pointer_v<Handle>) {
    return reinterpret_cast<std::uintptr_t>(handle);
  } else {
    return static_cast<std::uint32_t>(handle);
  }
}

template <class Handle>
[[gnu::always_inline]] inline Handle handle_from(std::uint32_t bits) noexcept {
  if constexpr (abi::first_object<Handle> != 0) {
    if (bits < abi::object_numbers) return static_cast<Handle>(mpixx_objects[bits]);
    return reinterpret_cast<Handle>((std::uintptr_t{bits} * 2) + 1);
  } else if constexpr (std::is_pointer_v<Handle>) {
    return reinterpret_cast<Handle>(std::uintptr_t{bits});
  } else {
    return static_cast<Handle>(bits);
  }
}

[[gnu::always_inline]] inline int fortran_value_of(std::uint32_t bits) noexcept {
  if constexpr (abi::object_numbers != 0) {
    if (bits < abi::object_numbers) return static_cast<int>(bits % abi::objects_per_type);
  }
  return static_cast<int>(bits);
}

/// Gives the number of a handle that Fortran has passed.
template <class Handle>
[[gnu::always_inline]] inline std::uint32_t bits_of_fortran(int value) noexcept {
  const auto bits = static_cast<std::uint32_t>(value);
  if constexpr (abi::first_object<Handle> != 0) {
    if (bits < abi::objects_per_type) return abi::first_object<Handle> + bits;
    if (bits < abi::object_numbers) return 0;
  }
  return bits;
}

template <class Handle>
[[gnu::always_inline]] inline int to_int(Handle handle) noexcept {
  return fortran_value_of(static_cast<std::uint32_t>(bits_of(handle)));
}

template <class Handle>
[[gnu::always_inline]] inline Handle from_int(int value) noexcept {
  return handle_from<Handle>(bits_of_fortran<Handle>(value));
}

}  // namespace mpixx::capi
