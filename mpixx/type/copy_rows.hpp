// The inner loop of every non-contiguous copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace mpixx::detail {

/// `count` runs of `width` bytes, evenly spaced on both sides.
struct strided_copy {
  std::byte* to;
  std::int64_t to_stride;
  const std::byte* from;
  std::int64_t from_stride;
  std::int64_t width;
  std::int64_t count;
};

/// Copies `count` runs of `width` bytes. It neither reads nor writes between them.
void copy_rows(std::byte* to, std::int64_t to_stride, const std::byte* from,
               std::int64_t from_stride, std::int64_t width, std::int64_t count) noexcept;

inline constexpr std::size_t most_columns = 24;

/// Copies the members of an array of structs, which have their strides and their count in common.
void copy_columns(std::span<const strided_copy> columns) noexcept;

}  // namespace mpixx::detail
