// A buffer's checksum, by which MPIXX_CHECK tells whether the buffer has changed.
#pragma once

#include <cstdint>

#include "mpixx/type/detail/buffer.hpp"

namespace mpixx::detail {

std::uint64_t checksum_of(const buffer& data);

}  // namespace mpixx::detail
