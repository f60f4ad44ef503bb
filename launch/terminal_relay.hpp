// Gives rank 0 its standard input.
#pragma once

#include "mpixx/base/descriptor.hpp"

namespace mpixx::launch {

/// Rank 0 reads a file or a pipe itself, so nothing is consumed that it does not ask for. Only the
/// foreground process group may read a terminal, so what is typed there is passed on.
class terminal_relay {
 public:
  terminal_relay();

  /// The descriptor that rank 0 reads.
  [[nodiscard]] int source() const;
  /// Starts passing input on, for the life of the process. Call it once rank 0 runs.
  void start();

 private:
  detail::descriptor rank_end_;
  detail::descriptor our_end_;
};

}  // namespace mpixx::launch
