// Converts consecutive values of a basic type to and from external32: big-endian, of fixed sizes.
#pragma once

#include <cstddef>
#include <span>

#include "mpixx/type/predefined.hpp"

namespace mpixx::detail {

/// Throws errc::conversion for an integer that its external size cannot hold.
void to_external32(predefined basic, std::span<const std::byte> native, std::byte* external);

void from_external32(predefined basic, const std::byte* external, std::span<std::byte> native);

}  // namespace mpixx::detail
