// Divides the data of native calls among ranks, by counts that it checks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "mpixx/comm/arguments.hpp"
#include "mpixx/comm/detail/blocks.hpp"
#include "mpixx/comm/detail/queries.hpp"
#include "mpixx/type/detail/bound_buffer.hpp"

namespace mpixx::detail {

[[noreturn]] void refuse_division(std::int64_t elements, std::size_t parts);
[[noreturn]] void refuse_block_size(const buffer& own, const buffer& block);
[[noreturn]] void refuse_key(std::int64_t key, std::size_t ranks);

/// Divides a buffer equally, and refuses a remainder.
blocks equal_blocks(const buffer& whole, std::size_t parts);
/// Within one group, every block is also as large as this rank's own.
blocks blocks_like(const comm_state& comm, const buffer& own, const buffer& whole,
                   std::size_t parts);

/// Divides elements equally among parts, and refuses a remainder.
counts equal_counts(std::int64_t elements, std::size_t parts);

/// Gives the first of equal partitions, and refuses a remainder.
buffer first_partition(const buffer& whole, int partitions);

// These four refuse a wrong number of counts, and negative ones.

/// Gives the number of elements that a buffer needs for these counts.
std::size_t elements_needed(const counts& shares, std::size_t parts);
/// Divides a buffer by counts, and refuses a block that does not lie in it.
blocks counted_blocks(const buffer& whole, const counts& shares, std::size_t parts);
/// Gives the index of each part's first element, and refuses a part that ends past `elements`.
unchecked::vector<std::int64_t> starts_of(const counts& shares, std::size_t parts,
                                          std::int64_t elements);

/// Gives the bytes in `rank`'s part of a reduction, whose parts follow each other.
std::size_t share_of(const buffer& whole, const counts& shares, int parts, int rank);

/// A block for each of several buffers that the caller keeps.
template <data_use Use, class Parts>
blocks listed_blocks(Parts& parts) {
  using part = std::ranges::range_reference_t<Parts&>;
  static_assert(direct_data<part> && bound_buffer<part, Use>::dispensable,
                "mpixx: each rank's part is a value, a contiguous range or a typed_span");
  static_assert(!has_keys<Parts>, "mpixx: these parts go to ranks by their position, not by a key");
  unchecked::vector<when_used<buffer, Parts>> listed;
  if constexpr (std::ranges::sized_range<Parts&>) listed.reserve(std::ranges::size(parts));
  for (auto&& each : parts) listed.push_back(buffer_of(each));
  return blocks{std::move(listed)};
}

/// Counts the elements that a rank announces to the others. The data must be sized, or readable
/// twice.
template <class Data>
std::int64_t element_count(Data& data) {
  if constexpr (multidimensional_data<Data>) {
    return count_elements(data);
  } else if constexpr (mapped_data<Data>) {
    auto view = view_of(data);
    return element_count(view);
  } else if constexpr (range_data<Data>) {
    if constexpr (!data_traits<Data&>::repeatable &&
                  (!std::ranges::sized_range<Data&> || chunked_data<Data>)) {
      misuse::single_pass<Data>();
    }
    if constexpr (chunked_data<Data>) {
      std::int64_t count = 0;
      for (auto&& chunk : data) count += element_count(chunk);
      return count;
    } else {
      return static_cast<std::int64_t>(std::ranges::distance(data));
    }
  } else {
    return 1;
  }
}

/// Copies the sizes, so that a pending collective can keep them.
unchecked::vector<std::int64_t> sizes_in(const counts& shares);

/// The number of elements in each of a range of parts.
template <class Parts>
unchecked::vector<std::int64_t> sizes_of_parts(Parts& parts) {
  unchecked::vector<std::int64_t> sizes;
  // NOLINTNEXTLINE(performance-inefficient-vector-operation): the range may have no size.
  for (auto&& part : parts) sizes.push_back(buffer_of(part).count());
  return sizes;
}

}  // namespace mpixx::detail
