// Gives a container another size, with no assumption that its `resize` keeps its values.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "mpixx/type/detail/buffer_traits.hpp"

namespace mpixx::detail {

[[noreturn]] void refuse_resize(std::size_t wanted, std::size_t size);

template <class T>
concept has_keys = range_data<T> && requires { typename std::remove_cvref_t<T>::key_type; };
template <class T>
concept has_mapped_values =
    has_keys<T> && requires { typename std::remove_cvref_t<T>::mapped_type; };

/// A class that iterates over a `std::vector` and is larger than one has other members too.
template <class T>
concept hides_members =
    std::ranges::contiguous_range<T&> &&
    std::same_as<std::ranges::iterator_t<T&>, typename std::vector<element_of<T>>::iterator> &&
    sizeof(T) > sizeof(std::vector<element_of<T>>);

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
constexpr auto check_can_be_made() noexcept {
  static_assert(container<T>,
                "mpixx: this range may have members besides its elements, which would be lost. "
                "Specialise mpixx::type_map for it, or receive into storage of the right size");
}

template <class Range>
std::size_t length_of(Range& range) {
  return static_cast<std::size_t>(std::ranges::distance(range));
}

/// Resizes a container. Its values are unspecified afterwards, unless the size stays as it is.
template <class Container>
void set_size(Container& data, std::size_t size) {
  if (length_of(data) == size) return;
  data.resize(size);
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
  if constexpr (requires { data.erase(data.begin(), data.end()); }) {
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
