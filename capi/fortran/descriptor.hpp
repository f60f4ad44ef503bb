// How gfortran, since version 8, describes an array to a procedure that is not BIND(C).
// LLVM's flang passes the standard's C descriptor, which is translated to this form.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mpixx::capi::fortran {

struct descriptor {
  struct dimension {
    /// The extent is negative in the last dimension of an assumed-size array.
    [[nodiscard]] std::int64_t extent() const noexcept { return upper - lower + 1; }

    std::int64_t stride;  ///< The stride counts elements.
    std::int64_t lower;
    std::int64_t upper;
  };

  /// Whether the elements have no gaps between them, as a scalar and an empty array have none.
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

  /// Whether this may be a temporary copy that gfortran frees when the call returns, as it makes of
  /// `particles%x` and of an expression. It counts those from 0, and a variable from 1 whatever its
  /// bounds. The exceptions are rare: a function's pointer result, or an argument of assumed rank.
  [[nodiscard]] bool may_be_temporary() const noexcept {
    for (int i = 0; i < rank; ++i) {
      if (dimensions[i].lower != 0 || dimensions[i].upper < 0) return false;
    }
    return rank > 0 && contiguous();
  }

  /// The bytes from one element to the next in a dimension.
  [[nodiscard]] std::int64_t step(int i) const noexcept {
    return dimensions[i].stride * (span > element_size ? unit_of_strides() : element_size);
  }
  /// Decides whether a `span` beyond the element size is true or stale.
  [[nodiscard, gnu::cold]] std::int64_t unit_of_strides() const noexcept;

  /// Gives this descriptor, or its translation in `room` if flang has passed it. Flang has a type's
  /// code, which is never 0, where gfortran has the upper bits of the element size.
  descriptor* or_translation(descriptor& room) noexcept {
    return element_size >> 40 == 0 ? this : translate(room);
  }
  descriptor* translate(descriptor& room) const noexcept;

  void* address;  ///< The address of the first element in array element order.
  std::size_t offset;
  std::int64_t element_size;
  int version;
  std::uint8_t rank;
  std::uint8_t type;
  std::int16_t attribute;
  /// The unit of the strides, which exceeds `element_size` for a pointer to components. Since
  /// version 13, gfortran passes stale memory here for an allocatable array that an intrinsic such
  /// as `reshape` filled, and for its sections. That also rules out BIND(C) interfaces, whose
  /// strides gfortran multiplies by this.
  std::int64_t span;
  dimension dimensions[15];  ///< Only `rank` of them exist.
};

}  // namespace mpixx::capi::fortran
