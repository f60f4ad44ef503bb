// Checks addresses against a dynamic window's regions.
#include "mpixx/core/rma/attached_regions.hpp"

#include <algorithm>
#include <iterator>

#include "mpixx/core/base/findings.hpp"
#include "mpixx/type/detail/copy.hpp"

namespace mpixx::detail {

void attached_regions::attach(const void* base, std::int64_t size) {
  const auto start = reinterpret_cast<std::uintptr_t>(base);
  const std::uint64_t end = start + static_cast<std::uint64_t>(size);
  if (size < 0 || end < start) fail(errc::size, "invalid size {} for attached memory", size);
  if (size == 0) {
    empty_.insert(start);
    return;
  }
  if (base == nullptr) fail(errc::base, "cannot attach {} bytes at the null address", size);
  if (const auto after = ends_.lower_bound(end); after != ends_.begin()) {
    if (const auto [other_start, other_end] = *std::prev(after); other_end > start) {
      tolerate("{:#x}..{:#x} overlaps {:#x}..{:#x}, which is attached already", start, end,
               other_start, other_end);
      overlapping_.emplace(start, end);
      return;
    }
  }
  ends_.emplace(start, end);
}

void attached_regions::detach(const void* base) {
  const auto start = reinterpret_cast<std::uintptr_t>(base);
  if (const auto found = empty_.find(start); found != empty_.end()) {
    empty_.erase(found);
  } else if (const auto extra = overlapping_.find(start); extra != overlapping_.end()) {
    // Of two regions with one start, the longer stays.
    if (const auto first = ends_.find(start);
        first != ends_.end() && first->second < extra->second) {
      ends_.erase(first);
    } else {
      overlapping_.erase(extra);
    }
  } else if (ends_.erase(start) == 0) {
    tolerate("no attached region starts at {:#x}\n  pass the address that was attached", start);
  }
}

/// A range may run through several adjacent regions.
bool attached_regions::covers(address_range wanted) const noexcept {
  for (const auto& [start, end] : overlapping_) {
    if (start <= wanted.start && wanted.start < end && wanted.size <= end - wanted.start)
      return true;
  }
  auto region = ends_.upper_bound(wanted.start);
  if (region == ends_.begin()) return false;
  std::uint64_t reached = std::prev(region)->second;
  const auto enough = [&] {
    return reached > wanted.start && reached - wanted.start >= wanted.size;
  };
  for (; !enough() && region != ends_.end() && region->first == reached; ++region) {
    reached = region->second;
  }
  return enough();
}

std::optional<address_range> attached_regions::find_unattached(std::int64_t address,
                                                               std::int64_t count,
                                                               const type_state& type) const {
  const auto range_at = [&](std::int64_t offset, std::uint64_t size) {
    return address_range{static_cast<std::uint64_t>(address) + static_cast<std::uint64_t>(offset),
                         size};
  };
  const auto [lower, upper] = footprint_of(count, type);
  if (lower == upper || covers(range_at(lower, upper - lower))) return std::nullopt;
  // One datatype may gather from several regions, with unattached memory between them.
  std::optional<address_range> missing;
  visit_runs(type, 0, count * type.size, [&](std::int64_t offset, std::size_t length) {
    if (!missing && !covers(range_at(offset, length))) missing = range_at(offset, length);
  });
  return missing;
}

std::string attached_regions::explain(address_range missing, int owner) const {
  constexpr int most_listed = 4;
  std::string listed = ends_.empty() ? " nothing" : "";
  int count = 0;
  for (const auto& [start, end] : ends_) {
    if (count++ == most_listed) {
      listed += text(" and {} more", ends_.size() - most_listed);
      break;
    }
    listed += text(" {:#x}..{:#x}", start, end);
  }
  return text(
      "address {:#x} ({} bytes) is not in memory that rank {} attached to this dynamic window\n"
      "  attached there:{}\n"
      "  in a dynamic window the displacement is the target's own address: get it there with "
      "MPI_Get_address",
      missing.start, missing.size, owner, listed);
}

}  // namespace mpixx::detail
