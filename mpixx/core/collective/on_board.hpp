// The collectives that can run on a board. They are blocking ones, which never overlap.
#pragma once

#include "mpixx/comm/detail/descriptions.hpp"

namespace mpixx::detail::collective {

class board;

/// How much a call would gain from a board. All ranks of a correct program answer alike.
enum class board_use : std::uint8_t {
  none,
  if_frequent,
  /// A floating-point reduction, whose bits must not change from one call to the next.
  always,
};
board_use use_of_board(const description& what, int ranks) noexcept;

/// False on every rank if the call must use messages after all.
bool run_on(board& shared, const description& what, bool crowded);

}  // namespace mpixx::detail::collective
