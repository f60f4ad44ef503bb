// Gives rank 0 its standard input.
#pragma once

#include "mpixx/core/base/system/descriptor.hpp"

namespace mpixx::launch {

/// Copies standard input, on a thread that lasts until that ends or the process does.
void pass_input_to(detail::descriptor reader);

/// Rank 0 reads a file or a pipe itself, so nothing is consumed that it does not ask for. Only the
/// foreground process group may read a terminal, so what is typed there is passed on.
class terminal_relay {
 public:
  /// Input that a rank on another host reads comes, like a terminal's, through a pipe.
  explicit terminal_relay(bool is_socket = false);

  /// Gives the descriptor that rank 0 reads.
  [[nodiscard]] int source() const;
  /// Starts passing input on, for the life of the process. Call it once rank 0 runs.
  void start();

 private:
  detail::descriptor rank_end_;
  detail::descriptor our_end_;
};

}  // namespace mpixx::launch
