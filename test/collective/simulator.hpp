// Runs a collective for any number of ranks in one process, in a random order, and counts its cost.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "mpixx/comm/detail/descriptions.hpp"
#include "mpixx/core/collective/algorithm_comm.hpp"
#include "mpixx/core/collective/hierarchy.hpp"
#include "mpixx/error.hpp"
#include "test/collective/cases.hpp"
#include "test/collective/cost_model.hpp"

namespace mpixx::test {

struct machine {
  int size = 1;
  int second_size = 0;  ///< The size of an intercommunicator's second group, which comes last.
  bool oversubscribed = false;
  /// Unless it is eager, a send reads its buffer only when its receive has been started.
  bool eager = false;
  std::uint64_t seed = 0;
  detail::collective::thresholds limits = detail::collective::thresholds::from_settings();
  /// Ranks of one host share memory. That needs a layout.
  bool shares_memory = false;
  std::vector<detail::collective::location> locations{};
  std::shared_ptr<const detail::collective::hierarchy> layout{};

  /// Sets the locations, and the layout that they and the limits give.
  void place(std::vector<detail::collective::location> ranks, bool crowded = false);
};

struct simulation : costs {
  bool finished = false;       ///< Every rank came to its end, and no message was left over.
  int rounds = 0;              ///< The longest chain of messages.
  std::size_t most_sent = 0;   ///< The most bytes that any one rank sent.
  int most_messages = 0;       ///< The most that any one rank sent or received.
  std::vector<errc> outcomes;  ///< Each rank's error class.
};

/// There is a call for each rank, of which the last `absent` never start. Neighbours form a ring.
simulation simulate(const machine& where, const std::vector<detail::collective::description>& calls,
                    int absent = 0);
/// Simulates a scenario, and requires the results of its model.
simulation run_and_check(const machine& where, const scenario& plan);

}  // namespace mpixx::test
