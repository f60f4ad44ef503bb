// The name of a process.
#pragma once

#include <compare>
#include <cstdint>

namespace mpixx::detail {

/// Names a process among all jobs that may ever meet.
struct process_id {
  std::uint32_t job = 0;
  std::int32_t rank = 0;

  [[nodiscard]] std::uint64_t bits() const noexcept {
    return std::uint64_t{job} << 32 | static_cast<std::uint32_t>(rank);
  }
  friend auto operator<=>(const process_id&, const process_id&) = default;
};

}  // namespace mpixx::detail
