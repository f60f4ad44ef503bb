// Gives a container another size, with no assumption that its `resize` keeps its values.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "mpixx/detail/misuse.hpp"
#include "mpixx/type/detail/buffer_traits.hpp"
#include "mpixx/type/detail/copy.hpp"

namespace mpixx::detail {

[[noreturn]] void refuse_resize(std::size_t wanted, std::size_t size);

template <class T>
concept has_keys = range_data<T> && requires { typename std::remove_cvref_t<T>::key_type; };
template <class T>
concept has_mapped_values =
    has_keys<T> && requires { typename std::remove_cvref_t<T>::mapped_type; };

/// A class that iterates over a `std::vector` and is larger than one has other members too. The
/// capacity of a ring buffer is part of its value.
template <class T>
concept hides_members =
    (std::ranges::contiguous_range<T&> &&
     std::same_as<std::ranges::iterator_t<T&>, typename std::vector<element_of<T>>::iterator> &&
     sizeof(T) > sizeof(std::vector<element_of<T>>)) ||
    requires(T& ring) { ring.set_capacity(1); };

/// A set or a map that needs its receiver's comparison or hash, since a new one would be unset.
template <class T>
concept has_stateful_order = requires { requires !std::is_empty_v<typename T::key_compare>; } ||
                             requires { requires !std::is_empty_v<typename T::hasher>; };

/// A range that can be made anew from its elements alone.
template <class T>
concept container =
    of_kind<T, type_kind::range> && !view_data<T> && !hides_members<T> &&
    (resizable_data<T> || (has_keys<T> && requires(T& data) { data.clear(); }) ||
     requires(T& data, element_of<T> item) { data.clear(), data.push_back(std::move(item)); });

/// A temporary that is certain to hold its data, which a range of an unknown class is not.
template <class Data>
concept self_contained_data =
    owning_data<Data> && (container<Data> || transmittable<std::remove_cvref_t<Data>>);

template <class T>
constexpr auto check_default_constructor() noexcept {
  if constexpr (!std::is_default_constructible_v<T>) misuse::no_default_constructor<T>();
}

template <class T>
constexpr auto check_can_be_made() noexcept {
  if constexpr (view_data<T>) {
    misuse::view_received<T>();
  } else if constexpr (mapped_data<T>) {
    if constexpr (!resizable_data<T>) misuse::shape_unknown<T>();
  } else if constexpr (!container<T> || has_stateful_order<T>) {
    misuse::hidden_members<T>();
  }
}

template <class Range>
std::size_t length_of(Range& range) {
  if constexpr (mapped_data<Range>) {
    return std::ranges::size(view_of(range));
  } else {
    return static_cast<std::size_t>(std::ranges::distance(range));
  }
}

/// Resizes a container. Its values are unspecified afterwards, unless the size stays as it is.
template <class Container>
void set_size(Container& data, std::size_t size) {
  if (length_of(data) == size) return;
  if constexpr (mapped_data<Container>) {
    buffer_map<Container>::resize(data, size);
  } else {
    data.resize(size);
  }
  if (length_of(data) != size) refuse_resize(size, length_of(data));
}

template <class Container, class Items>
void assign_items(Container& data, Items& items) {
  set_size(data, items.size());
  auto source = items.begin();
  for (auto&& each : data) each = std::move(*source++);
}

/// Keeps the first `size` values. `std::valarray` and Eigen's vectors, whose `resize` would discard
/// them, have no `erase`.
template <class Container>
void cut_to(Container& data, std::size_t size) {
  if constexpr (mapped_data<Container>) {
    if (length_of(data) == size) return;
    std::vector<std::byte> kept(size * state_of<element_of<Container>>().size);
    pack(buffer_of(data), 0, kept);
    set_size(data, size);
    unpack(kept, buffer_of(data), 0);
  } else if constexpr (requires { data.erase(data.begin(), data.end()); }) {
    data.resize(size);
  } else if (length_of(data) != size) {
    std::vector<element_of<Container>> kept;
    kept.reserve(size);
    for (auto at = std::ranges::begin(data); kept.size() != size; ++at) {
      kept.push_back(std::move(*at));
    }
    assign_items(data, kept);
  }
}

}  // namespace mpixx::detail
