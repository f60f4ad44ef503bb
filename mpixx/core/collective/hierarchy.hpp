// How the ranks of a communicator lie in the hardware: shared cache, NUMA domain, package, host.
//
// The ranks are put in an order in which each of those *domains* is a range of *positions*. A
// *tier* divides all positions into domains: tier 0 into single ranks, and the last tier into
// hosts. No domain has more than a few parts in the tier below, so a large one gets tiers of its
// own.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "mpixx/core/topology/places.hpp"

namespace mpixx::detail::collective {

/// Passed as the root to turn a reduce into an allreduce.
inline constexpr int all_ranks = -1;

struct location {
  int host = 0;  ///< Any number that is equal for the ranks of one host.
  hardware_place place{};
};

/// The positions from `first` to before `end`.
struct domain {
  int first;
  int end;

  [[nodiscard]] int size() const noexcept { return end - first; }
  [[nodiscard]] bool contains(int position) const noexcept {
    return first <= position && position < end;
  }
};

/// The ranks that act for the parts of one domain. The root of a collective acts for every domain
/// that it is in, and the lowest rank for any other.
struct level {
  std::span<const int> lowest;  ///< The lowest rank of each part.
  int own;                      ///< The index of this rank's part.
  int leader;                   ///< The index of the part whose rank acts for the whole domain.
  int leading_rank;
  bool spans_host;  ///< No level of this host lies above it.

  [[nodiscard]] int rank_at(int index) const noexcept {
    return index == leader ? leading_rank : lowest[index];
  }
  [[nodiscard]] bool is_led() const noexcept { return own != leader; }
};

/// Domains and hosts are ordered by their lowest ranks. Only the ranks of a host use its inner
/// domains, so they alone must agree on its places and on `fan_in`.
class hierarchy {
 public:
  /// A domain within a host has at most `fan_in` parts.
  hierarchy(std::span<const location> locations, std::size_t fan_in);

  [[nodiscard]] bool has_one_host() const noexcept { return members.size() == 1; }
  /// Whether all ranks form one group. Positions then equal ranks.
  [[nodiscard]] bool is_flat() const noexcept { return has_one_host() && tiers_.size() <= 2; }
  [[nodiscard]] int rank_at(int position) const noexcept { return tiers_[0].lowest[position]; }
  [[nodiscard]] domain domain_at(std::size_t tier, int position) const noexcept;
  [[nodiscard]] domain host_around(int rank) const noexcept {
    return domain_at(tiers_.size() - 1, position_of[rank]);
  }
  /// Lists tier 0, and each tier that joins some domains on this rank's host.
  [[nodiscard]] std::vector<std::size_t> tiers_around(int rank) const;

  /// The rank that acts for this rank's host.
  [[nodiscard]] int host_leader(int rank, int root) const noexcept;
  /// The levels of its host in which a rank takes part, from the lowest up. With `as_one` the
  /// host's ranks form a single level.
  [[nodiscard]] std::vector<level> levels_on_host(int rank, int root, bool as_one) const;
  /// The level of the hosts' leaders, if this rank is one.
  [[nodiscard]] std::optional<level> level_between_hosts(int rank, int root) const noexcept;

  std::vector<int> position_of;
  std::vector<int> host_of;
  std::vector<std::vector<int>> members;  ///< Each host's ranks, in ascending order.
  bool hosts_in_rank_order = true;        ///< Each host has consecutive ranks.
  bool domains_in_rank_order = true;      ///< Each domain has consecutive ranks.
  bool oversubscribed = false;            ///< This process's host has more ranks than cores.

 private:
  struct tier {
    std::vector<int> starts;  ///< Each domain's first position, and the number of ranks.
    std::vector<int> lowest;  ///< Each domain's lowest rank, which is at its first position.

    [[nodiscard]] int index_at(int position) const noexcept;
  };

  void join_equal(const std::vector<int>& names, std::size_t fan_in);

  std::vector<tier> tiers_;
};

}  // namespace mpixx::detail::collective
