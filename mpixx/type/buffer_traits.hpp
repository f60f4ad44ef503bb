// What the native API accepts as data, and what it knows of each kind at compile time.
//
// The range concepts come with <span>, which is defined in terms of them, at a fraction of the
// compile time of <ranges>.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

#include "mpixx/type/buffer.hpp"
#include "mpixx/type/datatype.hpp"
#include "mpixx/type/type_map.hpp"

namespace mpixx {

/// Data that a datatype describes at run time: `count` elements of `type` at `address`.
template <class T>
class typed_span {
 public:
  /// Commits the type.
  typed_span(T* address, std::int64_t count, datatype type)
      : address_{address}, count_{count}, type_{std::move(type)} {
    if (!type_.committed()) type_.commit();
  }

  [[nodiscard]] T* address() const noexcept { return address_; }
  [[nodiscard]] std::int64_t count() const noexcept { return count_; }
  [[nodiscard]] const datatype& type() const noexcept { return type_; }

 private:
  T* address_;
  std::int64_t count_;
  datatype type_;
};

/// Gives a value to a pending send, which could otherwise only borrow it. A container that is moved
/// in is owned anyway, and stays what it is.
template <class T>
[[nodiscard]] auto owned(T value) {
  if constexpr (std::ranges::range<T> && !transmittable<T>) {
    static_assert(!std::ranges::view<T>,
                  "mpixx: a view cannot be owned, since it has no elements of its own");
    return value;
  } else {
    return std::array<T, 1>{std::move(value)};
  }
}

namespace detail {

// `Data` is as a forwarding reference deduces it: a reference for an lvalue, and else no reference.

template <class T>
inline constexpr bool is_typed_span = false;
template <class T>
inline constexpr bool is_typed_span<typed_span<T>> = true;

template <class Data>
concept described_data = is_typed_span<std::remove_cvref_t<Data>>;
template <class Data>
concept range_data = std::ranges::input_range<Data&>;
/// A `std::mdspan` with strides, or anything that has these members of it.
template <class Data>
concept multidimensional_data = !range_data<Data> && requires(Data& data) {
  requires std::is_pointer_v<std::remove_cvref_t<decltype(data.data_handle())>>;
  data.extent(data.rank() - 1);
  data.stride(data.rank() - 1);
};
template <class Data>
concept value_data = !range_data<Data> && !described_data<Data> && !multidimensional_data<Data>;
template <class Data>
concept contiguous_data = std::ranges::contiguous_range<Data&> && std::ranges::sized_range<Data&>;

/// range-v3's views have a base of their own, which its injected name finds without its headers.
template <class Data>
concept view_data = std::ranges::view<std::remove_cvref_t<Data>> || multidimensional_data<Data> ||
                    requires { typename std::remove_cvref_t<Data>::view_base; };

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
concept resizable_data = range_data<Data> && requires(Data& data) { data.resize(std::size_t{}); };

template <class Data>
struct data_traits {
  using element = std::remove_cvref_t<Data>;
  static constexpr bool writable = !std::is_const_v<std::remove_reference_t<Data>>;
};

template <multidimensional_data Data>
struct data_traits<Data> {
  using stored = std::remove_reference_t<decltype(*std::declval<Data&>().data_handle())>;
  using element = std::remove_cv_t<stored>;
  static constexpr bool writable = !std::is_const_v<stored>;
  static constexpr bool repeatable = true;
  static constexpr bool addressable = true;
};

template <described_data Data>
struct data_traits<Data> {
  using element = void;
  static constexpr bool writable =
      !std::is_const_v<std::remove_pointer_t<decltype(std::declval<Data&>().address())>>;
};

template <range_data Data>
struct data_traits<Data> {
  using element = std::ranges::range_value_t<Data&>;
  using reference = std::ranges::range_reference_t<Data&>;
  /// A proxy may be written through. An element that is returned by value would only be dropped.
  static constexpr bool writable =
      std::is_lvalue_reference_v<reference>
          ? std::ranges::forward_range<Data&> &&
                !std::is_const_v<std::remove_reference_t<reference>>
          : std::ranges::forward_range<Data&> &&
                !std::is_same_v<std::remove_cvref_t<reference>, element> &&
                std::is_assignable_v<reference, const element&>;
  /// It can be visited more than once.
  static constexpr bool repeatable = std::ranges::forward_range<Data&>;
  /// The elements lie in memory where they can be found again, perhaps at regular distances.
  static constexpr bool addressable = repeatable && std::is_lvalue_reference_v<reference> &&
                                      std::is_same_v<std::remove_cvref_t<reference>, element>;
};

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

/// `void` for a `typed_span`.
template <class Data>
using element_of = typename data_traits<Data>::element;

/// Data that is one buffer as it stands.
template <class Data>
concept direct_data = value_data<Data> || described_data<Data> || contiguous_data<Data>;

template <direct_data Data>
buffer buffer_of(Data& data) {
  if constexpr (described_data<Data>) {
    return checked_buffer(data.address(), data.count(), data.type().state());
  } else if constexpr (range_data<Data>) {
    return {std::ranges::data(data), static_cast<std::int64_t>(std::ranges::size(data)),
            state_of<element_of<Data>>()};
  } else {
    return {std::addressof(data), 1, state_of<element_of<Data>>()};
  }
}

}  // namespace detail
}  // namespace mpixx
