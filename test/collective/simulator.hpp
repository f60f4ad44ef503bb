// Runs a collective for any number of ranks in one process, in a random order, and counts its cost.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "mpixx/comm/detail/descriptions.hpp"
#include "mpixx/core/collective/machines.hpp"
#include "mpixx/core/collective/port.hpp"
#include "mpixx/error.hpp"

namespace mpixx::test {

struct machine {
  int size = 1;
  int second_size = 0;  ///< Of an intercommunicator's other group, whose ranks come last.
  bool crowded = false;
  /// If not, a send reads its buffer only when its receive has been started.
  bool eager = false;
  std::uint64_t seed = 0;
  detail::collective::thresholds limits = detail::collective::thresholds::from_settings();
  /// Null where all ranks share one machine.
  std::shared_ptr<const detail::collective::machine_layout> hosts{};
};

struct simulation {
  bool finished = false;          ///< Every rank came to its end, and no message was left over.
  int rounds = 0;                 ///< The longest chain of messages.
  std::size_t most_sent = 0;      ///< Bytes, by any one rank.
  int most_messages = 0;          ///< Sent or received by any one rank.
  std::size_t between_hosts = 0;  ///< Bytes, in all.
  std::size_t crossings = 0;      ///< The messages that they were in.
  std::vector<errc> outcomes;     ///< Of each rank.
};

/// There is a call for each rank, of which the last `absent` never start. Neighbours form a ring.
simulation simulate(const machine& where, const std::vector<detail::collective::description>& calls,
                    int absent = 0);

}  // namespace mpixx::test
