// The type map of a C++ type, worked out at compile time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

#include "mpixx/type/datatype.hpp"
#include "mpixx/type/detail/layout_nodes.hpp"
#include "mpixx/type/detail/type_kind.hpp"

namespace mpixx::detail {

template <class T>
concept fixed_array = of_kind<T, type_kind::array>;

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

/// Whether each member that travels is known, at compile time, to lie inside the object. Those of a
/// `type_map` or a `get` may lie behind a pointer, or be named by a function that is not constexpr.
template <class T>
constexpr bool members_lie_inside() {
  for (const std::int64_t offset : find_member_offsets<T>()) {
    if (offset < 0) return false;
  }
  return true;
}

template <class T>
constexpr bool has_layout();

template <class T>
constexpr bool members_have_layouts() {
  return []<std::size_t... Index>(std::index_sequence<Index...>) {
    return (has_layout<member_type<T, Index>>() && ...);
  }(std::make_index_sequence<member_count<T>>{});
}

template <class T>
constexpr bool has_layout() {
  if constexpr (fixed_array<T>) {
    return has_layout<typename array_traits<T>::item>();
  } else if constexpr (!of_kind<T, type_kind::record>) {
    return of_kind<T, type_kind::number> || of_kind<T, type_kind::bytes>;
  } else if constexpr (!holds_only_references<tied_members<T>> || !members_have_layouts<T>()) {
    return false;
  } else if constexpr (has_own_type_map<T> || (!is_tuple<T> && has_own_get<T>)) {
    return requires { requires std::bool_constant<members_lie_inside<T>()>::value; };
  } else {
    return true;
  }
}

/// Whether a `T` may have members that are not sent, so that its bytes in a message are no object.
template <class T>
constexpr bool travels_in_part() {
  if constexpr (fixed_array<T>) {
    return travels_in_part<typename array_traits<T>::item>();
  } else if constexpr (has_own_type_map<T> || !of_kind<T, type_kind::record>) {
    return of_kind<T, type_kind::record>;
  } else {
    return []<std::size_t... Index>(std::index_sequence<Index...>) {
      return (travels_in_part<member_type<T, Index>>() || ...);
    }(std::make_index_sequence<member_count<T>>{});
  }
}

/// Where the compiler put each member, `alignas` included.
template <class T, std::size_t Added>
struct extended : T {
  std::byte added[Added];
};

/// How many bytes of a `T` are its own. A derived class may keep members in the padding after them.
template <class T, std::size_t Padding = 0>
constexpr std::int64_t own_bytes() {
  if constexpr (std::is_class_v<T> && !std::is_final_v<T> && Padding + 1 < alignof(T)) {
    if constexpr (sizeof(extended<T, Padding + 1>) == sizeof(T)) return own_bytes<T, Padding + 1>();
  }
  return sizeof(T) - Padding;
}

/// Whether a part of a `T` travels as bytes, so that its numbers are unknown.
template <class T>
constexpr bool holds_bytes() {
  if constexpr (fixed_array<T>) {
    return holds_bytes<typename array_traits<T>::item>();
  } else if constexpr (of_kind<T, type_kind::record>) {
    return []<std::size_t... Index>(std::index_sequence<Index...>) {
      return (holds_bytes<member_type<T, Index>>() || ...);
    }(std::make_index_sequence<member_count<T>>{});
  } else {
    return of_kind<T, type_kind::bytes>;
  }
}

template <class T>
inline constexpr auto member_offsets = find_member_offsets<T>();

/// One `T` at displacement 0. Its size is 0 if `T` holds no data.
template <class T>
constexpr layout_node node_of(node_store& store) {
  if constexpr (of_kind<T, type_kind::number>) {
    return {.size = sizeof(T)};
  } else if constexpr (of_kind<T, type_kind::bytes>) {
    return {.size = own_bytes<T>()};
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

// These two make a committed type that is never destroyed, as `layout` must not be.

const type_state& lasting_array(std::int64_t length, const type_state& item, layout_view layout);
/// Makes the type of a class of `size` bytes, which has an offset for each member. A value and an
/// index make the predefined pair type.
const type_state& lasting_class(std::initializer_list<const type_state*> members,
                                const std::int64_t* offsets, std::int64_t size, bool is_pair,
                                layout_view layout);

template <class T>
const type_state& state_of();

template <class T>
const type_state& make_type() {
  constexpr layout_view layout{static_layout<T>.data(), static_layout<T>.size()};
  if constexpr (of_kind<T, type_kind::bytes>) {
    constexpr std::int64_t offset = 0;
    return lasting_class({&state_of<std::byte[own_bytes<T>()]>()}, &offset, sizeof(T), false,
                         layout);
  } else if constexpr (fixed_array<T>) {
    return lasting_array(array_traits<T>::length, state_of<typename array_traits<T>::item>(),
                         layout);
  } else {
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) -> const type_state& {
      constexpr const std::int64_t* offsets = member_offsets<T>.data();
      return lasting_class({&state_of<member_type<T, Index>>()...}, offsets, sizeof(T),
                           is_tuple<T> && sizeof...(Index) == 2, layout);
    }(std::make_index_sequence<member_count<T>>{});
  }
}

}  // namespace mpixx::detail
