// Lines the ranks up by host, and puts each further copy one largest host farther along.
#include "mpixx/core/native/recovery/copy_placement.hpp"

#include <algorithm>
#include <cstddef>
#include <map>
#include <utility>

namespace mpixx::detail {
namespace {

struct host {
  std::vector<int> ranks;
  // These two describe the copies of the part that is being placed.
  std::size_t first_slot = 0;
  std::size_t taken = 0;
};

struct seat {
  std::size_t host;
  std::size_t slot;
};

/// Finds the first host from `start` on that has the fewest copies, and room for another.
std::size_t emptiest(const std::vector<host>& hosts, std::size_t start, std::size_t own) {
  std::size_t best = own;
  for (std::size_t step = 0; step < hosts.size(); ++step) {
    const std::size_t each = (start + step) % hosts.size();
    if (each == own || hosts[each].taken == hosts[each].ranks.size()) continue;
    if (best == own || hosts[each].taken < hosts[best].taken) best = each;
    if (hosts[best].taken == 0) break;
  }
  return best;
}

}  // namespace

std::vector<std::vector<int>> place_copies(std::span<const std::uint64_t> hosts, int copies) {
  std::map<std::uint64_t, std::vector<int>> by_number;
  for (int rank = 0; rank < std::ssize(hosts); ++rank) by_number[hosts[rank]].push_back(rank);
  std::vector<host> all;
  std::vector<seat> line;
  std::size_t largest = 0;
  for (auto& [number, ranks] : by_number) {
    largest = std::max(largest, ranks.size());
    for (std::size_t slot = 0; slot < ranks.size(); ++slot) line.push_back({all.size(), slot});
    all.push_back({std::move(ranks)});
  }

  std::vector<std::vector<int>> keepers(hosts.size());
  for (std::size_t place = 0; place < line.size(); ++place) {
    const seat owner = line[place];
    std::vector<int>& chosen = keepers[all[owner.host].ranks[owner.slot]];
    std::vector<std::size_t> used;
    for (std::size_t copy = 1; copy < line.size() && std::cmp_less_equal(copy, copies); ++copy) {
      const seat wanted = line[(place + copy * largest) % line.size()];
      const std::size_t found = used.emplace_back(emptiest(all, wanted.host, owner.host));
      host& keeper = all[found];
      if (keeper.taken == 0) keeper.first_slot = found == owner.host ? owner.slot + 1 : wanted.slot;
      chosen.push_back(keeper.ranks[(keeper.first_slot + keeper.taken++) % keeper.ranks.size()]);
    }
    for (const std::size_t each : used) all[each].taken = 0;
  }
  return keepers;
}

}  // namespace mpixx::detail
