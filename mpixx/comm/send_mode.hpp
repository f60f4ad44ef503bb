// The communication modes of a send.
#pragma once

#include <cstdint>

namespace mpixx {

/// When a send is complete. For the standard's ready mode, use `standard`.
enum class send_mode : std::uint8_t {
  standard,     ///< It is complete when its data may be overwritten.
  synchronous,  ///< It is complete only once a receive has matched it.
  buffered,     ///< It copies its data to the attached buffer, and is complete at once.
};

}  // namespace mpixx
