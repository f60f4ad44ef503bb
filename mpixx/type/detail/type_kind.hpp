// Decides what a C++ type is to the native API. Every call asks `kind_of_type`, and none tries a
// trait of its own first, so that a type that fits several descriptions is always taken in one way.
//
// The range concepts come with <span>, which is defined in terms of them, at a fraction of the
// compile time of <ranges>.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "mpixx/type/buffer_map.hpp"
#include "mpixx/type/detail/aggregate.hpp"
#include "mpixx/type/detail/multidimensional.hpp"
#include "mpixx/type/predefined.hpp"
#include "mpixx/type/type_map.hpp"

namespace mpixx::detail {

enum class type_kind : std::uint8_t {
  number,            ///< It has a predefined datatype.
  bytes,             ///< Its bytes are its value.
  array,             ///< It is a fixed number of items, and nothing else.
  record,            ///< `tie_members` gives what travels.
  optional,          ///< `std::optional` or `std::unique_ptr`.
  variant,           ///< `std::variant`.
  multidimensional,  ///< A view like `std::mdspan`.
  range,             ///< It stands for its elements.
  mapped,            ///< Its `buffer_map` gives a view.
  saved,             ///< Its `type_map` saves and loads it.
  refused,
};

template <class T, class... Candidates>
inline constexpr bool is_one_of = (std::is_same_v<T, Candidates> || ...);

/// Is `T`, but depends on a template parameter. Code that is written with it costs
/// compile time only in the programs that use it.
template <class T, class Later>
using when_used = std::conditional_t<std::is_same_v<Later, Later>, T, void>;

template <class Tuple>
inline constexpr bool holds_only_references = false;
template <class... Members>
inline constexpr bool holds_only_references<std::tuple<Members&...>> = true;

/// What is received must reach the object, so neither it nor its members may be copies.
template <class T>
concept ties_its_members = requires(const T& value) {
  requires holds_only_references<decltype(type_map<T>::members(value))>;
  requires !requires {
    static_cast<decltype(type_map<T>::members(value)) (*)(T)>(&type_map<T>::members);
  };
};

template <class T>
concept saves_and_loads = requires(const T& value, writer& out, reader& in) {
  type_map<T>::save(out, value);
  { type_map<T>::load(in) } -> std::same_as<T>;
};

template <class T>
concept has_buffer_map = !requires { typename buffer_map<T>::is_not_specialised; };

/// Whether a class is one of <chrono>, or a `std::bitset`. Its name says so without those headers.
template <class T>
constexpr bool is_time_or_bitset() {
  const auto is_named = [signature = __PRETTY_FUNCTION__](const char* prefix) {
    const char* name = signature;
    while (*name != '=') ++name;
    for (name += 2; *prefix != '\0' && *name == *prefix; ++name) ++prefix;
    return *prefix == '\0';
  };
  return is_named("std::chrono::") || is_named("std::bitset<") || is_named("std::__debug::bitset<");
}

/// The classes of <chrono> that hold a pointer to a time zone have none of these members.
template <class T>
concept standard_value =
    std::is_trivially_copyable_v<T> &&
    (requires(T value) { value.count(); } || requires(T value) { value.time_since_epoch(); } ||
     requires(T value) { value.ok(); } || requires(T value) { value.to_duration(); }) &&
    is_time_or_bitset<T>();

/// Strict ISO modes do not count the compiler's own types as arithmetic.
template <class T>
concept any_number = std::is_arithmetic_v<T> || is_one_of<T, __int128_t, __uint128_t>
#ifdef __SIZEOF_FLOAT128__
                     || std::is_same_v<T, __float128>
#endif
    ;

/// Recognises std::complex without the cost of including <complex>.
template <class T>
concept complex_number = !std::is_aggregate_v<T> && any_number<typename T::value_type> &&
                         sizeof(T) == 2 * sizeof(typename T::value_type) && requires(T value) {
                           value.real(value.imag());
                           value.imag(value.real());
                         };

template <class T>
constexpr std::optional<predefined> predefined_of() {
  using enum predefined;
  if constexpr (has_own_type_map<T>) {
    return std::nullopt;
  } else if constexpr (std::is_enum_v<T>) {
    return std::is_same_v<T, std::byte> ? byte : predefined_of<std::underlying_type_t<T>>();
  } else if constexpr (complex_number<T>) {
    if (std::is_same_v<typename T::value_type, float>) return cxx_float_complex;
    if (std::is_same_v<typename T::value_type, double>) return cxx_double_complex;
    if (std::is_same_v<typename T::value_type, long double>) return cxx_long_double_complex;
    return std::nullopt;
  } else {
    if (std::is_same_v<T, bool>) return cxx_bool;
    if (std::is_same_v<T, char>) return char_;
    if (std::is_same_v<T, wchar_t>) return wchar;
    if (std::is_same_v<T, signed char>) return signed_char;
    if (is_one_of<T, unsigned char, char8_t>) return unsigned_char;
    if (std::is_same_v<T, short>) return short_;
    if (is_one_of<T, unsigned short, char16_t>) return unsigned_short;
    if (std::is_same_v<T, int>) return int_;
    if (is_one_of<T, unsigned, char32_t>) return unsigned_;
    if (std::is_same_v<T, long>) return long_;
    if (std::is_same_v<T, unsigned long>) return unsigned_long;
    if (std::is_same_v<T, long long>) return long_long;
    if (std::is_same_v<T, unsigned long long>) return unsigned_long_long;
    if (std::is_same_v<T, float>) return float_;
    if (std::is_same_v<T, double>) return double_;
    if (std::is_same_v<T, long double>) return long_double;
    return std::nullopt;
  }
}

/// How many elements every `T` has, or less than 1 if its type does not say.
template <class T>
constexpr std::int64_t declared_length() {
  if constexpr (requires { T::SizeAtCompileTime; }) {  // Eigen's name.
    return static_cast<std::int64_t>(T::SizeAtCompileTime);
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    return std::tuple_size_v<T>;
  } else if constexpr (requires { typename std::index_sequence<T::size()>; }) {
    return T::size();
  } else if constexpr (requires { typename std::index_sequence<T{}.size()>; }) {
    return T{}.size();
  } else {
    return 0;
  }
}

template <class T>
using pointee_of_data = std::remove_pointer_t<decltype(std::declval<T&>().data())>;

/// A class with a fixed number of elements inside it, as `Eigen::Vector3d` has. A view either
/// cannot be made from nothing, or does not pass its own constness on to its elements.
template <class T>
concept has_inline_elements =
    requires(const T& value) {
      { value.data() } -> std::same_as<const pointee_of_data<T>*>;
      requires !std::is_const_v<pointee_of_data<T>> && !std::is_void_v<pointee_of_data<T>>;
    } && std::is_trivially_destructible_v<T> && std::default_initializable<T> &&
    declared_length<T>() > 0;

template <class Item, std::int64_t Length>
struct items {
  using item = std::remove_cv_t<Item>;
  static constexpr std::int64_t length = Length;
};

template <class T>
struct array_traits {};
template <class Item, std::size_t Length>
struct array_traits<Item[Length]> : items<Item, Length> {};
template <class Item, std::size_t Length>
struct array_traits<std::array<Item, Length>> : items<Item, Length> {};
template <complex_number T>
struct array_traits<T> : items<typename T::value_type, 2> {};
template <class T>
  requires any_number<T> || std::is_enum_v<T>
struct array_traits<T> : items<std::byte, sizeof(T)> {};
template <has_inline_elements T>
  requires(!complex_number<T> && sizeof(T) == declared_length<T>() * sizeof(pointee_of_data<T>))
struct array_traits<T> : items<pointee_of_data<T>, declared_length<T>()> {};

template <class T>
inline constexpr bool is_tuple = false;
template <class... Members>
inline constexpr bool is_tuple<std::tuple<Members...>> = !(std::is_reference_v<Members> || ...);
template <class First, class Second>
inline constexpr bool is_tuple<std::pair<First, Second>> = is_tuple<std::tuple<First, Second>>;

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = !std::is_reference_v<T>;
/// A pointer to a class with virtual functions may own a derived one, which would be sliced.
template <class T>
inline constexpr bool is_optional<std::unique_ptr<T>> =
    !std::is_array_v<T> && (!std::is_polymorphic_v<T> || std::is_final_v<T>);
template <class T>
inline constexpr bool is_variant = false;
template <class... Cases>
inline constexpr bool is_variant<std::variant<Cases...>> = true;

/// References to the members that travel, or copies if one of them is a bit-field. There are none
/// for an aggregate that cannot be taken apart.
template <class T>
constexpr auto tie_members(const T& value) {
  if constexpr (has_own_type_map<T>) {
    return type_map<T>::members(value);
  } else if constexpr (is_tuple<T>) {
    return std::apply([](const auto&... members) { return std::tie(members...); }, value);
  } else {
    return tie_aggregate(value);
  }
}

template <class T>
using tied_members = decltype(tie_members(std::declval<const T&>()));
template <class T, std::size_t Index>
using member_type = std::remove_cvref_t<std::tuple_element_t<Index, tied_members<T>>>;
template <class T>
inline constexpr std::size_t member_count = std::tuple_size_v<tied_members<T>>;

template <class T>
constexpr type_kind kind_of_type();

/// range-v3's views have a base of their own, which its injected name finds without its headers.
template <class T>
concept declared_view = std::ranges::view<T> || requires { typename T::view_base; };

/// Whether what a class adds to the container that it derives from says nothing of its value.
/// Boost's `small_vector` adds only room.
template <class T>
inline constexpr bool adds_only_bookkeeping = requires { T::static_capacity; };

template <class T, class Base = decltype(owner_of(&T::cbegin))>
constexpr bool adds_members(int /*preferred*/) {
  return !std::is_empty_v<Base> && std::is_default_constructible_v<Base> &&
         sizeof(Base) < sizeof(T) && !adds_only_bookkeeping<T>;
}
template <class T>
constexpr bool adds_members(long /*fallback*/) {
  return false;
}

/// Whether a class with `begin` and `end` shows that it has more than its elements.
template <class T>
constexpr bool is_more_than_a_range() {
  using item = std::ranges::range_value_t<T&>;
  if constexpr (requires { requires std::is_base_of_v<typename T::PlainObject, T>; }) {
    return sizeof(T) > sizeof(typename T::PlainObject);  // It derives from a vector of Eigen's.
  } else if constexpr (requires(T& tree) { tree.begin()->second.data() = tree.data(); }) {
    return true;  // Each node has a value beside its children, as in Boost's property tree.
  } else {
    // A sparse vector's iterators pass over its zeros.
    constexpr bool is_sparse = requires(T& vector) { vector.nnz(); };
    return has_inline_elements<T> || adds_members<T>(0) || is_sparse || std::is_same_v<item, T>;
  }
}

/// For an aggregate with `begin` and `end`: whether it has no member to lose. It then only derives
/// from a range, or is a pointer and an end.
template <class T>
constexpr bool is_only_a_range() {
  if constexpr (declared_view<T> || only_derives<T>) {
    return true;
  } else if constexpr (sizeof(T) > 2 * sizeof(void*) || count_bases<T>().one_has_data) {
    return false;
  } else {
    return []<std::size_t... Index>(std::index_sequence<Index...>) {
      return sizeof...(Index) == 0 ||
             ((kind_of_type<member_type<T, Index>>() == type_kind::refused) || ...);
    }(std::make_index_sequence<member_count<T>>{});
  }
}

template <class T>
concept aggregate_range = std::ranges::input_range<T&> && is_only_a_range<T>();

/// Whether the bytes of a `T` are all of its value, and all of it is meant to travel.
template <class T>
constexpr bool is_plain() {
  constexpr type_kind kind = kind_of_type<T>();
  if constexpr (kind == type_kind::array) {
    return is_plain<typename array_traits<T>::item>();
  } else if constexpr (kind == type_kind::record && !has_own_type_map<T>) {
    return []<std::size_t... Index>(std::index_sequence<Index...>) {
      return (is_tuple<T> || !has_own_get<T>) && (is_plain<member_type<T, Index>>() && ...);
    }(std::make_index_sequence<member_count<T>>{});
  } else {
    return kind == type_kind::number || kind == type_kind::bytes;
  }
}

template <class Whole>
struct any_but_plain {
  template <class T>
    requires(!std::is_same_v<T, Whole> && !is_plain<std::remove_cv_t<T>>())
  operator T() const {  // NOLINT(google-explicit-constructor)
    __builtin_unreachable();
  }
};

/// An aggregate whose bases and members are all plain. Nothing can name the members of one that has
/// a base with data, but its initialisers show their types.
template <class T>
concept plain_aggregate = std::is_trivially_destructible_v<T> && std::is_copy_assignable_v<T> &&
                          count_initialisers<T, unrelated, no_initialiser>() != 0 &&
                          count_initialisers<T, any_but_plain<T>, no_initialiser>() != 0;

/// From C++26 on, an optional is a range too, and so is a class that derives from one.
template <class T>
concept like_optional = requires(T& value) { value.has_value(), value.reset(), *value; } &&
                        (!std::is_aggregate_v<T> || only_derives<T>);

template <class T>
concept like_mdspan = !std::ranges::range<T&> && requires(const T& view) {
  view.data_handle();
  view.extent(T::rank() - 1);
  view.stride(T::rank() - 1);
};

/// The first rule that fits decides. docs/cpp.md lists them in this order.
template <class T>
constexpr type_kind kind_of_type() {
  using enum type_kind;
  if constexpr (has_own_type_map<T>) {
    if (std::is_base_of_v<as_bytes, type_map<T>>) {
      return std::is_trivially_copyable_v<T> ? bytes : refused;
    }
    if (saves_and_loads<T>) return saved;
    return ties_its_members<T> ? record : refused;
  } else if constexpr (predefined_of<T>().has_value()) {
    return number;
  } else if constexpr (has_buffer_map<T>) {
    return mapped;
  } else if constexpr (requires { typename array_traits<T>::item; }) {
    return array;
  } else if constexpr (!std::is_class_v<T>) {
    return refused;
  } else if constexpr (is_tuple<T>) {
    return record;
  } else if constexpr (standard_value<T>) {
    return bytes;
  } else if constexpr (is_optional<T> || like_optional<T>) {
    return is_optional<T> ? optional : refused;
  } else if constexpr (is_variant<T>) {
    return variant;
  } else if constexpr (like_mdspan<T>) {
    return has_reachable_elements<T> ? multidimensional : refused;
  } else if constexpr (!std::is_aggregate_v<T>) {
    if constexpr (std::ranges::input_range<T&>) {
      if (declared_view<T> || !is_more_than_a_range<T>()) return range;
    }
    return refused;
  } else if constexpr (aggregate_range<T>) {
    return range;
  } else if constexpr (std::is_empty_v<T> || member_count<T> != 0) {
    return record;
  } else {
    return plain_aggregate<T> ? bytes : refused;
  }
}

template <class T, type_kind Kind>
concept of_kind = kind_of_type<std::remove_cvref_t<T>>() == Kind;

}  // namespace mpixx::detail
