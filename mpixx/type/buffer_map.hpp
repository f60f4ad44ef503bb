// How a program says where the elements of a container lie. The maps for Eigen, Kokkos and Thrust
// recognise their classes by their members, so they need none of those libraries' headers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

#include "mpixx/type/strided_span.hpp"

namespace mpixx {

/// The customisation point that makes any container a buffer, which travels with no copy:
///
///     template <> struct mpixx::buffer_map<field> {
///       static auto view(auto& f) { return std::span{f.raw(), f.cells()}; }
///       static void resize(field& f, std::size_t cells) { f.reallocate(cells); }
///     };
///
/// `view` takes the container, const or not, and gives a `std::span`, a `strided_span` or another
/// view. `resize` is optional, and takes one extent for each dimension of that view.
template <class T>
struct buffer_map {
  using is_not_specialised = void;
};

namespace detail {

/// Eigen's vectors are ranges. A small matrix that is stored in columns is an array.
template <class T>
concept eigen_matrix = requires(const T& matrix) {
  typename T::PlainObject;
  matrix.data(), matrix.rowStride(), matrix.colStride();
  requires !T::IsVectorAtCompileTime;
  requires !std::is_base_of_v<typename T::PlainObject, T> ||
               (sizeof(T) == sizeof(typename T::PlainObject) &&
                (T::SizeAtCompileTime < 0 || T::IsRowMajor != 0));
};

template <class T>
concept kokkos_view = requires(const T& view) {
  typename T::memory_space;
  typename std::index_sequence<std::size_t{T::rank}>;
  view.data(), view.extent(0), view.stride(0), view.span_is_contiguous();
  requires sizeof(T) == sizeof(typename T::const_type);
};

template <class Result, class Owner>
Owner owner_of(Result (Owner::*member)() const);

/// A vector whose `data()` wraps an address that the host may be unable to read.
template <class T>
concept thrust_vector = requires(T& vector) {
  typename T::allocator_type;
  { vector.data().get() } -> std::same_as<typename T::value_type*>;
  vector.capacity();
  requires sizeof(T) == sizeof(owner_of(&T::capacity));
};

}  // namespace detail

/// A matrix travels column by column, whichever way it is stored.
template <detail::eigen_matrix T>
struct buffer_map<T> {
  static auto view(auto& matrix) {
    return strided_span<std::remove_pointer_t<decltype(matrix.data())>, 2>{
        matrix.data(), {matrix.cols(), matrix.rows()}, {matrix.colStride(), matrix.rowStride()}};
  }
  static void resize(T& matrix, std::int64_t columns, std::int64_t rows)
    requires std::is_base_of_v<typename T::PlainObject, T>
  {
    const auto allows = [](std::int64_t wanted, int fixed, int most) {
      return (fixed < 0 || wanted == fixed) && (most < 0 || wanted <= most);
    };
    if (allows(rows, T::RowsAtCompileTime, T::MaxRowsAtCompileTime) &&
        allows(columns, T::ColsAtCompileTime, T::MaxColsAtCompileTime)) {
      matrix.resize(rows, columns);
    }
  }
};

/// A view travels with its last index running fastest, whatever its layout.
template <detail::kokkos_view T>
struct buffer_map<T> {
  static auto view(const T& kokkos) {
    constexpr std::size_t rank{T::rank};
    if constexpr (rank == 0) {
      return std::span{kokkos.data(), kokkos.data() != nullptr ? 1U : 0U};
    } else {
      return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
        return strided_span<std::remove_pointer_t<decltype(kokkos.data())>, rank>{
            kokkos.data(),
            {static_cast<std::int64_t>(kokkos.extent(Index))...},
            {static_cast<std::int64_t>(kokkos.stride(Index))...}};
      }(std::make_index_sequence<rank>{});
    }
  }
};

template <detail::thrust_vector T>
struct buffer_map<T> {
  static auto view(auto& vector) { return std::span{vector.data().get(), vector.size()}; }
  static void resize(T& vector, std::size_t size) { vector.resize(size); }
};

}  // namespace mpixx
