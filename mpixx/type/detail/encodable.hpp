// Decides which types can be encoded, and explains why another cannot travel.
#pragma once

#include <tuple>
#include <type_traits>
#include <variant>

#include "mpixx/detail/misuse.hpp"
#include "mpixx/type/detail/containers.hpp"

namespace mpixx::detail {

template <class... Types>
struct type_pack {};

/// The types of which a `T` is made.
template <class T>
constexpr auto parts_of() {
  if constexpr (fixed_array<T>) {
    return type_pack<typename array_traits<T>::item>{};
  } else if constexpr (of_kind<T, type_kind::range>) {
    return type_pack<std::ranges::range_value_t<T&>>{};
  } else if constexpr (mapped_data<T>) {
    return type_pack<element_of<T>>{};
  } else if constexpr (of_kind<T, type_kind::optional>) {
    return type_pack<std::remove_cvref_t<decltype(*std::declval<T&>())>>{};
  } else if constexpr (of_kind<T, type_kind::variant>) {
    return []<class... Cases>(std::variant<Cases...>*) {
      return type_pack<Cases...>{};
    }(static_cast<T*>(nullptr));
  } else if constexpr (of_kind<T, type_kind::record>) {
    return []<std::size_t... Index>(std::index_sequence<Index...>) {
      return type_pack<member_type<T, Index>...>{};
    }(std::make_index_sequence<member_count<T>>{});
  } else {
    return type_pack<>{};
  }
}

/// Whether a `T` can be encoded, provided that its parts can.
template <class T>
constexpr bool is_only_its_parts() {
  if constexpr (of_kind<T, type_kind::range>) {
    return (container<T> || view_data<T>) && std::ranges::input_range<const T&>;
  } else if constexpr (mapped_data<T>) {
    return transmittable<element_of<T>>;
  } else {
    return !of_kind<T, type_kind::refused> && !multidimensional_data<T>;
  }
}

template <class... Found>
struct first_found : std::type_identity<void> {};
template <class First, class... Others>
struct first_found<First, Others...>
    : std::conditional_t<std::is_void_v<First>, first_found<Others...>, std::type_identity<First>> {
};

/// Finds the first type in a `T` that cannot be encoded or, if `Decoded`, is a view. It gives
/// `void` if there is none. `Outer` are the types around this one, of which a tree has one inside
/// it again.
template <bool Decoded, class T, class... Outer>
constexpr auto find_obstacle() {
  if constexpr (is_one_of<T, void, Outer...> || transmittable<T>) {
    return std::type_identity<void>{};
  } else if constexpr (!is_only_its_parts<T>() || (Decoded && view_data<T> && !mapped_data<T>)) {
    return std::type_identity<T>{};
  } else {
    return []<class... Parts>(type_pack<Parts...>) {
      return first_found<
          typename decltype(find_obstacle<Decoded, Parts, T, Outer...>())::type...>{};
    }(parts_of<T>());
  }
}

template <class T, bool Decoded = false>
using obstacle_in = typename decltype(find_obstacle<Decoded, T>())::type;

template <class T>
constexpr bool is_encodable() {
  return std::is_void_v<obstacle_in<T>>;
}

/// Data whose elements cannot travel as they lie, but can be encoded.
template <class Data>
concept nested_data =
    !described_data<Data> && !multidimensional_data<Data> && !mapped_data<Data> &&
    !chunked_data<Data> && (!transmittable<element_of<Data>> || has_mapped_values<Data>) &&
    is_encodable<element_of<Data>>();

/// What is received by decoding. A set is sent like any range, but cannot be written in place.
template <class Data>
concept decoded_data = nested_data<Data> || (has_keys<Data> && transmittable<element_of<Data>>);

/// Refuses data that holds a `T` that cannot be encoded. With `NeedsLayout`, it also refuses
/// elements that cannot travel as they lie. Those of a `typed_span` are `void`, and pass.
template <class Data, class Element, bool NeedsLayout = false, class T = obstacle_in<Element>>
constexpr auto check_encodable() {
  if constexpr (std::is_void_v<T>) {
    if constexpr (NeedsLayout && !transmittable<Element> && !std::is_void_v<Element>)
      misuse::no_fixed_layout<Data>();
  } else if constexpr (has_own_type_map<T>) {
    misuse::wrong_type_map<T>();
  } else if constexpr (!std::is_class_v<T> && !std::is_union_v<T>) {
    misuse::pointer<Data, T>();
  } else if constexpr (requires(T& pointer) { pointer.get(), *pointer, pointer.reset(); }) {
    misuse::shared_or_sliced<Data, T>();
  } else if constexpr (std::is_class_v<T> && std::is_aggregate_v<T>) {
    misuse::opaque_aggregate<Data, T>();
  } else if constexpr (std::ranges::input_range<T&>) {
    misuse::hidden_members<T>();
  } else {
    misuse::opaque_class<Data, T>();
  }
}

/// Finds the first set or map in a `T` whose comparison has a state, or else gives `void`.
template <class T, class... Outer>
constexpr auto find_stateful_order() {
  if constexpr (is_one_of<T, void, Outer...> || transmittable<T>) {
    return std::type_identity<void>{};
  } else if constexpr (of_kind<T, type_kind::range> && has_stateful_order<T>) {
    return std::type_identity<T>{};
  } else {
    return []<class... Parts>(type_pack<Parts...>) {
      return first_found<typename decltype(find_stateful_order<Parts, T, Outer...>())::type...>{};
    }(parts_of<T>());
  }
}

/// Refuses to make a `T` in which the comparison of a set or a map would be unset.
template <class T>
constexpr auto check_keeps_order() {
  using unset = typename decltype(find_stateful_order<T>())::type;
  if constexpr (!std::is_void_v<unset>) misuse::hidden_members<unset>();
}

/// Refuses a type that holds a view, which has no elements to decode into.
template <class T>
constexpr auto check_holds_no_view() {
  using view = obstacle_in<T, true>;
  if constexpr (is_encodable<T>() && !std::is_void_v<view>) misuse::view_received<view>();
}

}  // namespace mpixx::detail
