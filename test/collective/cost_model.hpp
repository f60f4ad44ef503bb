// What a simulated collective costs in cache lines, hops between domains, and network links.
//
// Each rank has a clock. A line that another core wrote costs a latency that grows with their
// distance, and serves one reader at a time. The further lines of one access overlap. The times are
// typical of a two-socket server, and serve only to compare algorithms.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "mpixx/core/collective/hierarchy.hpp"

namespace mpixx::test {

struct costs {
  double nanoseconds = 0;            ///< When the last rank, or the busiest link, is done.
  std::size_t most_readers = 0;      ///< The most ranks that read what one wrote to a line.
  std::size_t most_writers = 0;      ///< The most ranks that wrote to one line in a round.
  std::size_t between_packages = 0;  ///< The bytes read from another package of the same host.
  std::size_t between_hosts = 0;     ///< The bytes that crossed the network.
  std::size_t crossings = 0;         ///< The messages that crossed the network.
};

class cost_model {
 public:
  /// Without locations, all ranks share a cache.
  cost_model(std::span<const detail::collective::location> locations, std::size_t ranks);

  void read(int rank, const void* address, std::size_t bytes);
  void write(int rank, const void* address, std::size_t bytes, std::uint32_t round);
  /// Gives the time at which the message has arrived.
  double send(int from, int to, std::size_t bytes);
  void receive(int rank, double arrival);

  [[nodiscard]] costs total() const;

 private:
  struct line {
    int writer = 0;
    std::uint32_t round = 0;
    std::size_t writers = 0;
    double written_at = 0;
    std::vector<int> readers;
  };

  [[nodiscard]] double latency(int one, int other) const;

  std::vector<detail::collective::location> locations_;
  std::vector<double> clocks_;
  std::map<int, double> link_time_;  ///< How long each host's link has been sending.
  std::unordered_map<std::uintptr_t, line> lines_;
  costs counted_;
};

}  // namespace mpixx::test
