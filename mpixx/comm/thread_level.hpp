// The levels of thread support.
#pragma once

#include <cstdint>

namespace mpixx {

/// Which threads of a process may communicate. The values are those of the standard ABI.
enum class thread_level : std::uint16_t {
  single = 0,         ///< The process has one thread.
  funneled = 1024,    ///< Only the thread that opened the session communicates.
  serialized = 2048,  ///< Any thread may communicate, but only one at a time.
  multiple = 4096,    ///< Threads may communicate at the same time.
};

}  // namespace mpixx
