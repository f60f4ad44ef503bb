// The one copy primitive. All user data moves through it.
//
// A buffer's data is a stream of `size` bytes in type-map order. A copy names a range of that
// stream and keeps no state, so it can stop and resume at any byte.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>

#include "mpixx/type/detail/buffer.hpp"

namespace mpixx::detail {

void pack_general(const buffer& from, std::size_t offset, std::span<std::byte> to);
void unpack_general(std::span<const std::byte> from, const buffer& to, std::size_t offset);

/// memcpy that stays inline for the few bytes of a small message.
inline void copy_run(std::byte* to, const std::byte* from, std::size_t bytes) noexcept {
  const auto both_ends = [&]<std::size_t Width>() {
    std::memcpy(to, from, Width);
    std::memcpy(to + bytes - Width, from + bytes - Width, Width);
  };
  if (bytes > 16) {
    std::memcpy(to, from, bytes);
  } else if (bytes >= 8) {
    both_ends.operator()<8>();
  } else if (bytes >= 4) {
    both_ends.operator()<4>();
  } else if (bytes >= 2) {
    both_ends.operator()<2>();
  } else if (bytes == 1) {
    *to = *from;
  }
}

/// Copies `to.size()` bytes of the stream of `from`, starting at `offset`, to host memory.
inline void pack(const buffer& from, std::size_t offset, std::span<std::byte> to) {
  if (from.is_host_run()) [[likely]] {
    copy_run(to.data(), from.first() + offset, to.size());
  } else {
    pack_general(from, offset, to);
  }
}

/// Copies host bytes into the stream of `to`, starting at `offset`.
inline void unpack(std::span<const std::byte> from, const buffer& to, std::size_t offset) {
  if (to.is_host_run()) [[likely]] {
    copy_run(to.first() + offset, from.data(), from.size());
  } else {
    unpack_general(from, to, offset);
  }
}

/// Copies the first `bytes` bytes of one stream to the other. They must not overlap.
void copy(const buffer& from, const buffer& to, std::size_t bytes);

/// Takes a run's offset from the buffer's base, and its length.
using run_visitor = std::function<void(std::int64_t offset, std::size_t length)>;

/// Visits, in stream order, the runs that hold `bytes` bytes of the stream of consecutive elements
/// of `type`, starting at `offset`. Runs that touch are visited as one.
void visit_runs(const type_state& type, std::size_t offset, std::size_t bytes,
                const run_visitor& visit);

}  // namespace mpixx::detail
