// Temporary host memory for data that cannot be used where it lies.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <span>

#include "mpixx/type/detail/copy.hpp"

namespace mpixx::detail {

/// Calls `step(offset, scratch)` for consecutive pieces of a stream, each a multiple of `granule`.
/// They stay in the first-level cache, or are so large that waiting for a GPU costs little.
template <class Step>
void in_pieces(std::size_t bytes, std::size_t granule, bool with_device, Step step) {
  alignas(64) std::array<std::byte, 8192> small;  // NOLINT(*-member-init)
  std::span<std::byte> room{small};
  std::unique_ptr<std::byte[]> large;
  if (with_device && bytes > room.size()) {
    const std::size_t size = std::min(bytes, std::size_t{2} << 20);
    large = std::make_unique_for_overwrite<std::byte[]>(size);
    room = {large.get(), size};
  }
  const std::size_t piece = room.size() - room.size() % granule;
  for (std::size_t done = 0; done < bytes; done += piece) {
    step(done, room.first(std::min(piece, bytes - done)));
  }
}

/// A buffer's data in host memory, laid out as before, for a function of the user's to work on.
class host_copy {
 public:
  explicit host_copy(const buffer& original) : data{original}, original_{original} {
    if (original.kind == memory_kind::host) return;
    // Members stay as aligned as they were, and there is room for the last struct's padding.
    constexpr std::int64_t alignment = alignof(std::max_align_t);
    const auto [lower, upper] = footprint_of(original.count(), *original.type);
    const std::int64_t start = lower & -alignment;
    memory_ = std::make_unique_for_overwrite<std::byte[]>(upper - start + 4 * alignment);
    data.base = displaced(memory_.get(), -start);
    data.kind = memory_kind::host;
    copy(original, data, data.size);
  }

  void write_back() const {
    if (memory_) copy(data, original_, data.size);
  }

  buffer data;

 private:
  buffer original_;
  std::unique_ptr<std::byte[]> memory_;
};

}  // namespace mpixx::detail
