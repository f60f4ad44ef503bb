// What kind of memory an address lies in.
#pragma once

#include <cstdint>

namespace mpixx::detail {

/// The copy primitive chooses its means by this. Only host memory is supported.
enum class memory_kind : std::uint8_t { host };

inline memory_kind kind_of(const void* /*address*/) noexcept { return memory_kind::host; }

}  // namespace mpixx::detail
