// The sizes that everything in shared memory is laid out by.
#pragma once

#include <cstddef>

namespace mpixx::detail {

inline constexpr std::size_t cache_line = 64;
/// Processors fetch lines in pairs, so what two cores write is kept this far apart.
inline constexpr std::size_t sharing_distance = 128;
/// The longest payload of a packet between two processes of a machine.
inline constexpr std::size_t largest_local_fragment = 16384;

}  // namespace mpixx::detail
