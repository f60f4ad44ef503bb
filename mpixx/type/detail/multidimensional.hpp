// Reaches the elements of a view like std::mdspan, whatever its layout and its accessor.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>

namespace mpixx::detail {

template <class View>
concept has_accessor =
    requires(const View& view) { view.accessor(); } || requires { typename View::accessor_type; };

/// Whether `element_at` can give what the view itself would.
template <class View>
concept has_reachable_elements =
    requires(const View& view) { view.accessor().access(view.data_handle(), 0); } ||
    requires(const View& view) { (typename View::accessor_type{}).access(view.data_handle(), 0); } ||
    (!has_accessor<View> && requires(const View& view) { view.data_handle()[0]; } &&
     !requires { requires !std::is_reference_v<typename View::reference>; });

/// Whether the accessor is the one that the view's template takes by default.
template <class View>
inline constexpr bool has_plain_accessor = !has_accessor<View>;
template <template <class...> class Span, class T, class Extents, class Layout, class Accessor>
  requires requires { typename Span<T, Extents, Layout>; }
inline constexpr bool has_plain_accessor<Span<T, Extents, Layout, Accessor>> =
    std::is_same_v<Span<T, Extents, Layout>, Span<T, Extents, Layout, Accessor>>;

template <class View>
concept has_strides = View::rank() != 0 && !requires { requires !View::is_always_strided(); };

/// A view whose pointer and strides say all that there is to know of its elements.
template <class View>
concept strided_memory =
    has_plain_accessor<std::remove_cvref_t<View>> && has_strides<std::remove_cvref_t<View>> &&
    std::is_pointer_v<std::remove_cvref_t<decltype(std::declval<View&>().data_handle())>>;

template <class View>
using indices_of = std::array<std::size_t, View::rank()>;

template <class View>
decltype(auto) element_at(const View& view, const indices_of<View>& indices) {
  std::ptrdiff_t offset = 0;
  if constexpr (requires { view.mapping(); }) {
    offset = static_cast<std::ptrdiff_t>(std::apply(view.mapping(), indices));
  } else {
    for (std::size_t each = 0; each != indices.size(); ++each) {
      offset += static_cast<std::ptrdiff_t>(indices[each] * view.stride(each));
    }
  }
  if constexpr (requires { view.accessor(); }) {
    return view.accessor().access(view.data_handle(), offset);
  } else if constexpr (has_accessor<View>) {
    return typename View::accessor_type{}.access(view.data_handle(), offset);
  } else {
    return view.data_handle()[offset];
  }
}

template <class View>
using reference_of = decltype(element_at(std::declval<const View&>(), {}));

template <class View>
struct value_of : std::remove_cvref<reference_of<View>> {};
template <class View>
  requires requires { typename View::value_type; }
struct value_of<View> : std::remove_cv<typename View::value_type> {};

template <class View>
std::int64_t count_elements(const View& view) {
  std::int64_t count = 1;
  for (std::size_t each = 0; each != View::rank(); ++each) {
    count *= static_cast<std::int64_t>(view.extent(each));
  }
  return count;
}

/// Visits the elements with the last index running fastest, for as long as `action` gives true.
template <class View, class Action>
bool visit_by_index(const View& view, Action& action) {
  indices_of<View> indices{};
  for (std::int64_t left = count_elements(view); left != 0; --left) {
    auto&& element = element_at(view, indices);
    if (!action(element)) return false;
    for (std::size_t each = indices.size(); each-- != 0; indices[each] = 0) {
      if (++indices[each] != static_cast<std::size_t>(view.extent(each))) break;
    }
  }
  return true;
}

}  // namespace mpixx::detail
