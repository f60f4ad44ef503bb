// Arithmetic on sizes and displacements that throws on overflow.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "mpixx/core/base/fail.hpp"

namespace mpixx::detail {

[[noreturn]] inline void fail_overflow(std::int64_t left, char operation, std::int64_t right) {
  fail(errc::value_too_large,
       "the datatype's size or extent overflows: {} {} {} does not fit in 64 bits\n"
       "  check the counts, strides and displacements",
       left, operation, right);
}

constexpr std::int64_t checked_sum(std::int64_t left, std::int64_t right) {
  std::int64_t result = 0;
  if (__builtin_add_overflow(left, right, &result)) fail_overflow(left, '+', right);
  return result;
}

constexpr std::int64_t checked_difference(std::int64_t left, std::int64_t right) {
  std::int64_t result = 0;
  if (__builtin_sub_overflow(left, right, &result)) fail_overflow(left, '-', right);
  return result;
}

constexpr std::int64_t checked_product(std::int64_t left, std::int64_t right) {
  std::int64_t result = 0;
  if (__builtin_mul_overflow(left, right, &result)) fail_overflow(left, '*', right);
  return result;
}

/// The bytes of `count` elements of `each` bytes, where the program passed the count.
inline std::int64_t checked_size(std::int64_t count, std::int64_t each) {
  if (count < 0) fail(errc::count, "count {} is negative", count);
  std::int64_t bytes = 0;
  if (__builtin_mul_overflow(count, each, &bytes)) {
    fail(errc::count, "{} elements of {} bytes each overflow a 64-bit size", count, each);
  }
  return bytes;
}

constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return checked_sum(value, (multiple - value % multiple) % multiple);
}

/// The least lower and greatest upper bound of what was included. A type with a negative extent
/// has `upper` below `lower`.
struct bounds {
  std::int64_t lower = std::numeric_limits<std::int64_t>::max();
  std::int64_t upper = std::numeric_limits<std::int64_t>::min();

  static constexpr bounds of(std::int64_t lower, std::int64_t extent) {
    return {lower, checked_sum(lower, extent)};
  }

  [[nodiscard]] constexpr std::int64_t extent() const { return checked_difference(upper, lower); }

  [[nodiscard]] constexpr bounds shifted(std::int64_t displacement) const {
    return {checked_sum(lower, displacement), checked_sum(upper, displacement)};
  }

  /// The bounds of `count` copies, at least one, that lie `stride` apart.
  [[nodiscard]] constexpr bounds repeated(std::int64_t count, std::int64_t stride) const {
    bounds all = shifted(checked_product(count - 1, stride));
    all.include(*this);
    return all;
  }

  constexpr void include(const bounds& other) noexcept {
    lower = std::min(lower, other.lower);
    upper = std::max(upper, other.upper);
  }
};

}  // namespace mpixx::detail
