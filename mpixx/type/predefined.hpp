// The standard's named datatypes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace mpixx {

/// The predefined datatypes. An enumerator is the MPI name in lower case without `MPI_`. A C++
/// keyword gains a trailing underscore (MPI_INT is `int_`), and a leading 2 is spelt `two_`
/// (MPI_2INT is `two_int`).
enum class predefined : std::uint8_t {
  byte,
  packed,
  aint,
  count,
  offset,

  char_,
  signed_char,
  unsigned_char,
  wchar,
  short_,
  unsigned_short,
  int_,
  unsigned_,
  long_,
  unsigned_long,
  long_long,
  unsigned_long_long,
  int8_t,
  uint8_t,
  int16_t,
  uint16_t,
  int32_t,
  uint32_t,
  int64_t,
  uint64_t,
  float_,
  double_,
  long_double,
  c_bool,
  c_float_complex,
  c_double_complex,
  c_long_double_complex,

  cxx_bool,
  cxx_float_complex,
  cxx_double_complex,
  cxx_long_double_complex,

  character,
  logical,
  integer,
  real,
  double_precision,
  complex,
  double_complex,
  logical1,
  logical2,
  logical4,
  logical8,
  logical16,
  integer1,
  integer2,
  integer4,
  integer8,
  integer16,
  real2,
  real4,
  real8,
  real16,
  complex4,
  complex8,
  complex16,
  complex32,

  float_int,
  double_int,
  long_int,
  two_int,
  short_int,
  long_double_int,
  two_real,
  two_double_precision,
  two_integer,

  // MPICH's 16-bit floats, and the markers of bounds that MPI-3 removed.
  c_float16,
  bfloat16,
  lb,
  ub,

  // The standard's synonyms.
  long_long_int = long_long,
  c_complex = c_float_complex,
};

/// The enumerators' values are 0 to `predefined_count - 1`.
inline constexpr std::size_t predefined_count = static_cast<std::size_t>(predefined::ub) + 1;

/// The standard's name, such as "MPI_INT".
std::string_view name_of(predefined type) noexcept;

}  // namespace mpixx
