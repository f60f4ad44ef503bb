// What the native API accepts as data, and what it knows of each kind at compile time.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

#include "mpixx/type/datatype.hpp"
#include "mpixx/type/detail/buffer.hpp"
#include "mpixx/type/detail/multidimensional.hpp"
#include "mpixx/type/transmittable.hpp"
#include "mpixx/type/typed_span.hpp"

namespace mpixx::detail {

// `Data` is as a forwarding reference deduces it: a reference for an lvalue, and else no reference.

template <class T>
inline constexpr bool is_typed_span = false;
template <class T>
inline constexpr bool is_typed_span<typed_span<T>> = true;

template <class Data>
concept described_data = is_typed_span<std::remove_cvref_t<Data>>;
/// An array is taken as its items if it has `begin` and `end`, and else as one value.
template <class Data>
concept range_data =
    (of_kind<Data, type_kind::range> || fixed_array<Data>) && std::ranges::input_range<Data&>;
template <class Data>
concept multidimensional_data = of_kind<Data, type_kind::multidimensional>;
template <class Data>
concept mapped_data = of_kind<Data, type_kind::mapped>;
template <class Data>
concept value_data = !range_data<Data> && !described_data<Data> && !multidimensional_data<Data> &&
                     !mapped_data<Data>;

template <mapped_data Data>
auto view_of(Data& data) {
  return buffer_map<std::remove_cv_t<Data>>::view(data);
}
template <class Data>
using mapped_view = decltype(view_of(std::declval<Data&>()));

template <class Data>
struct data_traits;

/// The iterators of Eigen's vectors do not say when they are contiguous.
template <class Data>
concept contiguous_data =
    range_data<Data> && std::ranges::sized_range<Data&> &&
    (std::ranges::contiguous_range<Data&> || fixed_array<Data> || requires(Data& data) {
      requires std::remove_cvref_t<Data>::InnerStrideAtCompileTime == 1;
      data.data();
    });

/// A range that frees nothing and cannot be made from nothing is a view too, as `Eigen::Map` is.
template <class T>
concept owns_nothing = std::is_trivially_destructible_v<T> && !std::is_default_constructible_v<T>;

/// A mapped class whose elements can be written even if it is const shares them, as Kokkos's do.
template <class Data, class Plain = std::remove_cvref_t<Data>>
concept view_data =
    multidimensional_data<Data> ||
    (of_kind<Data, type_kind::range> && (declared_view<Plain> || owns_nothing<Plain>)) ||
    (mapped_data<Data> && (owns_nothing<Plain> || data_traits<const Plain&>::writable));

/// A view that makes views, as `chunk` does. Their elements travel one after another.
template <class Data>
concept chunked_data = range_data<Data> && view_data<Data> &&
                       !std::is_reference_v<std::ranges::range_reference_t<Data&>> &&
                       range_data<std::ranges::range_reference_t<Data&>> &&
                       view_data<std::ranges::range_reference_t<Data&>>;

/// A temporary that holds its data, so that whoever takes it over owns the data.
template <class Data>
concept owning_data = !std::is_reference_v<Data> && !described_data<Data> && !view_data<Data>;

template <class Data>
concept resizable_data =
    (of_kind<Data, type_kind::range> && !view_data<Data> && requires(Data& data) {
      data.resize(std::size_t{});
    }) || (mapped_data<Data> && contiguous_data<mapped_view<Data>> && requires(Data& data) {
      buffer_map<std::remove_cvref_t<Data>>::resize(data, std::size_t{});
    });

template <class Data>
struct data_traits {
  using element = std::remove_cvref_t<Data>;
  static constexpr bool writable = !std::is_const_v<std::remove_reference_t<Data>>;
};

/// The traits of elements that are reached as a `Reference`.
template <class Element, class Reference, bool Repeatable>
struct element_traits {
  using element = Element;
  /// It can be visited more than once.
  static constexpr bool repeatable = Repeatable;
  /// A proxy may be written through. An element that is returned by value would only be dropped.
  static constexpr bool writable =
      repeatable && (std::is_lvalue_reference_v<Reference>
                         ? !std::is_const_v<std::remove_reference_t<Reference>>
                         : !std::is_same_v<std::remove_cvref_t<Reference>, element> &&
                               std::is_assignable_v<Reference, const element&>);
  /// The elements lie in memory where they can be found again, perhaps at regular distances.
  static constexpr bool addressable = repeatable && std::is_lvalue_reference_v<Reference> &&
                                      std::is_same_v<std::remove_cvref_t<Reference>, element>;
};

template <multidimensional_data Data>
struct data_traits<Data> : element_traits<typename value_of<std::remove_cvref_t<Data>>::type,
                                          reference_of<std::remove_cvref_t<Data>>, true> {};

template <mapped_data Data>
struct data_traits<Data> : data_traits<mapped_view<Data>> {};

template <described_data Data>
struct data_traits<Data> {
  using element = void;
  static constexpr bool writable =
      !std::is_const_v<std::remove_pointer_t<decltype(std::declval<Data&>().address())>>;
};

template <range_data Data>
struct data_traits<Data>
    : element_traits<std::ranges::range_value_t<Data&>, std::ranges::range_reference_t<Data&>,
                     std::ranges::forward_range<Data&>> {};

template <chunked_data Data>
struct data_traits<Data> {
  using chunk = data_traits<std::ranges::range_reference_t<Data&>>;
  using element = typename chunk::element;
  static constexpr bool repeatable = std::ranges::forward_range<Data&> && chunk::repeatable;
  /// A chunk that needs a destructor may own its elements, which then go with it.
  static constexpr bool lasting =
      repeatable && std::is_trivially_destructible_v<std::ranges::range_reference_t<Data&>>;
  static constexpr bool writable = lasting && chunk::writable;
  static constexpr bool addressable = lasting && chunk::addressable;
};

/// The type of the data's elements, or `void` for a `typed_span`.
template <class Data>
using element_of = typename data_traits<Data>::element;

/// Data that is one buffer as it stands.
template <class Data>
concept direct_data = value_data<Data> || described_data<Data> || contiguous_data<Data> ||
                      (mapped_data<Data> && contiguous_data<mapped_view<Data>>);

template <direct_data Data>
buffer buffer_of(Data& data) {
  if constexpr (described_data<Data>) {
    return checked_buffer(data.address(), data.count(), data.type().state());
  } else if constexpr (mapped_data<Data>) {
    auto view = view_of(data);
    return buffer_of(view);
  } else if constexpr (range_data<Data>) {
    return {std::ranges::data(data), static_cast<std::int64_t>(std::ranges::size(data)),
            state_of<element_of<Data>>()};
  } else {
    return {std::addressof(data), 1, state_of<element_of<Data>>()};
  }
}

}  // namespace mpixx::detail
