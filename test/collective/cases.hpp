// Calls of every collective with known data, and a naive model of their results. The simulator and
// the real engine run the same ones.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "mpixx/comm/detail/descriptions.hpp"

namespace mpixx::test {

enum class kind : std::uint8_t {
  barrier,
  broadcast,
  gather,
  gatherv,
  scatter,
  scatterv,
  allgather,
  allgatherv,
  alltoall,
  alltoallv,
  reduce,
  allreduce,
  reduce_scatter_block,
  reduce_scatter,
  scan,
  exscan,
};
inline constexpr int kinds = static_cast<int>(kind::exscan) + 1;

/// What all ranks agree on.
struct scenario {
  kind what = kind::barrier;
  int count = 1;  ///< The words in a block. The `v` forms vary it from 0 to twice this.
  int root = 0;   ///< Taken modulo the size of group 0, where the root is.
  bool in_place = false;
  bool gaps = false;     ///< Some ranks' types have gaps, and a negative lower bound.
  bool ordered = false;  ///< Reduce with a user's operation that is not commutative.

  /// Draws a random scenario whose count is one of `counts`.
  static scenario draw(kind what, std::uint64_t seed, const std::vector<int>& counts);
  [[nodiscard]] std::string describe() const;
};

/// Where a rank is. An intracommunicator is group 0 alone.
struct position {
  int rank = 0;
  int size = 1;
  int remote_size = 1;
  bool is_inter = false;
  int group = 0;
};

/// One rank's call, with its memory.
struct prepared_call {
  detail::collective::description what;
  std::function<void()> refill;   ///< Gives the buffers their first contents again.
  std::function<bool()> correct;  ///< Whether the result is right, and nothing else was written.
};

prepared_call prepare(const scenario& plan, const position& at);

}  // namespace mpixx::test
