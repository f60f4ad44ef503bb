// Lists the members of an aggregate, which C++20 can do only with one case for each number of them.
#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include "mpixx/type/type_map.hpp"

namespace mpixx::detail {

template <class T>
concept has_own_type_map = !requires { typename type_map<T>::is_not_specialised; };

// Each of these is an initialiser that only some members or bases accept. Those that never run have
// a body all the same, since Clang wants one for a type that has no linkage.

struct unrelated {};
struct no_initialiser {
  no_initialiser() = delete;
  explicit no_initialiser(unrelated);
};
struct any_member {
  template <class T>
  operator T() const {  // NOLINT(google-explicit-constructor)
    __builtin_unreachable();
  }
};
struct any_union {
  template <class T>
    requires std::is_union_v<T>
  operator T() const {  // NOLINT(google-explicit-constructor)
    __builtin_unreachable();
  }
};
/// An initialiser also reaches the first member of a member, where a `type_map` may excuse a union.
struct any_with_type_map {
  template <has_own_type_map T>
  operator T() const {  // NOLINT(google-explicit-constructor)
    __builtin_unreachable();
  }
};
template <class Derived, bool Empty>
struct any_base {
  template <class T>
    requires(std::is_base_of_v<T, Derived> && !std::is_same_v<T, Derived> &&
             std::is_empty_v<T> == Empty)
  operator T() const {  // NOLINT(google-explicit-constructor)
    return T{};
  }
};

struct base_counts {
  std::size_t empty = 0;
  bool one_has_data = false;
};

/// Bases are initialised before members. The count ends at the first base that has data.
template <class T, class... Earlier>
constexpr base_counts count_bases() {
  if constexpr (requires { T{Earlier{}..., unrelated{}}; }) {
    return {sizeof...(Earlier), false};
  } else if constexpr (requires { T{Earlier{}..., any_base<T, false>{}}; }) {
    return {sizeof...(Earlier), true};
  } else if constexpr (requires { T{Earlier{}..., any_base<T, true>{}}; }) {
    return count_bases<T, Earlier..., any_base<T, true>>();
  } else {
    return {sizeof...(Earlier), false};
  }
}

/// Such a reference cannot bind to a copy, and so not to a bit-field or a packed member.
template <class... Members>
void have_addresses(const volatile Members&... members);

template <bool HaveAddresses, class... Members>
constexpr auto tie_or_copy([[maybe_unused]] const Members&... members) {
  if constexpr ((std::is_reference_v<Members> || ...)) {
    return std::tuple{};
  } else if constexpr (HaveAddresses) {
    return std::tie(members...);
  } else if constexpr (((std::is_copy_constructible_v<Members> && !std::is_array_v<Members>) &&
                        ...)) {
    return std::tuple<std::remove_cv_t<Members>...>{members...};
  } else {
    return std::tuple{};
  }
}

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
#define MPIXX_TYPE(name) decltype(name)
#define MPIXX_BRACES(name) {}
#define MPIXX_EIGHT(f, m) f(m, 1) f(m, 2) f(m, 3) f(m, 4) f(m, 5) f(m, 6) f(m, 7) f(m, 8)
#define MPIXX_EACH_COUNT(f)                                               \
  MPIXX_EIGHT(f, 0) MPIXX_EIGHT(f, 1) MPIXX_EIGHT(f, 2) MPIXX_EIGHT(f, 3) \
  MPIXX_EIGHT(f, 4) MPIXX_EIGHT(f, 5) MPIXX_EIGHT(f, 6) MPIXX_EIGHT(f, 7)

// A `{}` initialises exactly one member, even an array, so the longest list that compiles has one
// for each member.
#define MPIXX_TAKES(m, n)                                                                 \
  template <class T, class... Next>                                                       \
  inline constexpr bool takes_braces<8 * (m) + (n), T, Next...> =                         \
      requires { T{MPIXX_LIST(MPIXX_BRACES, m, n), Next{}...}; };

/// Whether an aggregate takes `Count` pairs of braces as its first initialisers, and then `Next`.
template <std::size_t Count, class T, class... Next>
inline constexpr bool takes_braces = Count == 0 && requires { T{Next{}...}; };
MPIXX_EACH_COUNT(MPIXX_TAKES)
template <class T>
inline constexpr bool takes_braces<65, T> = requires { T{MPIXX_LIST(MPIXX_BRACES, 7, 8), {}}; };

/// Counts bases and members. Gives 0 for more than 64, for one that `{}` cannot initialise, and for
/// one that takes a `Refused` but no `Excused`.
template <class T, class Refused = any_union, class Excused = any_with_type_map,
          std::size_t Count = 0>
constexpr std::size_t count_initialisers() {
  if constexpr (!takes_braces<Count + 1, T>) {
    // A member with a default value of its own may follow, although `{}` cannot initialise it.
    return takes_braces<Count, T, any_member> || takes_braces<Count, T, unrelated> ? 0 : Count;
  } else if constexpr (Count == 64 ||
                       (takes_braces<Count, T, Refused> && !takes_braces<Count, T, Excused>)) {
    return 0;
  } else {
    return count_initialisers<T, Refused, Excused, Count + 1>();
  }
}

#define MPIXX_TIE(m, n)                                                              \
  if constexpr (Count == 8 * (m) + (n)) {                                            \
    const auto& [MPIXX_LIST(MPIXX_NAME, m, n)] = value;                              \
    return tie_or_copy<requires { have_addresses(MPIXX_LIST(MPIXX_NAME, m, n)); },   \
                       MPIXX_LIST(MPIXX_TYPE, m, n)>(MPIXX_LIST(MPIXX_NAME, m, n));  \
  } else

template <std::size_t Count, class T>
constexpr auto bind_members([[maybe_unused]] const T& value) {
  MPIXX_EACH_COUNT(MPIXX_TIE)
  return std::tuple{};
}
// clang-format on

/// An aggregate that has one base with data, and no member of its own.
template <class T>
concept only_derives =
    count_bases<T>().one_has_data && count_initialisers<T>() == count_bases<T>().empty + 1;

template <class T>
concept has_own_get = requires { std::tuple_size<T>::value; };

/// A structured binding prefers a class's own `get`, which may leave members out or give copies.
template <class T, std::size_t Count>
concept binds_to_members =
    !has_own_get<T> ||
    (std::tuple_size<T>::value == Count &&
     (requires(const T& value) { requires std::is_reference_v<decltype(value.template get<0>())>; } ||
      requires(const T& value) { requires std::is_reference_v<decltype(get<0>(value))>; }));

/// References to the members in order, or copies of them if one has no address. There are none if
/// the members cannot be counted, if one is a reference, or if a base has data.
template <class T>
constexpr auto tie_aggregate([[maybe_unused]] const T& value) {
  constexpr base_counts bases = count_bases<T>();
  constexpr std::size_t all = std::is_empty_v<T> ? 0 : count_initialisers<T>();
  constexpr std::size_t count = bases.one_has_data || all < bases.empty ? 0 : all - bases.empty;
  return bind_members<binds_to_members<T, count> ? count : 0>(value);
}

/// The aggregate that has these members.
template <class T, class... Members>
T aggregate_of(Members&... members) {
  return []<std::size_t... Base>(std::index_sequence<Base...>, Members&... moved) {
    return T{(static_cast<void>(Base), any_base<T, true>{})..., std::move(moved)...};
  }(std::make_index_sequence<count_bases<T>().empty>{}, members...);
}

}  // namespace mpixx::detail
