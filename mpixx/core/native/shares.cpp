// Checks counts and displacements against their buffers.
#include "mpixx/comm/detail/shares.hpp"

#include <algorithm>

#include "mpixx/core/base/fail.hpp"

namespace mpixx::detail {
namespace {

/// Visits each part's first element and size, and gives the end of the furthest.
template <class Visit>
std::int64_t visit_parts(const counts& shares, std::size_t parts, Visit visit) {
  const auto sizes = shares.sizes();
  const auto displacements = shares.displacements();
  if (sizes.size() != parts || (!displacements.empty() && displacements.size() != parts)) {
    fail(errc::count, "{} counts and {} displacements were given for {} ranks", sizes.size(),
         displacements.size(), parts);
  }
  std::int64_t end = 0;
  std::int64_t furthest = 0;
  for (std::size_t each = 0; each < parts; ++each) {
    const std::int64_t first = displacements.empty() ? end : displacements[each];
    if (first < 0 || sizes[each] < 0 || __builtin_add_overflow(first, sizes[each], &end)) {
      fail(errc::count, "part {} has the invalid count {} or displacement {}", each, sizes[each],
           first);
    }
    visit(first, sizes[each]);
    furthest = std::max(furthest, end);
  }
  return furthest;
}

void check_part(std::size_t part, std::int64_t first, std::int64_t size, std::int64_t elements) {
  if (size != 0 && first + size > elements) {
    fail(errc::count, "part {} is elements {} to {}, but the buffer has only {}", part, first,
         first + size - 1, elements);
  }
}

}  // namespace

void refuse_division(std::int64_t elements, std::size_t parts) {
  fail(errc::count,
       "{} elements do not divide evenly among {} ranks\n"
       "  for parts of different sizes, use the collective's `v` form",
       elements, parts);
}

void refuse_block_size(const buffer& own, const buffer& block) {
  fail(errc::count,
       "this rank's own part has {} bytes, but the buffer of all ranks has {} for each\n"
       "  give storage of exactly the right size: it is never resized",
       own.size, block.size);
}

void refuse_key(std::int64_t key, std::size_t ranks) {
  fail(errc::rank, "the map has the key {}, but the ranks to send to are 0 to {}", key, ranks - 1);
}

blocks equal_blocks(const buffer& whole, std::size_t parts) {
  if (parts == 0) return {};
  const auto count = static_cast<std::size_t>(whole.count());
  if (count % parts != 0) refuse_division(whole.count(), parts);
  return blocks{buffer{whole.base, static_cast<std::int64_t>(count / parts), *whole.type}};
}

blocks blocks_like(const comm_state& comm, const buffer& own, const buffer& whole,
                   std::size_t parts) {
  blocks result = equal_blocks(whole, parts);
  if (parts != 0 && !is_intercommunicator(comm) && own.size * parts != whole.size) {
    refuse_block_size(own, result[0]);
  }
  return result;
}

std::size_t elements_needed(const counts& shares, std::size_t parts) {
  return static_cast<std::size_t>(visit_parts(shares, parts, [](std::int64_t, std::int64_t) {}));
}

blocks counted_blocks(const buffer& whole, const counts& shares, std::size_t parts) {
  std::vector<buffer> listed;
  listed.reserve(parts);
  visit_parts(shares, parts, [&](std::int64_t first, std::int64_t size) {
    check_part(listed.size(), first, size, whole.count());
    const std::int64_t offset = size == 0 ? 0 : first * whole.type->extent;
    listed.push_back(blocks::block_at(whole.base, offset, size, *whole.type));
  });
  return blocks{std::move(listed)};
}

counts equal_counts(std::int64_t elements, std::size_t parts) {
  if (parts == 0) return {};
  const auto ranks = static_cast<std::int64_t>(parts);
  if (elements % ranks != 0) refuse_division(elements, parts);
  return counts{std::vector(parts, elements / ranks)};
}

std::vector<std::int64_t> starts_of(const counts& shares, std::size_t parts,
                                    std::int64_t elements) {
  std::vector<std::int64_t> starts;
  visit_parts(shares, parts, [&](std::int64_t first, std::int64_t size) {
    check_part(starts.size(), first, size, elements);
    starts.push_back(size == 0 ? 0 : first);
  });
  return starts;
}

std::vector<std::int64_t> sizes_in(const counts& shares) {
  return {shares.sizes().begin(), shares.sizes().end()};
}

std::size_t share_of(const buffer& whole, const counts& shares, int parts, int rank) {
  if (!shares.displacements().empty()) fail(errc::arg, "reduce_scatter takes no displacements");
  return counted_blocks(whole, shares, static_cast<std::size_t>(parts))[rank].size;
}

buffer first_partition(const buffer& whole, int partitions) {
  if (partitions < 1 || whole.count() % partitions != 0) {
    fail(errc::count, "{} elements do not divide evenly into {} partitions", whole.count(),
         partitions);
  }
  return {whole.base, whole.count() / partitions, *whole.type};
}

}  // namespace mpixx::detail
