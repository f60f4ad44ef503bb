// Lists the members of an aggregate, which C++20 can do only with one case for each number of them.
#pragma once

#include <tuple>

namespace mpixx::detail {

// A `{}` initialises exactly one member, even an array, so the longest list that compiles has one
// for each member.
#define MPIXX_TIE_IF(initialisers, ...)                                    \
  if constexpr (requires { T{MPIXX_WITHOUT_PARENTHESES initialisers}; }) { \
    const auto& [__VA_ARGS__] = value;                                     \
    return std::tie(__VA_ARGS__);                                          \
  } else
#define MPIXX_WITHOUT_PARENTHESES(...) __VA_ARGS__
#define MPIXX_EIGHT \
  {}, {}, {}, {}, {}, {}, {}, {}

/// References to the members, in order. There are none if `T` has more than 24, or one that `{}`
/// cannot initialise.
template <class T>
constexpr auto tie_aggregate([[maybe_unused]] const T& value) {
  // clang-format off
  if constexpr (requires { T{MPIXX_EIGHT, MPIXX_EIGHT, MPIXX_EIGHT, {}}; }) return std::tuple{}; else
  MPIXX_TIE_IF((MPIXX_EIGHT, MPIXX_EIGHT, MPIXX_EIGHT),
               a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x)
  MPIXX_TIE_IF((MPIXX_EIGHT, MPIXX_EIGHT, {}, {}, {}, {}, {}, {}, {}),
               a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w)
  MPIXX_TIE_IF((MPIXX_EIGHT, MPIXX_EIGHT, {}, {}, {}, {}, {}, {}),
               a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v)
  MPIXX_TIE_IF((MPIXX_EIGHT, MPIXX_EIGHT, {}, {}, {}, {}, {}),
               a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u)
  MPIXX_TIE_IF((MPIXX_EIGHT, MPIXX_EIGHT, {}, {}, {}, {}),
               a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
  MPIXX_TIE_IF((MPIXX_EIGHT, MPIXX_EIGHT, {}, {}, {}),
               a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)
  MPIXX_TIE_IF((MPIXX_EIGHT, MPIXX_EIGHT, {}, {}),
               a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
  MPIXX_TIE_IF((MPIXX_EIGHT, MPIXX_EIGHT, {}), a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
  MPIXX_TIE_IF((MPIXX_EIGHT, MPIXX_EIGHT), a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
  MPIXX_TIE_IF((MPIXX_EIGHT, {}, {}, {}, {}, {}, {}, {}),
               a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  MPIXX_TIE_IF((MPIXX_EIGHT, {}, {}, {}, {}, {}, {}), a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  MPIXX_TIE_IF((MPIXX_EIGHT, {}, {}, {}, {}, {}), a, b, c, d, e, f, g, h, i, j, k, l, m)
  MPIXX_TIE_IF((MPIXX_EIGHT, {}, {}, {}, {}), a, b, c, d, e, f, g, h, i, j, k, l)
  MPIXX_TIE_IF((MPIXX_EIGHT, {}, {}, {}), a, b, c, d, e, f, g, h, i, j, k)
  MPIXX_TIE_IF((MPIXX_EIGHT, {}, {}), a, b, c, d, e, f, g, h, i, j)
  MPIXX_TIE_IF((MPIXX_EIGHT, {}), a, b, c, d, e, f, g, h, i)
  MPIXX_TIE_IF((MPIXX_EIGHT), a, b, c, d, e, f, g, h)
  MPIXX_TIE_IF(({}, {}, {}, {}, {}, {}, {}), a, b, c, d, e, f, g)
  MPIXX_TIE_IF(({}, {}, {}, {}, {}, {}), a, b, c, d, e, f)
  MPIXX_TIE_IF(({}, {}, {}, {}, {}), a, b, c, d, e)
  MPIXX_TIE_IF(({}, {}, {}, {}), a, b, c, d)
  MPIXX_TIE_IF(({}, {}, {}), a, b, c)
  MPIXX_TIE_IF(({}, {}), a, b)
  MPIXX_TIE_IF(({}), a)
  return std::tuple{};
  // clang-format on
}

#undef MPIXX_TIE_IF
#undef MPIXX_WITHOUT_PARENTHESES
#undef MPIXX_EIGHT

}  // namespace mpixx::detail
