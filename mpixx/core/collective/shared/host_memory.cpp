// Allocates the collectives' shared memory from the arena, and maps it.
#include "mpixx/core/collective/shared/host_memory.hpp"

#include <algorithm>

#include "mpixx/core/base/system/limits.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/shm/shared_memory.hpp"

namespace mpixx::detail::collective {

host_memory& host_memory::of(lane& engine) noexcept try {
  // The memory is never unmapped, because static destructors may run collectives.
  static auto* const instance = new host_memory{engine};
  return *instance;
} catch (const std::exception& problem) {
  engine.end_job(problem);  // The other ranks could not learn of the failure.
}

host_memory::host_memory(lane& engine)
    : local_{engine.transports.local()},
      ranks_{engine.transports.processes().local_ranks()},
      headers_offset_{ranks_.size() * sizeof(buffer_table)},
      places_offset_{headers_offset_ + 2 * buffer_table::entries * ranks_.size() *
                                           sizeof(shared_rounds::header_pair)} {
  const std::size_t bytes = places_offset_ + sizeof(place_table);
  std::atomic<std::uint64_t>& agreed = local_.control_block_of(ranks_[0]).collective_tables;
  if (std::uint64_t none = 0; agreed == none) {
    const std::uint64_t proposed = local_.memory().allocate(bytes);
    if (!agreed.compare_exchange_strong(none, proposed)) local_.memory().free(proposed, bytes);
  }
  make_room_for_mappings(bytes);
  tables_ = local_.memory().map(agreed, bytes);
}

std::size_t host_memory::index_of(int rank) const noexcept {
  return std::ranges::lower_bound(ranks_, rank) - ranks_.begin();
}

buffer_table& host_memory::table_of(int rank) const noexcept {
  return tables_.at<buffer_table>(index_of(rank) * sizeof(buffer_table));
}

shared_rounds::header_pair& host_memory::headers_of(int rank, std::size_t number,
                                                    shared_rounds::direction way) const noexcept {
  const std::size_t row = static_cast<std::size_t>(way) * buffer_table::entries + number;
  return (&tables_.at<shared_rounds::header_pair>(
      headers_offset_))[row * ranks_.size() + index_of(rank)];
}

hardware_place host_memory::place_of(int rank) const noexcept {
  return tables_.at<place_table>(places_offset_)
      .place_of(index_of(rank), ranks_.size(), local_.control_block_of(rank).first_processor);
}

std::uint64_t host_memory::allocate_areas() {
  const std::uint64_t offset = local_.memory().allocate(shared_rounds::bytes_of_areas);
  try {
    areas_at(offset);
  } catch (...) {
    local_.memory().free(offset, shared_rounds::bytes_of_areas);
    throw;
  }
  return offset;
}

std::byte* host_memory::areas_at(std::uint64_t offset) {
  mapping& mapped = areas_[offset];
  if (mapped.data() == nullptr) {
    make_room_for_mappings(shared_rounds::bytes_of_areas);
    mapped = local_.memory().map(offset, shared_rounds::bytes_of_areas);
  }
  return mapped.data();
}

}  // namespace mpixx::detail::collective
