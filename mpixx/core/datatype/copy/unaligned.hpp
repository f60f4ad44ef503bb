// Reads and writes numbers at any alignment.
#pragma once

#include <cfloat>
#include <cstddef>
#include <cstring>
#include <type_traits>

namespace mpixx::detail {

template <class T>
T load(const std::byte* from) noexcept {
  T value;  // NOLINT(*-init-variables,*-member-init)
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void store(std::byte* to, T value) noexcept {
  if constexpr (std::is_same_v<T, long double> && LDBL_MANT_DIG == 64) {
    // x87's format fills 10 bytes. Zeros after them give equal values equal bytes.
    std::memcpy(to, &value, 10);
    std::memset(to + 10, 0, sizeof value - 10);
  } else {
    std::memcpy(to, &value, sizeof value);
  }
}

}  // namespace mpixx::detail
