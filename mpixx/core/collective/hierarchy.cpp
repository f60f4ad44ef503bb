// Builds the tiers of a hierarchy, and finds a rank's levels in them.
#include "mpixx/core/collective/hierarchy.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

namespace mpixx::detail::collective {
namespace {

/// Divides the domains in `outer` by `key`, and names each rank's new domain by its lowest rank.
template <class Key>
std::vector<int> divide(const std::vector<int>& outer, Key key) {
  std::map<std::pair<int, int>, int> lowest;
  std::vector<int> names(outer.size());
  for (int rank = 0; rank < std::ssize(outer); ++rank) {
    names[rank] = lowest.try_emplace({outer[rank], key(rank)}, rank).first->second;
  }
  return names;
}

}  // namespace

hierarchy::hierarchy(std::span<const location> locations, std::size_t fan_in)
    : position_of(locations.size()), host_of(locations.size()) {
  fan_in = std::max<std::size_t>(fan_in, 2);
  const std::vector<int> hosts = divide(host_of, [&](int rank) { return locations[rank].host; });
  for (int rank = 0; rank < std::ssize(hosts); ++rank) {
    host_of[rank] = hosts[rank] == rank ? static_cast<int>(members.size()) : host_of[hosts[rank]];
    members.resize(std::max<std::size_t>(members.size(), host_of[rank] + 1));
    members[host_of[rank]].push_back(rank);
  }
  // A few ranks form one group wherever they are.
  const auto place = [&](int rank) {
    return members[host_of[rank]].size() > fan_in ? locations[rank].place : hardware_place{};
  };
  const auto packages = divide(hosts, [&](int rank) { return place(rank).package; });
  const auto numa_domains = divide(packages, [&](int rank) { return place(rank).numa_domain; });
  const auto caches = divide(numa_domains, [&](int rank) { return place(rank).cache; });

  tier ranks{.starts = std::vector<int>(hosts.size() + 1), .lowest{}};
  std::iota(ranks.starts.begin(), ranks.starts.end(), 0);
  ranks.lowest.assign(ranks.starts.begin(), ranks.starts.end() - 1);
  std::ranges::sort(ranks.lowest, {}, [&](int rank) {
    return std::tuple{hosts[rank], packages[rank], numa_domains[rank], caches[rank], rank};
  });
  for (int position = 0; const int rank : ranks.lowest) position_of[rank] = position++;
  hosts_in_rank_order = std::ranges::is_sorted(hosts);
  domains_in_rank_order = std::ranges::is_sorted(ranks.lowest);
  tiers_.push_back(std::move(ranks));
  for (const auto* names : {&caches, &numa_domains, &packages, &hosts}) join_equal(*names, fan_in);
}

/// Adds tiers until the ranks of each name are one domain.
void hierarchy::join_equal(const std::vector<int>& names, std::size_t fan_in) {
  while (true) {
    const tier& below = tiers_.back();
    tier joined;
    for (std::size_t first = 0, end = 0; first < below.lowest.size(); first = end) {
      const int name = names[below.lowest[first]];
      while (end < below.lowest.size() && names[below.lowest[end]] == name) ++end;
      const std::size_t groups = (end - first + fan_in - 1) / fan_in;
      for (std::size_t group = 0; group < groups; ++group) {
        const std::size_t part = first + group * (end - first) / groups;
        joined.starts.push_back(below.starts[part]);
        joined.lowest.push_back(below.lowest[part]);
      }
    }
    if (joined.lowest.size() == below.lowest.size()) return;
    joined.starts.push_back(below.starts.back());
    tiers_.push_back(std::move(joined));
  }
}

int hierarchy::tier::index_at(int position) const noexcept {
  return static_cast<int>(std::ranges::upper_bound(starts, position) - starts.begin()) - 1;
}

domain hierarchy::domain_at(std::size_t tier, int position) const noexcept {
  const int index = tier == 0 ? position : tiers_[tier].index_at(position);
  return {.first = tiers_[tier].starts[index], .end = tiers_[tier].starts[index + 1]};
}

std::vector<std::size_t> hierarchy::tiers_around(int rank) const {
  const domain host = host_around(rank);
  const auto parts = [&](const tier& one) {
    return one.index_at(host.end - 1) - one.index_at(host.first);
  };
  std::vector<std::size_t> joining{0};
  for (std::size_t each = 1; each < tiers_.size(); ++each) {
    if (parts(tiers_[each]) != parts(tiers_[each - 1])) joining.push_back(each);
  }
  return joining;
}

int hierarchy::host_leader(int rank, int root) const noexcept {
  return root != all_ranks && host_of[root] == host_of[rank] ? root : members[host_of[rank]][0];
}

std::vector<level> hierarchy::levels_on_host(int rank, int root, bool as_one) const {
  const std::vector<int>& neighbors = members[host_of[rank]];
  std::vector<level> levels;
  if (as_one && neighbors.size() > 1) {
    const auto index_of = [&](int member) {
      return static_cast<int>(std::ranges::lower_bound(neighbors, member) - neighbors.begin());
    };
    const int leader = host_leader(rank, root);
    return {level{neighbors, index_of(rank), index_of(leader), leader, true}};
  }
  for (std::size_t each = 1; each < tiers_.size(); ++each) {
    const tier& below = tiers_[each - 1];
    const domain around = domain_at(each, position_of[rank]);
    const int first = below.index_at(around.first);
    const int parts = below.index_at(around.end - 1) + 1 - first;
    if (parts == 1) continue;
    const bool has_root = root != all_ranks && around.contains(position_of[root]);
    levels.push_back({.lowest = std::span{below.lowest}.subspan(first, parts),
                      .own = below.index_at(position_of[rank]) - first,
                      .leader = has_root ? below.index_at(position_of[root]) - first : 0,
                      .leading_rank = has_root ? root : below.lowest[first],
                      .spans_host = around.size() == std::ssize(neighbors)});
    if (levels.back().is_led()) break;
  }
  return levels;
}

std::optional<level> hierarchy::level_between_hosts(int rank, int root) const noexcept {
  if (has_one_host() || host_leader(rank, root) != rank) return std::nullopt;
  return level{.lowest = tiers_.back().lowest,
               .own = host_of[rank],
               .leader = root == all_ranks ? 0 : host_of[root],
               .leading_rank = root == all_ranks ? 0 : root,
               .spans_host = false};
}

}  // namespace mpixx::detail::collective
