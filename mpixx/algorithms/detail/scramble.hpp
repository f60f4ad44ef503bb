// Turns regular numbers into ones that look random, and are the same in every process.
#pragma once

#include <cstdint>

namespace mpixx::detail {

/// Each of the result's upper 32 bits depends on every bit of `number`. The factor is 2^64 over the
/// golden ratio.
constexpr std::uint64_t scramble(std::uint64_t number) noexcept {
  constexpr std::uint64_t factor = 0x9e37'79b9'7f4a'7c15;
  number *= factor;
  return (number ^ number >> 32) * factor;
}

}  // namespace mpixx::detail
