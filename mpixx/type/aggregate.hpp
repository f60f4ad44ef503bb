// Lists the members of an aggregate, which C++20 can do only with one case for each number of them.
#pragma once

#include <tuple>

namespace mpixx::detail {

// MPIXX_EIGHTS_m(f) MPIXX_UNITS_n(f, m) is a list of 8 m + n items, each made by `f` from a name.
// clang-format off
#define MPIXX_UNITS_1(f, m) f(a##m)
#define MPIXX_UNITS_2(f, m) MPIXX_UNITS_1(f, m), f(b##m)
#define MPIXX_UNITS_3(f, m) MPIXX_UNITS_2(f, m), f(c##m)
#define MPIXX_UNITS_4(f, m) MPIXX_UNITS_3(f, m), f(d##m)
#define MPIXX_UNITS_5(f, m) MPIXX_UNITS_4(f, m), f(e##m)
#define MPIXX_UNITS_6(f, m) MPIXX_UNITS_5(f, m), f(g##m)
#define MPIXX_UNITS_7(f, m) MPIXX_UNITS_6(f, m), f(h##m)
#define MPIXX_UNITS_8(f, m) MPIXX_UNITS_7(f, m), f(i##m)
#define MPIXX_EIGHTS_0(f)
#define MPIXX_EIGHTS_1(f) MPIXX_UNITS_8(f, 0),
#define MPIXX_EIGHTS_2(f) MPIXX_EIGHTS_1(f) MPIXX_UNITS_8(f, 1),
#define MPIXX_EIGHTS_3(f) MPIXX_EIGHTS_2(f) MPIXX_UNITS_8(f, 2),
#define MPIXX_EIGHTS_4(f) MPIXX_EIGHTS_3(f) MPIXX_UNITS_8(f, 3),
#define MPIXX_EIGHTS_5(f) MPIXX_EIGHTS_4(f) MPIXX_UNITS_8(f, 4),
#define MPIXX_EIGHTS_6(f) MPIXX_EIGHTS_5(f) MPIXX_UNITS_8(f, 5),
#define MPIXX_EIGHTS_7(f) MPIXX_EIGHTS_6(f) MPIXX_UNITS_8(f, 6),
#define MPIXX_LIST(f, m, n) MPIXX_EIGHTS_##m(f) MPIXX_UNITS_##n(f, m)
#define MPIXX_NAME(name) name
#define MPIXX_BRACES(name) {}

// A `{}` initialises exactly one member, even an array, so the longest list that compiles has one
// for each member.
#define MPIXX_TIE(m, n)                                               \
  if constexpr (!requires { T{MPIXX_LIST(MPIXX_BRACES, m, n), {}}; }) { \
    const auto& [MPIXX_LIST(MPIXX_NAME, m, n)] = value;               \
    return std::tie(MPIXX_LIST(MPIXX_NAME, m, n));                    \
  } else
#define MPIXX_TIE_EIGHT(m)                                        \
  MPIXX_TIE(m, 1) MPIXX_TIE(m, 2) MPIXX_TIE(m, 3) MPIXX_TIE(m, 4) \
  MPIXX_TIE(m, 5) MPIXX_TIE(m, 6) MPIXX_TIE(m, 7) MPIXX_TIE(m, 8)

/// References to the members, in order. There are none if `T` has more than 64, or one that `{}`
/// cannot initialise.
template <class T>
constexpr auto tie_aggregate([[maybe_unused]] const T& value) {
  if constexpr (!requires { T{{}}; }) return std::tuple{}; else
  MPIXX_TIE_EIGHT(0) MPIXX_TIE_EIGHT(1) MPIXX_TIE_EIGHT(2) MPIXX_TIE_EIGHT(3)
  MPIXX_TIE_EIGHT(4) MPIXX_TIE_EIGHT(5) MPIXX_TIE_EIGHT(6) MPIXX_TIE_EIGHT(7)
  return std::tuple{};
}
// clang-format on

}  // namespace mpixx::detail
