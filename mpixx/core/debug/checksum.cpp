// Computes a buffer's checksum with Fletcher's sums.
#include "mpixx/core/debug/checksum.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>

#include "mpixx/core/datatype/copy/instruction_set.hpp"
#include "mpixx/type/detail/copy.hpp"

namespace mpixx::detail {
namespace {

constexpr std::size_t block_bytes = 64;

/// For a given sum no two words give one result, so a change to a single word always shows.
constexpr std::uint64_t mixed(std::uint64_t sum, std::uint64_t word) noexcept {
  return (std::rotl(sum, 29) + word) * 0x9e37'79b9'7f4a'7c15;
}

/// Keeps a pair of sums for each word of a block. The second makes the order of the blocks count.
template <std::size_t VectorBytes>
void add_blocks(const std::byte* first, std::size_t blocks, std::uint64_t* sum) noexcept {
  using vector [[gnu::vector_size(VectorBytes)]] = std::uint64_t;
  constexpr std::size_t vectors = block_bytes / VectorBytes;
  constexpr std::size_t words = VectorBytes / sizeof *sum;
  // NOLINTBEGIN(*-avoid-c-arrays): a template's argument would lose the vector's attribute.
  vector plain[vectors]{};
  vector weighted[vectors]{};
  // NOLINTEND(*-avoid-c-arrays)
  for (; blocks != 0; --blocks) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < vectors; ++i, first += VectorBytes) {
      vector next;
      std::memcpy(&next, first, sizeof next);
      // Round numbers differ only in their high bits, which a sum would soon push out of the word.
      weighted[i] += plain[i] += next ^ next >> 32;
    }
  }
  std::uint64_t all = *sum;
#pragma GCC unroll 8
  for (std::size_t i = 0; i < vectors * words; ++i) {
    all = mixed(all, mixed(plain[i / words][i % words], weighted[i / words][i % words]));
  }
  *sum = all;
}

/// Vectors that are wider than the processor's would be kept in memory.
auto* best_add_blocks() noexcept {
  auto* const wide = best_version<add_blocks<32>>();
  return wide != add_blocks<32> ? wide : add_blocks<16>;
}

std::uint64_t add_words(std::span<const std::byte> bytes, std::uint64_t sum) noexcept {
  for (std::uint64_t word = 0; bytes.size() >= sizeof word; bytes = bytes.subspan(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    sum = mixed(sum, word);
  }
  std::uint64_t rest = 0;
  for (const std::byte each : bytes) rest = rest << 8 | std::to_integer<std::uint64_t>(each);
  return mixed(sum, rest);
}

[[gnu::noinline]] std::uint64_t add_run(std::span<const std::byte> bytes,
                                        std::uint64_t sum) noexcept {
  static const auto add = best_add_blocks();
  add(bytes.data(), bytes.size() / block_bytes, &sum);
  return add_words(bytes.last(bytes.size() % block_bytes), sum);
}

[[gnu::noinline]] std::uint64_t checksum_of_packed(const buffer& data) {
  std::array<std::byte, 8192> packed;
  std::uint64_t sum = 0;
  for (std::size_t offset = 0; offset < data.size; offset += packed.size()) {
    const std::span piece{packed.data(), std::min(packed.size(), data.size - offset)};
    pack(data, offset, piece);
    sum = add_run(piece, sum);
  }
  return sum;
}

}  // namespace

[[gnu::flatten]] std::uint64_t checksum_of(const buffer& data) {
  if (data.size == 0) return 0;
  if (!data.contiguous) return checksum_of_packed(data);
  const std::span bytes{data.first(), data.size};
  return data.size < 2 * block_bytes ? add_words(bytes, 0) : add_run(bytes, 0);
}

}  // namespace mpixx::detail
