// How a process of another job can be reached.
#pragma once

#include <array>
#include <cstdint>

#include "mpixx/core/base/process_id.hpp"

namespace mpixx::detail {

/// A contact has no padding, because it is sent as bytes.
struct contact {
  process_id process;
  /// This is equal in processes that can share memory, and 0 in one that shares none.
  std::uint64_t machine = 0;
  std::uint64_t signature = 0;  ///< This tells processes apart, should two jobs have one id.

  std::int32_t pid = 0;
  std::int32_t arena_descriptor = 0;
  std::uint64_t arena_inode = 0;
  std::uint64_t arena_start_bytes = 0;
  std::uint64_t control_block_offset = 0;

  /// This has room for the names of a host and a provider, and for the longest address.
  std::array<char, 1280> network_address{};
  /// This says where others can hear of the process's end (boot/wire/bulletin.hpp). It is empty
  /// unless one of the jobs that meet survives failures.
  std::array<char, 288> bulletin{};

  [[nodiscard]] bool is_beside(const contact& other) const noexcept {
    return machine != 0 && machine == other.machine;
  }
};

}  // namespace mpixx::detail
