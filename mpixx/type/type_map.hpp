// The type map of a C++ type, worked out at compile time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

#include "mpixx/type/aggregate.hpp"
#include "mpixx/type/datatype.hpp"
#include "mpixx/type/layout_nodes.hpp"

namespace mpixx {

/// The customisation point for a class that is not an aggregate, or of which only a part travels:
///
///     template <> struct mpixx::type_map<body> {
///       static constexpr auto members(const body& b) { return std::tie(b.mass, b.position); }
///     };
template <class T>
struct type_map {};

namespace detail {

template <class T, class... Candidates>
inline constexpr bool is_one_of = (std::is_same_v<T, Candidates> || ...);

/// Recognises std::complex without the cost of including <complex>.
template <class T>
concept complex_number = std::is_floating_point_v<typename T::value_type> &&
                         sizeof(T) == 2 * sizeof(typename T::value_type) && requires(T value) {
                           value.real(value.imag());
                           value.imag(value.real());
                         };

template <class T>
constexpr std::optional<predefined> predefined_of() {
  using enum predefined;
  if constexpr (std::is_enum_v<T>) {
    return std::is_same_v<T, std::byte> ? byte : predefined_of<std::underlying_type_t<T>>();
  } else if constexpr (complex_number<T>) {
    if (std::is_same_v<typename T::value_type, float>) return cxx_float_complex;
    if (std::is_same_v<typename T::value_type, double>) return cxx_double_complex;
    return cxx_long_double_complex;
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

template <class T>
struct array_traits {};
template <class Item, std::size_t Length>
struct array_traits<std::array<Item, Length>> {
  using item = std::remove_cv_t<Item>;
  static constexpr std::int64_t length = Length;
};
template <class Item, std::size_t Length>
struct array_traits<Item[Length]> : array_traits<std::array<Item, Length>> {};

template <class T>
concept fixed_array = requires { typename array_traits<T>::item; };

template <class T>
inline constexpr bool is_tuple = false;
template <class... Members>
inline constexpr bool is_tuple<std::tuple<Members...>> = !(std::is_reference_v<Members> || ...);
template <class First, class Second>
inline constexpr bool is_tuple<std::pair<First, Second>> = is_tuple<std::tuple<First, Second>>;

/// References to the members that travel. There are none for a class that cannot be taken apart.
template <class T>
constexpr auto tie_members(const T& value) {
  if constexpr (requires { type_map<T>::members(value); }) {
    return type_map<T>::members(value);
  } else if constexpr (is_tuple<T>) {
    return std::apply([](const auto&... members) { return std::tie(members...); }, value);
  } else if constexpr (std::is_aggregate_v<T> && !std::is_empty_v<T>) {
    return tie_aggregate(value);
  } else {
    return std::tuple{};
  }
}

template <class T>
using tied_members = decltype(tie_members(std::declval<const T&>()));
template <class T, std::size_t Index>
using member_type = std::remove_cvref_t<std::tuple_element_t<Index, tied_members<T>>>;
template <class T>
inline constexpr std::size_t member_count = std::tuple_size_v<tied_members<T>>;

template <class T>
constexpr bool has_type_map() {
  if constexpr (predefined_of<T>().has_value()) {
    return true;
  } else if constexpr (fixed_array<T>) {
    return has_type_map<typename array_traits<T>::item>();
  } else if constexpr (!std::is_class_v<T>) {
    return false;
  } else if constexpr (member_count<T> == 0) {
    return std::is_empty_v<T> && std::is_aggregate_v<T>;
  } else {
    return []<std::size_t... Index>(std::index_sequence<Index...>) {
      return (has_type_map<member_type<T, Index>>() && ...);
    }(std::make_index_sequence<member_count<T>>{});
  }
}

/// Lays bytes over a `T` that is never made, to learn where its members lie by comparing addresses.
template <class T>
union offset_probe {
  constexpr offset_probe() : nothing{} {}
  constexpr ~offset_probe() {}  // NOLINT(modernize-use-equals-default): that may be deleted.

  /// Searches from `guess` on and then from 0. Gives -1 for an address outside the object.
  [[nodiscard]] constexpr std::int64_t offset_of(const void* member, std::size_t guess) const {
    for (std::size_t i = 0; i < sizeof(T); ++i) {
      const std::size_t offset = (guess + i) % sizeof(T);
      if (member == &bytes[offset]) return static_cast<std::int64_t>(offset);
    }
    return -1;
  }

  char nothing;
  T value;
  std::byte bytes[sizeof(T)];
};

template <class T>
constexpr std::array<std::int64_t, member_count<T>> find_member_offsets() {
  const offset_probe<T> probe;
  std::size_t end = 0;
  [[maybe_unused]] const auto locate = [&](const auto& member) {
    const std::int64_t offset = probe.offset_of(&member, end);
    end = static_cast<std::size_t>(offset) + sizeof member;
    return offset;
  };
  return std::apply(
      [&](const auto&... members) {
        return std::array<std::int64_t, member_count<T>>{locate(members)...};
      },
      tie_members(probe.value));
}

/// Where the compiler put each member, `alignas` included.
template <class T>
inline constexpr auto member_offsets = find_member_offsets<T>();

/// One `T` at displacement 0. Its size is 0 if `T` holds no data.
template <class T>
constexpr layout_node node_of(node_store& store) {
  if constexpr (predefined_of<T>().has_value()) {
    return {.size = sizeof(T)};
  } else if constexpr (fixed_array<T>) {
    using item = typename array_traits<T>::item;
    const layout_node one = array_traits<T>::length != 0 ? node_of<item>(store) : layout_node{};
    return one.size != 0 ? store.repeat(one, array_traits<T>::length, sizeof(item)) : one;
  } else {
    node_sequence members{store};
    bool any = false;
    [[maybe_unused]] const auto add = [&](const layout_node& member, std::int64_t offset) {
      if (member.size != 0) members.push(shifted(member, offset));
      any |= member.size != 0;
    };
    [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      (add(node_of<member_type<T, Index>>(store), member_offsets<T>[Index]), ...);
    }(std::make_index_sequence<member_count<T>>{});
    return any ? join(store, std::move(members).finish()) : layout_node{};
  }
}

template <class T>
constexpr node_list nodes_of() {
  node_store store;
  const layout_node root = node_of<T>(store);
  if (root.size == 0) return {};
  return std::move(store).finish(root);
}

/// The normal form of `T`, which the compiler works out.
template <class T>
inline constexpr auto static_layout = [] {
  std::array<layout_node, nodes_of<T>().size()> nodes{};
  std::size_t filled = 0;
  for (const layout_node& node : nodes_of<T>()) nodes[filled++] = node;
  return nodes;
}();

/// Commits a type that was just made, with a layout that is never destroyed.
datatype committed_as(datatype type, layout_view layout);

/// The type of a class of `size` bytes. A value and an index make the predefined pair type.
datatype class_type(std::span<const std::int64_t> offsets, std::span<const datatype> members,
                    std::int64_t size, bool is_pair);

template <class T>
datatype make_type() {
  if constexpr (fixed_array<T>) {
    return datatype::contiguous(array_traits<T>::length,
                                datatype::of<typename array_traits<T>::item>());
  } else {
    return []<std::size_t... Index>(std::index_sequence<Index...>) {
      static_assert(((member_offsets<T>[Index] >= 0) && ...),
                    "mpixx: type_map<T>::members must tie members of its argument");
      const std::array<datatype, sizeof...(Index)> members{
          datatype::of<member_type<T, Index>>()...};
      return class_type(member_offsets<T>, members, sizeof(T), is_tuple<T> && members.size() == 2);
    }(std::make_index_sequence<member_count<T>>{});
  }
}

}  // namespace detail

/// A type whose values can travel as they lie in memory.
template <class T>
concept transmittable = detail::has_type_map<std::remove_cv_t<T>>();

namespace detail {

/// Committed, and never destroyed.
template <class T>
const type_state& state_of() {
  static_assert(transmittable<T>,
                "mpixx: this type cannot be sent: it is or holds a pointer, a reference, a union, "
                "or a class that is not an aggregate of at most 64 members. An address means "
                "nothing to another process; for a class, specialise mpixx::type_map");
  if constexpr (!std::is_same_v<T, std::remove_cv_t<T>>) {
    return state_of<std::remove_cv_t<T>>();
  } else if constexpr (constexpr auto named = predefined_of<T>(); named.has_value()) {
    return state_of(*named);
  } else if constexpr (transmittable<T>) {
    static const datatype& made = *new datatype{committed_as(make_type<T>(), static_layout<T>)};
    return made.state();
  } else {
    return byte_type();  // Spares the user further errors after the assertion.
  }
}

}  // namespace detail

template <class T>
datatype datatype::of() {
  return datatype{detail::state_of<T>()};
}

}  // namespace mpixx
