// Finds out whether the elements of a view lie at regular distances, and visits them if not.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "mpixx/type/detail/buffer_traits.hpp"

namespace mpixx::detail {

/// What a call needs of the buffer's type.
enum class buffer_shape : std::uint8_t {
  any,
  elementwise,  ///< The buffer's count is the number of elements.
  packed,       ///< Its type is that of the elements, too.
};

/// Nested loops over memory, which grow as rows of elements are added.
class view_shape {
 public:
  /// `count` things, each `stride` bytes after the one before.
  struct axis {
    std::int64_t count = 0;
    std::int64_t stride = 0;
    friend bool operator==(const axis&, const axis&) = default;
  };
  static constexpr std::size_t most_axes = 10;

  explicit view_shape(const type_state& element) noexcept : element_{element} {}

  /// Adds a row of elements, and says whether the rows so far are regular.
  bool add_row(const void* first, axis row) noexcept;
  /// Whether the last row lies inside an object, as it does in a `std::views::single`.
  [[nodiscard]] bool last_row_is_in(const void* object, std::size_t size) const noexcept;
  /// Takes the loops themselves, outermost first, in place of rows.
  bool assign(const void* first, std::span<const axis> loops) noexcept;

  /// Whether the host can read the first element, if there is one.
  [[nodiscard]] bool is_on_host() const noexcept {
    return buffer{first_, 1, byte_type()}.is_host_run();
  }

  /// The elements where they lie, if a buffer of that shape can describe them. `keeper` then holds
  /// its type. Refuses device memory that would have to be gathered.
  std::optional<buffer> in_place(bool regular, buffer_shape wanted, datatype& keeper);

 private:
  bool end_row() noexcept;
  bool step_to(std::int64_t row) noexcept;
  bool ends_evenly() noexcept;
  void merge_axes() noexcept;

  const type_state& element_;
  const void* first_ = nullptr;
  std::array<axis, most_axes> axes_;  ///< Innermost first.
  std::size_t rank_ = 0;
  std::array<std::int64_t, most_axes>
      position_{};             ///< The last row's index on each axis but the ends.
  std::int64_t last_row_ = 0;  ///< The last row's distance from `first_`.
  std::int64_t open_row_ = 0;  ///< The distance from `first_` of a row that may still grow.
  axis open_;
  bool from_rows_ = true;
};

inline std::int64_t distance_between(const void* first, const void* second) noexcept {
  return static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(second) -
                                   reinterpret_cast<std::uintptr_t>(first));
}

template <multidimensional_data View>
auto loops_of(const View& view) {
  constexpr std::int64_t width = sizeof(*view.data_handle());
  std::array<view_shape::axis, View::rank()> loops;
  for (std::size_t each = 0; each < loops.size(); ++each) {
    loops[each] = {static_cast<std::int64_t>(view.extent(each)),
                   static_cast<std::int64_t>(view.stride(each)) * width};
  }
  return loops;
}

[[noreturn]] void refuse_changed_view();

/// Finds a view's shape. It compares addresses, and reads no element.
template <class View>
bool trace(View& view, view_shape& shape) {
  constexpr std::int64_t width = sizeof(element_of<View&>);
  if constexpr (multidimensional_data<View>) {
    if constexpr (strided_memory<View>) {
      return shape.assign(view.data_handle(), loops_of(view));
    } else {
      const auto add = [&](auto& each) { return shape.add_row(std::addressof(each), {1, width}); };
      return visit_by_index(view, add);
    }
  } else if constexpr (chunked_data<View>) {
    for (auto&& chunk : view) {
      if (!trace(chunk, shape) || shape.last_row_is_in(&chunk, sizeof chunk)) return false;
    }
    return true;
  } else if constexpr (contiguous_data<View>) {
    return shape.add_row(std::ranges::data(view), {std::ranges::distance(view), width});
  } else {
    const auto end = std::ranges::end(view);
    for (auto at = std::ranges::begin(view); at != end;) {
      const void* const first = std::addressof(*at);
      const auto offset = [&] { return distance_between(first, std::addressof(*at)); };
      view_shape::axis row{1, ++at != end ? offset() : width};
      for (; at != end && offset() == row.count * row.stride; ++at) ++row.count;
      if (!shape.add_row(first, row)) return false;
    }
    return true;
  }
}

/// Visits the elements in the order in which they travel, for as long as `action` gives true.
template <class View, class Action>
bool visit_elements(View& view, Action action) {
  if constexpr (multidimensional_data<View>) {
    return visit_by_index(view, action);
  } else {
    for (auto&& each : view) {
      if constexpr (chunked_data<View>) {
        if (!visit_elements(each, action)) return false;
      } else {
        if (!action(each)) return false;
      }
    }
    return true;
  }
}

}  // namespace mpixx::detail
