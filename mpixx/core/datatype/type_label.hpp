// A hash of a type signature in three bytes, which travels with a message when MPIXX_CHECK is set.
#pragma once

#include <cstdint>
#include <string>

#include "mpixx/type/detail/type_state.hpp"

namespace mpixx::detail {

/// Equal signatures always agree. So do types that differ only in name, as MPI_INT and MPI_INTEGER.
struct type_label {
  /// Hashes the first `bytes` bytes of consecutive elements, but no more than 1,024 bytes.
  static type_label of(const type_state& type, std::size_t bytes);

  [[nodiscard]] bool agrees_with(const type_label& other) const noexcept {
    return first == 0 || other.first == 0 || hash == other.hash;
  }
  /// Returns text like "MPI_INT" or "mixed types that begin with MPI_INT".
  [[nodiscard]] std::string name() const;

  /// The first `predefined` plus 1, or 0, which matches all, for no data, MPI_BYTE and MPI_PACKED.
  std::uint16_t first = 0;
  std::uint16_t hash = 0;  ///< The hash is odd if the types are mixed.
};

}  // namespace mpixx::detail
