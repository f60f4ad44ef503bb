// The inner loop of every non-contiguous copy.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mpixx::detail {

/// Copies `count` runs of `width` bytes. It neither reads nor writes between them.
void copy_rows(std::byte* to, std::int64_t to_stride, const std::byte* from,
               std::int64_t from_stride, std::int64_t width, std::int64_t count) noexcept;

}  // namespace mpixx::detail
