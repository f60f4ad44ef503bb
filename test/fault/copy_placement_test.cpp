// Where the copies of a checkpoint go.
#include "mpixx/core/native/recovery/copy_placement.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <random>
#include <set>

using mpixx::detail::place_copies;

TEST_CASE("copies lie on different ranks of as many other hosts as there are") {
  std::mt19937 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int round = 0; round < 2000; ++round) {
    std::vector<std::uint64_t> hosts(1 + random() % 12);
    std::ranges::generate(hosts, [&, kinds = 1 + random() % 5] { return random() % kinds; });
    const auto copies = static_cast<int>(1 + random() % 6);
    const auto other_hosts = std::ssize(std::set(hosts.begin(), hosts.end())) - 1;
    const auto placed = place_copies(hosts, copies);
    for (int rank = 0; rank < std::ssize(hosts); ++rank) {
      const std::set keepers(placed[rank].begin(), placed[rank].end());
      std::multiset<std::uint64_t> away;
      for (const int each : keepers) away.insert(hosts[each]);
      away.erase(hosts[rank]);
      const auto ranks_away = std::ssize(hosts) - std::ranges::count(hosts, hosts[rank]);
      REQUIRE(!keepers.contains(rank));
      REQUIRE(keepers.size() == placed[rank].size());
      REQUIRE(std::ssize(keepers) == std::min<long>(copies, std::ssize(hosts) - 1));
      REQUIRE(std::ssize(away) == std::min<long>(copies, ranks_away));
      REQUIRE(std::ssize(std::set(away.begin(), away.end())) ==
              std::min<long>(copies, other_hosts));
    }
  }
}

TEST_CASE("every rank keeps equally many parts, even beside a small host") {
  for (const std::vector<int>& sizes :
       std::vector<std::vector<int>>{{9}, {4, 4}, {4, 4, 4}, {8, 8, 1, 8, 8}, {16, 15, 16, 16}}) {
    std::vector<std::uint64_t> hosts;
    for (const int size : sizes) hosts.insert(hosts.end(), size, hosts.size());
    for (const int copies : {1, 2}) {
      std::vector<int> load(hosts.size());
      for (const std::vector<int>& keepers : place_copies(hosts, copies)) {
        for (const int each : keepers) ++load[each];
      }
      CHECK(load == std::vector(hosts.size(), copies));
    }
  }
}
