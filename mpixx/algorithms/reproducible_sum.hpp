// A floating-point sum whose bits depend neither on the order of the terms nor on who holds them.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <ranges>
#include <span>

#include "mpixx/algorithms/detail/exact_sum.hpp"
#include "mpixx/algorithms/detail/one_group.hpp"

namespace mpixx {

/// Collectively adds the terms of all ranks exactly, and rounds once, to the nearest.
template <std::ranges::input_range Terms>
[[nodiscard]] auto reproducible_sum(const communicator& comm, Terms&& terms) {
  using real = std::ranges::range_value_t<Terms>;
  static_assert(std::same_as<real, double> || std::same_as<real, float>,
                "mpixx: reproducible_sum adds a range of double or of float");
  detail::exact_sum sum;
  if constexpr (std::ranges::contiguous_range<Terms> && std::ranges::sized_range<Terms>) {
    sum.add(std::span<const real>{std::ranges::data(terms), std::ranges::size(terms)});
  } else {
    std::array<real, 1024> block;
    auto next = std::ranges::begin(terms);
    for (const auto end = std::ranges::end(terms); next != end;) {
      std::size_t size = 0;
      for (; size < block.size() && next != end; ++next) block[size++] = *next;
      sum.add(std::span<const real>{block.data(), size});
    }
  }
  detail::one_group(comm, "reproducible_sum").allreduce(sum.words(), std::plus{}, in_place);
  if constexpr (std::same_as<real, float>) {
    return sum.to_float();
  } else {
    return sum.to_double();
  }
}

}  // namespace mpixx
