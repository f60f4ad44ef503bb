// The plan of a collective access: which ranks aggregate, and which chunks of the file each has.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "mpixx/core/io/storage/striping.hpp"

namespace mpixx::detail {

/// When a collective access is aggregated.
enum class buffering : std::uint8_t { never, if_worthwhile, always };

/// All ranks use the plan of rank 0.
struct aggregation {
  /// Gives the index of the aggregator that has the chunk at an offset. That is the same in every
  /// call with chunks of this size, so that an aggregator keeps its locks and its servers.
  [[nodiscard]] std::int64_t owner_of(std::int64_t offset) const noexcept {
    return offset / chunk_size % aggregators;
  }
  /// A short access gets smaller chunks, so that every aggregator has a share of it.
  [[nodiscard]] aggregation fitted_to(std::int64_t span) const noexcept;

  std::int64_t aggregators = 0;
  std::int64_t chunk_size = 0;  ///< The bytes that an aggregator handles in a round.
  std::int64_t stripe = 0;      ///< Unless this is 0, it divides `chunk_size`.
  buffering reads = buffering::never;
  buffering writes = buffering::never;
};

/// What the hints ask for. A member that is 0 was not given.
struct aggregation_request {
  std::int64_t aggregators = 0;
  std::int64_t for_each_host = 0;
  std::int64_t buffer_size = 0;
};

/// `hosts` has a number for each rank, which is equal for the ranks of one host.
aggregation plan_aggregation(aggregation_request asked, striping stripes,
                             std::span<const int> hosts);

/// Lists the ranks of so many aggregators. Hosts take turns, and a host's are evenly spaced.
std::vector<int> choose_aggregators(std::int64_t count, std::span<const int> hosts);

}  // namespace mpixx::detail
