// Computes a buffer's checksum with Fletcher's sums.
#include "mpixx/core/debug/checksum.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string_view>

#include "mpixx/type/detail/copy.hpp"

namespace mpixx::detail {
namespace {

/// Keeps several sums side by side, so that the compiler vectorises the loop.
std::uint64_t checksum_of(std::span<const std::byte> bytes, std::uint64_t sum) noexcept {
  constexpr std::uint64_t mixer = 0x9e37'79b9'7f4a'7c15;
  using lanes = std::uint64_t __attribute__((vector_size(16)));
  if (bytes.size() >= 256) {
    std::array<lanes, 4> plain{};
    std::array<lanes, 4> weighted{};
    for (; bytes.size() >= sizeof plain; bytes = bytes.subspan(sizeof plain)) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < plain.size(); ++i) {
        lanes next;
        std::memcpy(&next, &bytes[i * sizeof next], sizeof next);
        weighted[i] += plain[i] += next;
      }
    }
    for (std::size_t i = 0; i < 2 * plain.size(); ++i) {
      sum = (std::rotl(sum + plain[i / 2][i % 2], 29) + weighted[i / 2][i % 2] * 2) * mixer;
    }
  }
  if (std::uint64_t word = 0; bytes.size() <= sizeof word) {
    copy_run(reinterpret_cast<std::byte*>(&word), bytes.data(), bytes.size());
    return sum * mixer + word;
  }
  return sum * mixer +
         std::hash<std::string_view>{}({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace

std::uint64_t checksum_of(const buffer& data) {
  if (data.size == 0) return 0;
  if (data.contiguous) return checksum_of({data.first(), data.size}, 0);
  std::array<std::byte, 8192> packed;
  std::uint64_t sum = 0;
  for (std::size_t offset = 0; offset < data.size; offset += packed.size()) {
    const std::span piece{packed.data(), std::min(packed.size(), data.size - offset)};
    pack(data, offset, piece);
    sum = checksum_of(piece, sum);
  }
  return sum;
}

}  // namespace mpixx::detail
