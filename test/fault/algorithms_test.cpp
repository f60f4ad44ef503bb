// Agreement and revocation on the simulator: every point of failure in small groups, and seeded
// ones in large groups.
#include <bit>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <string>

#include "test/fault/simulator.hpp"

namespace mpixx::test {
namespace {

using detail::fault::contains;
using process = failure_simulator::process;

/// Says what is wrong with the outcome of an agreement, or nothing.
std::string fault_in_agreement(const failure_simulator& run) {
  const ballot* agreed = nullptr;
  for (const process& each : run.ranks) {
    if (each.is_dead) continue;
    if (!each.decision) return "a survivor has no decision";
    if (each.is_running()) return "a survivor keeps its decision for ever";
    if (agreed == nullptr) agreed = &*each.decision;
    if (*each.decision != *agreed) return "survivors disagree";
    if (!std::ranges::includes(agreed->failed, each.failed_at_start)) {
      return "a failure that was known before is left out";
    }
  }
  if (agreed == nullptr) return "";
  rank_set contributors;
  int flag = ~0;
  for (const auto& each : agreed->members) {
    contributors.push_back(each.rank);
    flag &= process::flag_of(each.rank);
  }
  if (agreed->flags[0] != flag) return "the flag is not that of the contributors";
  for (const process& each : run.ranks) {
    const bool is_named = contains(agreed->failed, each.rank);
    if (is_named && !each.is_dead) return "a survivor is said to have failed";
    if (!is_named && !contains(contributors, each.rank)) return "a rank is left out in silence";
  }
  return "";
}

/// If any survivor has heard of a revocation, all must have.
std::string fault_in_revocation(const failure_simulator& run, const failure_plan& plan) {
  int heard = 0;
  int survivors = 0;
  for (const process& each : run.ranks) {
    if (each.is_dead || contains(plan.absent, each.rank)) continue;
    if (each.is_running()) return "a survivor waits for an answer for ever";
    if (contains(plan.revokers, each.rank) && !each.is_revoked) return "a revoker has not revoked";
    ++survivors;
    heard += each.is_revoked ? 1 : 0;
  }
  return heard == 0 || heard == survivors ? "" : "only some survivors have heard";
}

/// Runs a plan, and gives the number of ranks that died.
std::size_t check(const failure_plan& plan) {
  const failure_simulator run{plan};
  const std::string fault =
      plan.revokers.empty() ? fault_in_agreement(run) : fault_in_revocation(run, plan);
  if (!fault.empty()) {
    std::string deaths;
    for (const auto [rank, action] : plan.deaths) {
      deaths += ", rank " + std::to_string(rank) + " dies at " + std::to_string(action);
    }
    FAIL(fault << ": " << plan.size << " ranks, seed " << plan.seed << deaths);
  }
  return std::ranges::count(run.ranks, true, &process::is_dead);
}

/// Lets each rank from `first` on fail before each of its actions, and then `more` - 1 later ranks.
/// Gives the number of runs in which all of them did.
int try_every_point(failure_plan& plan, int first, int more) {
  int runs = 0;
  for (int victim = first; victim < plan.size; ++victim) {
    for (int action = 0;; ++action) {
      plan.deaths[victim] = action;
      const int reached = more > 1 ? try_every_point(plan, victim + 1, more - 1)
                          : check(plan) == plan.deaths.size() ? 1
                                                              : 0;
      if (reached == 0) break;
      runs += reached;
    }
    plan.deaths.erase(victim);
  }
  return runs;
}

/// Low ranks are near the root, so they are chosen more often.
failure_plan seeded_plan(int size, std::uint32_t seed) {
  std::mt19937 random{seed};
  failure_plan plan{size, seed};
  for (auto left = 1 + random() % std::min(size, 12); left != 0; --left) {
    const auto among =
        std::max(size >> (random() % std::bit_width(static_cast<unsigned>(size))), 2);
    plan.deaths[static_cast<int>(random() % among)] =
        static_cast<int>(random() % (2U << random() % 5));
  }
  return plan;
}

TEST_CASE("survivors agree wherever one, two or three ranks of a small group fail") {
  // Ranks 9 and up are grandchildren of the root.
  const auto [size, deaths, seeds] = GENERATE(table<int, int, std::uint32_t>(
      {{2, 1, 20}, {3, 2, 20}, {5, 3, 3}, {8, 2, 3}, {11, 1, 20}, {11, 2, 2}, {19, 1, 5}}));
  for (std::uint32_t seed = 0; seed < seeds; ++seed) {
    failure_plan plan{size, seed};
    REQUIRE(try_every_point(plan, 0, deaths) >= size);
  }
}

TEST_CASE("all survivors or none hear of a revocation, wherever ranks of a small group fail") {
  const auto [size, deaths] = GENERATE(table<int, int>({{2, 1}, {4, 3}, {7, 2}, {12, 1}}));
  for (std::uint32_t seed = 0; seed < 3; ++seed) {
    failure_plan plan{.size = size, .seed = seed, .revokers = {static_cast<int>(seed) % size}};
    REQUIRE(try_every_point(plan, 0, deaths) >= size);
  }
}

TEST_CASE("agreement and revocation survive seeded failures in groups of up to 4,096") {
  const auto [size, seeds] =
      GENERATE(table<int, std::uint32_t>({{12, 3000}, {80, 400}, {600, 20}, {4096, 2}}));
  std::size_t deaths = 0;
  for (std::uint32_t seed = 0; seed < seeds; ++seed) {
    failure_plan plan = seeded_plan(size, seed);
    deaths += check(plan);
    plan.revokers.push_back(static_cast<int>(seed) % size);
    if (size < 80 || seed % 4 == 0) deaths += check(plan);
  }
  REQUIRE(deaths > seeds);
}

TEST_CASE("an agreement that may lack members is like any other if it lacks none") {
  for (std::uint32_t seed = 0; seed < 500; ++seed) {
    failure_plan plan = seeded_plan(20, seed);
    plan.may_lack_members = true;
    check(plan);
  }
}

TEST_CASE("nobody waits for ever in an agreement for a rank that lacks the communicator") {
  const int size = GENERATE(2, 5, 20, 90);
  for (std::uint32_t seed = 0; seed < 300; ++seed) {
    failure_plan plan = seed % 2 == 0 ? failure_plan{size, seed} : seeded_plan(size, seed);
    plan.may_lack_members = true;
    std::mt19937 random{seed};
    for (int rank = 0; rank < size; ++rank) {
      if (random() % (2 + seed % size) == 0) plan.absent.push_back(rank);
    }
    const failure_simulator run{plan};
    const auto waits = [](const process& each) { return !each.is_dead && each.is_running(); };
    CAPTURE(size, seed);
    REQUIRE(std::ranges::none_of(run.ranks, waits));
  }
}

TEST_CASE("a revocation passes the ranks that have freed the communicator") {
  for (int left = 1; left < 16; ++left) {
    failure_plan plan{.size = 16, .revokers = {0}};
    for (int rank = 1; rank < 16; ++rank) {
      if (rank != left) plan.absent.push_back(rank);
    }
    REQUIRE(failure_simulator{plan}.ranks[left].is_revoked);
  }
}

TEST_CASE("rounds, and the notes of a rank, grow with the logarithm of the group") {
  const int size = GENERATE(2, 9, 64, 500, 4096);
  const int logarithm = std::bit_width(static_cast<unsigned>(size - 1));
  const bool root_is_dead = GENERATE(false, true);
  failure_plan plan{.size = size, .is_in_step = true};
  if (root_is_dead) plan.deaths[0] = 0;
  const auto most = [](const failure_simulator& run, int process::* count) {
    return (*std::ranges::max_element(run.ranks, {}, count)).*count;
  };

  const failure_simulator agreement{plan};
  REQUIRE(fault_in_agreement(agreement).empty());
  CHECK(most(agreement, &process::round_of_result) <= 2 * (logarithm / 3 + 1));
  CHECK(most(agreement, &process::sent) <= 32);

  plan.revokers.push_back(1);
  const failure_simulator revocation{plan};
  REQUIRE(fault_in_revocation(revocation, plan).empty());
  CHECK(most(revocation, &process::round_of_result) <= logarithm + 1);
  CHECK(most(revocation, &process::sent) <= (root_is_dead ? 5 : 2) * logarithm);
}

}  // namespace
}  // namespace mpixx::test
