// What the library knows of each named type: one row each, from which all else is derived.
#pragma once

#include <array>
#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "mpixx/type/predefined.hpp"

namespace mpixx::detail {

/// The standard's groups of types, which decide the reductions that apply.
enum class type_group : std::uint8_t {
  none,
  byte,
  c_integer,
  other_integer,  ///< Fortran's integers and the multi-language types.
  logical,
  floating,
  complex,
  pair,
};

enum class number_format : std::uint8_t { signed_integer, unsigned_integer, ieee, long_double };

/// IEEE binary128: Fortran's REAL*16, and external32's long double.
#if LDBL_MANT_DIG == 113
using quadruple = long double;
#else
using quadruple = __float128;
#endif

/// A row that is not a pair describes `parts` equal numbers. A pair names its two members.
struct predefined_facts {
  predefined type{};
  std::string_view name;
  type_group group = type_group::none;
  number_format format = number_format::unsigned_integer;
  int width = 0;           ///< The bytes of one number.
  int external_width = 0;  ///< The bytes of one number in external32.
  predefined value{};
  predefined index{};

  [[nodiscard]] constexpr bool is_pair() const noexcept { return group == type_group::pair; }
  [[nodiscard]] constexpr int parts() const noexcept {
    return group == type_group::complex ? 2 : 1;
  }
};

inline constexpr auto predefined_table = [] {
  using enum number_format;
  using group = type_group;
  using type = predefined;
  const auto row = [](type which, std::string_view name, group family, number_format format,
                      int width, int external_width = 0) {
    return predefined_facts{which,  name,  family,
                            format, width, external_width == 0 ? width : external_width};
  };
  const auto pair = [](type which, std::string_view name, type value, type index) {
    return predefined_facts{
        .type = which, .name = name, .group = group::pair, .value = value, .index = index};
  };
  constexpr auto plain_char = std::is_signed_v<char> ? signed_integer : unsigned_integer;
  constexpr int wide = sizeof(long double);
  return std::array<predefined_facts, predefined_count>{
      row(type::byte, "MPI_BYTE", group::byte, unsigned_integer, 1),
      row(type::packed, "MPI_PACKED", group::none, unsigned_integer, 1),
      row(type::aint, "MPI_AINT", group::other_integer, signed_integer, sizeof(void*), 8),
      row(type::count, "MPI_COUNT", group::other_integer, signed_integer, 8),
      row(type::offset, "MPI_OFFSET", group::other_integer, signed_integer, 8),
      row(type::char_, "MPI_CHAR", group::c_integer, plain_char, 1),
      row(type::signed_char, "MPI_SIGNED_CHAR", group::c_integer, signed_integer, 1),
      row(type::unsigned_char, "MPI_UNSIGNED_CHAR", group::c_integer, unsigned_integer, 1),
      row(type::wchar, "MPI_WCHAR", group::none, unsigned_integer, sizeof(wchar_t), 2),
      row(type::short_, "MPI_SHORT", group::c_integer, signed_integer, 2),
      row(type::unsigned_short, "MPI_UNSIGNED_SHORT", group::c_integer, unsigned_integer, 2),
      row(type::int_, "MPI_INT", group::c_integer, signed_integer, 4),
      row(type::unsigned_, "MPI_UNSIGNED", group::c_integer, unsigned_integer, 4),
      row(type::long_, "MPI_LONG", group::c_integer, signed_integer, sizeof(long), 4),
      row(type::unsigned_long, "MPI_UNSIGNED_LONG", group::c_integer, unsigned_integer,
          sizeof(long), 4),
      row(type::long_long, "MPI_LONG_LONG_INT", group::c_integer, signed_integer, 8),
      row(type::unsigned_long_long, "MPI_UNSIGNED_LONG_LONG", group::c_integer, unsigned_integer,
          8),
      row(type::int8_t, "MPI_INT8_T", group::c_integer, signed_integer, 1),
      row(type::uint8_t, "MPI_UINT8_T", group::c_integer, unsigned_integer, 1),
      row(type::int16_t, "MPI_INT16_T", group::c_integer, signed_integer, 2),
      row(type::uint16_t, "MPI_UINT16_T", group::c_integer, unsigned_integer, 2),
      row(type::int32_t, "MPI_INT32_T", group::c_integer, signed_integer, 4),
      row(type::uint32_t, "MPI_UINT32_T", group::c_integer, unsigned_integer, 4),
      row(type::int64_t, "MPI_INT64_T", group::c_integer, signed_integer, 8),
      row(type::uint64_t, "MPI_UINT64_T", group::c_integer, unsigned_integer, 8),
      row(type::float_, "MPI_FLOAT", group::floating, ieee, 4),
      row(type::double_, "MPI_DOUBLE", group::floating, ieee, 8),
      row(type::long_double, "MPI_LONG_DOUBLE", group::floating, long_double, wide, 16),
      row(type::c_bool, "MPI_C_BOOL", group::logical, unsigned_integer, 1),
      row(type::c_float_complex, "MPI_C_COMPLEX", group::complex, ieee, 4),
      row(type::c_double_complex, "MPI_C_DOUBLE_COMPLEX", group::complex, ieee, 8),
      row(type::c_long_double_complex, "MPI_C_LONG_DOUBLE_COMPLEX", group::complex, long_double,
          wide, 16),
      row(type::cxx_bool, "MPI_CXX_BOOL", group::logical, unsigned_integer, 1),
      row(type::cxx_float_complex, "MPI_CXX_FLOAT_COMPLEX", group::complex, ieee, 4),
      row(type::cxx_double_complex, "MPI_CXX_DOUBLE_COMPLEX", group::complex, ieee, 8),
      row(type::cxx_long_double_complex, "MPI_CXX_LONG_DOUBLE_COMPLEX", group::complex, long_double,
          wide, 16),
      row(type::character, "MPI_CHARACTER", group::none, unsigned_integer, 1),
      row(type::logical, "MPI_LOGICAL", group::logical, unsigned_integer, 4),
      row(type::integer, "MPI_INTEGER", group::other_integer, signed_integer, 4),
      row(type::real, "MPI_REAL", group::floating, ieee, 4),
      row(type::double_precision, "MPI_DOUBLE_PRECISION", group::floating, ieee, 8),
      row(type::complex, "MPI_COMPLEX", group::complex, ieee, 4),
      row(type::double_complex, "MPI_DOUBLE_COMPLEX", group::complex, ieee, 8),
      row(type::logical1, "MPI_LOGICAL1", group::logical, unsigned_integer, 1),
      row(type::logical2, "MPI_LOGICAL2", group::logical, unsigned_integer, 2),
      row(type::logical4, "MPI_LOGICAL4", group::logical, unsigned_integer, 4),
      row(type::logical8, "MPI_LOGICAL8", group::logical, unsigned_integer, 8),
      row(type::logical16, "MPI_LOGICAL16", group::logical, unsigned_integer, 16),
      row(type::integer1, "MPI_INTEGER1", group::other_integer, signed_integer, 1),
      row(type::integer2, "MPI_INTEGER2", group::other_integer, signed_integer, 2),
      row(type::integer4, "MPI_INTEGER4", group::other_integer, signed_integer, 4),
      row(type::integer8, "MPI_INTEGER8", group::other_integer, signed_integer, 8),
      row(type::integer16, "MPI_INTEGER16", group::other_integer, signed_integer, 16),
      row(type::real2, "MPI_REAL2", group::floating, ieee, 2),
      row(type::real4, "MPI_REAL4", group::floating, ieee, 4),
      row(type::real8, "MPI_REAL8", group::floating, ieee, 8),
      row(type::real16, "MPI_REAL16", group::floating, ieee, 16),
      row(type::complex4, "MPI_COMPLEX4", group::complex, ieee, 2),
      row(type::complex8, "MPI_COMPLEX8", group::complex, ieee, 4),
      row(type::complex16, "MPI_COMPLEX16", group::complex, ieee, 8),
      row(type::complex32, "MPI_COMPLEX32", group::complex, ieee, 16),
      pair(type::float_int, "MPI_FLOAT_INT", type::float_, type::int_),
      pair(type::double_int, "MPI_DOUBLE_INT", type::double_, type::int_),
      pair(type::long_int, "MPI_LONG_INT", type::long_, type::int_),
      pair(type::two_int, "MPI_2INT", type::int_, type::int_),
      pair(type::short_int, "MPI_SHORT_INT", type::short_, type::int_),
      pair(type::long_double_int, "MPI_LONG_DOUBLE_INT", type::long_double, type::int_),
      pair(type::two_real, "MPI_2REAL", type::real, type::real),
      pair(type::two_double_precision, "MPI_2DOUBLE_PRECISION", type::double_precision,
           type::double_precision),
      pair(type::two_integer, "MPI_2INTEGER", type::integer, type::integer),
      row(type::c_float16, "MPIX_C_FLOAT16", group::floating, ieee, 2),
      row(type::bfloat16, "MPIX_BFLOAT16", group::floating, ieee, 2),
      row(type::lb, "MPI_LB", group::none, unsigned_integer, 0),
      row(type::ub, "MPI_UB", group::none, unsigned_integer, 0),
  };
}();

constexpr const predefined_facts& facts_of(predefined type) noexcept {
  return predefined_table[static_cast<std::size_t>(type)];
}

}  // namespace mpixx::detail
