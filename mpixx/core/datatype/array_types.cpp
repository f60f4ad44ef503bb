// Subarrays and distributed arrays, built a dimension at a time from simpler constructors.
#include <algorithm>
#include <array>
#include <vector>

#include "mpixx/core/base/findings.hpp"
#include "mpixx/core/datatype/derived_type.hpp"
#include "mpixx/type/datatype.hpp"

namespace mpixx {
namespace {

using detail::checked_product;
using detail::fail;
using detail::tolerate;

/// Selects from `size` indices: `blocks` blocks of `length`, which start at `first` and lie
/// `period` apart, and then `tail` indices where the next block would start.
struct selection {
  std::int64_t size = 0;
  std::int64_t first = 0;
  std::int64_t length = 0;
  std::int64_t blocks = 1;
  std::int64_t period = 0;
  std::int64_t tail = 0;
};

datatype select(const selection& indices, const datatype& item) {
  const auto bytes = [&](std::int64_t items) { return checked_product(items, item.extent()); };
  const std::int64_t tail_start =
      indices.tail == 0 ? 0 : indices.first + indices.blocks * indices.period;
  const datatype whole_blocks =
      datatype::vector(indices.blocks, indices.length, indices.period, item);
  const datatype chosen = datatype::structure(std::array<std::int64_t, 2>{1, indices.tail},
                                              std::array{bytes(indices.first), bytes(tail_start)},
                                              std::array{whole_blocks, item});
  return datatype::resized(chosen, 0, bytes(indices.size));
}

datatype select_all(std::vector<selection> dimensions, array_order order, datatype item) {
  if (order != array_order::c && order != array_order::fortran) {
    fail(errc::arg, "order {} is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN",
         static_cast<int>(order));
  }
  if (order == array_order::c) std::ranges::reverse(dimensions);
  for (const selection& dimension : dimensions) item = select(dimension, item);
  return item;
}

void check_dimensions(datatype::counts sizes, std::initializer_list<std::size_t> other_lengths) {
  if (sizes.empty()) fail(errc::arg, "an array needs at least one dimension");
  for (const std::size_t length : other_lengths) {
    if (length != sizes.size()) {
      fail(errc::arg, "{} values were given for {} dimensions", length, sizes.size());
    }
  }
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] < 0) fail(errc::arg, "dimension {} has size {}: it must be positive", i, sizes[i]);
    if (sizes[i] == 0) tolerate("dimension {} has size 0", i);
  }
}

void check_grid(int size, int rank, std::span<const int> grid) {
  if (size < 1) fail(errc::arg, "the number of processes, {}, must be positive", size);
  if (rank < 0 || rank >= size) fail(errc::rank, "rank {} is not in 0..{}", rank, size - 1);
  std::int64_t processes = 1;
  for (const int length : grid) {
    if (length < 1) fail(errc::arg, "the process grid has a dimension of size {}", length);
    processes = checked_product(processes, length);
  }
  if (processes != size) {
    fail(errc::arg, "the process grid has {} processes, but the size given is {}", processes, size);
  }
}

/// The block length of a distribution. Every distribution is cyclic with some block length.
std::int64_t cycle_length(distribution kind, int argument, std::int64_t size, int processes) {
  if (kind == distribution::none || size == 0) return std::max<std::int64_t>(size, 1);
  if (kind != distribution::block && kind != distribution::cyclic) {
    fail(errc::arg, "distribution {} is not MPI_DISTRIBUTE_BLOCK, _CYCLIC or _NONE",
         static_cast<int>(kind));
  }
  const std::int64_t least = kind == distribution::block ? (size - 1) / processes + 1 : 1;
  if (argument == default_distribution) return least;
  if (argument < least) {
    fail(errc::arg,
         "blocks of {} cannot spread {} elements over {} processes\n"
         "  give at least {}, or MPI_DISTRIBUTE_DFLT_DARG",
         argument, size, processes, least);
  }
  return argument;
}

selection cyclic_share(std::int64_t size, std::int64_t length, int processes, int coordinate) {
  const std::int64_t whole_blocks = size / length;
  if (coordinate > whole_blocks) return {.size = size};
  const std::int64_t last_owner = whole_blocks % processes;
  return {.size = size,
          .first = coordinate * length,
          .length = length,
          .blocks = whole_blocks / processes + (coordinate < last_owner ? 1 : 0),
          .period = checked_product(length, processes),
          .tail = coordinate == last_owner ? size % length : 0};
}

template <class... Ranges>
void append(std::vector<std::int64_t>& numbers, const Ranges&... ranges) {
  const auto widen = [](auto value) { return static_cast<std::int64_t>(value); };
  (std::ranges::transform(ranges, std::back_inserter(numbers), widen), ...);
}

}  // namespace

datatype datatype::subarray(counts sizes, counts subsizes, counts starts, array_order order,
                            const datatype& old, count_form form) {
  check_dimensions(sizes, {subsizes.size(), starts.size()});
  std::vector<selection> dimensions;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (subsizes[i] == 0 && starts[i] > sizes[i]) {
      tolerate("in dimension {}, index {} lies beyond size {}", i, starts[i], sizes[i]);
    } else if (subsizes[i] < 0 || starts[i] < 0 || starts[i] > sizes[i] - subsizes[i]) {
      fail(errc::arg, "in dimension {}, {} elements from index {} on do not lie within size {}", i,
           subsizes[i], starts[i], sizes[i]);
    }
    dimensions.push_back({.size = sizes[i], .first = starts[i], .length = subsizes[i]});
  }
  detail::constructor_call arguments{combiner::subarray, form, {std::ssize(sizes)}, {old}};
  append(arguments.numbers, sizes, subsizes, starts, std::array{order});
  return detail::reported_as(std::move(arguments), select_all(std::move(dimensions), order, old));
}

datatype datatype::darray(int size, int rank, counts global_sizes,
                          std::span<const distribution> distributions,
                          std::span<const int> arguments, std::span<const int> grid,
                          array_order order, const datatype& old, count_form form) {
  check_dimensions(global_sizes, {distributions.size(), arguments.size(), grid.size()});
  check_grid(size, rank, grid);
  std::vector<selection> dimensions;
  int later_processes = size;  // The process grid is in row-major order whatever `order` is.
  for (std::size_t i = 0; i < grid.size(); ++i) {
    later_processes /= grid[i];
    const auto length = cycle_length(distributions[i], arguments[i], global_sizes[i], grid[i]);
    dimensions.push_back(
        cyclic_share(global_sizes[i], length, grid[i], rank / later_processes % grid[i]));
  }
  detail::constructor_call given{combiner::darray, form, {size, rank, std::ssize(grid)}, {old}};
  append(given.numbers, global_sizes, distributions, arguments, grid, std::array{order});
  return detail::reported_as(std::move(given), select_all(std::move(dimensions), order, old));
}

}  // namespace mpixx
