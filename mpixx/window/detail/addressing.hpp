// How an access names its data and its target.
#pragma once

#include <cstdint>
#include "mpixx/type/detail/buffer_traits.hpp"

namespace mpixx::detail {

/// Only a borrowed view, such as a `std::span`, is used after its call returns. Other data is often
/// declared after its epoch, and so is destroyed before the epoch completes.
template <class Data>
concept lent_to_epoch = direct_data<Data> && std::ranges::borrowed_range<std::remove_cvref_t<Data>>;

/// In a dynamic window of elements of `Size` bytes, an index stands for an address, and the next
/// index for the next element. An address need not be a multiple of the size, so each remainder has
/// a range of indices of its own.
template <std::int64_t Size>
struct dynamic_index {
  static constexpr std::int64_t per_remainder = INT64_MAX / Size;

  static std::int64_t of(std::int64_t address) noexcept {
    return address % Size * per_remainder + address / Size;
  }
  static std::int64_t address(std::int64_t index) noexcept {
    return index % per_remainder * Size + index / per_remainder;
  }
};

template <class Label, class>
using for_each_target = Label;

}  // namespace mpixx::detail
