// Turns the signals that mpiexec acts on into events that can be read.
#pragma once

#include <optional>
#include <string>

#include "mpixx/base/descriptor.hpp"

namespace mpixx::launch {

/// Blocks those signals and gives a descriptor on which they arrive. With no handlers installed, a
/// child can safely share our memory until it calls exec. Call this before starting any thread.
detail::descriptor capture_signals();

/// The next signal that has arrived on that descriptor.
std::optional<int> take_signal(int captured);

/// As in "SIGKILL (signal 9, Killed)".
std::string describe_signal(int number);

}  // namespace mpixx::launch
