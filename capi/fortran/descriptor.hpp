// How gfortran, since version 8, describes an array to a procedure that is not BIND(C).
#pragma once

#include <cstddef>
#include <cstdint>

namespace mpixx::capi::fortran {

struct descriptor {
  struct dimension {
    /// Negative in the last dimension of an assumed-size array.
    [[nodiscard]] std::int64_t extent() const noexcept { return upper - lower + 1; }

    std::int64_t stride;  ///< In elements.
    std::int64_t lower;
    std::int64_t upper;
  };

  /// Also true of a scalar and of an empty array.
  [[nodiscard]] bool contiguous() const noexcept {
    bool gaps = false;
    std::int64_t bytes = element_size;
    for (int i = 0; i < rank; ++i) {
      const std::int64_t extent = dimensions[i].extent();
      if (extent <= 0) return true;
      gaps |= extent > 1 && step(i) != bytes;
      bytes *= extent;
    }
    return !gaps;
  }

  /// The bytes from one element to the next in a dimension.
  [[nodiscard]] std::int64_t step(int i) const noexcept {
    return dimensions[i].stride * element_size;
  }

  void* address;  ///< Of the first element in array element order.
  std::size_t offset;
  std::int64_t element_size;
  int version;
  std::uint8_t rank;
  std::uint8_t type;
  std::int16_t attribute;
  /// Not to be read: gfortran 15 may leave it unset, and where it would differ from `element_size`,
  /// as for components, gfortran passes a copy.
  std::int64_t span;
  dimension dimensions[15];  ///< Only `rank` of them exist.
};

}  // namespace mpixx::capi::fortran
