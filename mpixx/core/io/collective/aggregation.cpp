// Fits the aggregators and their chunks to the hosts and to a file's stripes.
#include "mpixx/core/io/collective/aggregation.hpp"

#include <algorithm>
#include <bit>
#include <map>

namespace mpixx::detail {
namespace {

constexpr std::int64_t default_aggregators = 64;
constexpr std::int64_t default_chunk_size = std::int64_t{2} << 20;
/// Offsets in a chunk travel as 32-bit numbers.
constexpr std::int64_t largest_chunk_size = std::int64_t{1} << 30;

/// Lists each host's ranks. The hosts are in the order of their lowest ranks.
std::vector<std::vector<int>> ranks_by_host(std::span<const int> hosts) {
  std::map<int, std::size_t> places;
  std::vector<std::vector<int>> lists;
  for (int rank = 0; rank < std::ssize(hosts); ++rank) {
    const auto [place, is_new] = places.try_emplace(hosts[rank], lists.size());
    if (is_new) lists.emplace_back();
    lists[place->second].push_back(rank);
  }
  return lists;
}

std::int64_t whole_stripes(std::int64_t bytes, std::int64_t stripe) noexcept {
  return stripe == 0 ? bytes : std::max(bytes - (bytes % stripe), stripe);
}

}  // namespace

aggregation aggregation::fitted_to(std::int64_t span) const noexcept {
  constexpr std::int64_t smallest = 256 << 10;
  const auto share = std::bit_ceil<std::uint64_t>(std::max(span / aggregators, smallest));
  aggregation fitted = *this;
  fitted.chunk_size =
      whole_stripes(static_cast<std::int64_t>(std::min<std::uint64_t>(chunk_size, share)), stripe);
  return fitted;
}

aggregation plan_aggregation(aggregation_request asked, striping stripes,
                             std::span<const int> hosts) {
  const std::vector<std::vector<int>> lists = ranks_by_host(hosts);
  std::int64_t most = 0;
  for (const std::vector<int>& ranks : lists) {
    most += asked.for_each_host > 0 ? std::min(std::ssize(ranks), asked.for_each_host)
                                    : std::ssize(ranks);
  }
  std::int64_t count = asked.aggregators;
  if (count == 0) {
    const std::int64_t usual = std::max({default_aggregators, std::ssize(lists), stripes.servers});
    count = asked.for_each_host > 0 ? most : std::min(most, usual);
    // With a multiple of the servers, each aggregator writes to only one.
    if (stripes.servers > 0 && count > stripes.servers) count -= count % stripes.servers;
  }
  const std::int64_t stripe = stripes.unit <= largest_chunk_size ? stripes.unit : 0;
  const std::int64_t buffer =
      std::min(asked.buffer_size > 0 ? asked.buffer_size : default_chunk_size, largest_chunk_size);
  return {.aggregators = std::min(count, most),
          .chunk_size = stripe != 0 && stripes.servers > 1 ? stripe : whole_stripes(buffer, stripe),
          .stripe = stripe};
}

std::vector<int> choose_aggregators(std::int64_t count, std::span<const int> hosts) {
  const std::vector<std::vector<int>> lists = ranks_by_host(hosts);
  // Each turn is a host, and how many aggregators it had before.
  std::vector<std::pair<std::size_t, std::size_t>> turns;
  std::vector<std::size_t> open(lists.size());
  for (std::size_t host = 0; host < open.size(); ++host) open[host] = host;
  std::vector<std::size_t> shares(lists.size());
  while (std::ssize(turns) < count) {
    for (const std::size_t host : open) {
      if (std::ssize(turns) < count) turns.emplace_back(host, shares[host]++);
    }
    std::erase_if(open, [&](std::size_t host) { return shares[host] == lists[host].size(); });
  }
  std::vector<int> ranks;
  ranks.reserve(turns.size());
  for (const auto& [host, earlier] : turns) {
    ranks.push_back(lists[host][earlier * lists[host].size() / shares[host]]);
  }
  return ranks;
}

}  // namespace mpixx::detail
