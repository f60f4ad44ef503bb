// A type signature in three bytes, which travel with a message when MPIXX_CHECK is set.
#pragma once

#include <cstdint>
#include <string>

#include "mpixx/type/detail/type_state.hpp"

namespace mpixx::detail {

/// Equal signatures always agree. So do types that differ only in name, as MPI_INT and MPI_INTEGER.
struct type_label {
  /// Of the first `bytes` bytes of consecutive elements. Only the first 1024 of them are looked at.
  static type_label of(const type_state& type, std::size_t bytes);

  [[nodiscard]] bool agrees_with(const type_label& other) const noexcept {
    return first == 0 || other.first == 0 || hash == other.hash;
  }
  /// As in "MPI_INT", or "mixed types that begin with MPI_INT".
  [[nodiscard]] std::string name() const;

  /// One more than the first `predefined`; or 0 for no data, MPI_BYTE and MPI_PACKED, which fit
  /// all.
  std::uint16_t first = 0;
  std::uint16_t hash = 0;  ///< Odd if the types are mixed.
};

}  // namespace mpixx::detail
