// A view of memory with several dimensions, for compilers that have no std::mdspan.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>

namespace mpixx {
namespace detail {

[[noreturn]] void refuse_extents(std::size_t dimension, std::int64_t first, std::int64_t extent,
                                 std::int64_t available);
/// Refuses a negative extent, and more elements than are `available`.
void check_extents(std::span<const std::int64_t> extents, std::size_t available);

}  // namespace detail

/// A view of an array with `Rank` dimensions. Like any view with the members of a `std::mdspan`, it
/// travels without a copy, last index fastest.
template <class T, std::size_t Rank>
class strided_span {
  static_assert(Rank >= 1, "mpixx: a strided_span has at least one dimension");

 public:
  /// One number for each dimension.
  using indices = std::array<std::int64_t, Rank>;

  strided_span() = default;
  /// Views the first elements of `memory`, in rows as in C.
  strided_span(std::span<T> memory, const indices& extents)
      : first_{memory.data()}, extents_{extents} {
    detail::check_extents(extents, memory.size());
    std::int64_t step = 1;
    for (std::size_t each = Rank; each-- != 0; step *= extents[each]) strides_[each] = step;
  }
  /// Views memory with any strides, which count elements.
  strided_span(T* first, const indices& extents, const indices& strides)
      : first_{first}, extents_{extents}, strides_{strides} {
    detail::check_extents(extents, INT64_MAX);
  }
  // NOLINTNEXTLINE(google-explicit-constructor): as with std::span.
  operator strided_span<const T, Rank>() const { return {first_, extents_, strides_}; }

  /// `rank`, `data_handle`, `extent` and `stride` mean what they do in `std::mdspan`.
  static constexpr std::size_t rank() noexcept { return Rank; }
  [[nodiscard]] T* data_handle() const noexcept { return first_; }
  [[nodiscard]] std::int64_t extent(std::size_t dimension) const { return extents_[dimension]; }
  [[nodiscard]] std::int64_t stride(std::size_t dimension) const { return strides_[dimension]; }

  /// Gives the element at these indices, which are not checked.
  template <std::integral... Index>
    requires(sizeof...(Index) == Rank)
  T& operator()(Index... index) const noexcept {
    std::size_t dimension = 0;
    std::int64_t offset = 0;
    ((offset += static_cast<std::int64_t>(index) * strides_[dimension++]), ...);
    return first_[offset];
  }

  /// Gives the part that starts at `first`. It refuses one that reaches outside this view.
  [[nodiscard]] strided_span block(const indices& first, const indices& extents) const {
    strided_span part = *this;
    part.extents_ = extents;
    for (std::size_t each = 0; each < Rank; ++each) {
      if (first[each] < 0 || extents[each] < 0 || extents[each] > extents_[each] - first[each]) {
        detail::refuse_extents(each, first[each], extents[each], extents_[each]);
      }
      part.first_ += first[each] * strides_[each];
    }
    return part;
  }

 private:
  T* first_ = nullptr;
  indices extents_{};
  indices strides_{};
};

}  // namespace mpixx
