// Copies straight to and from the private memory of another process of this machine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace mpixx::detail {

/// What a process shows of itself, so that others can copy to and from its memory.
struct process_identity {
  /// Describes the calling process. The proof's page lasts as long as the process.
  static process_identity prove();

  /// In another PID namespace this number may name any process. The right one has the complement of
  /// the random `signature` at `proof_address`, in memory that no other process shares or inherits.
  std::int32_t pid;
  std::uint64_t proof_address;
  std::uint64_t signature;
};

/// Yama, seccomp or a PID namespace may stand in the way, and each copy then returns false.
class direct_copier {
 public:
  explicit direct_copier(const process_identity& other) noexcept : other_{&other} {}

  bool read(std::uint64_t address, std::span<std::byte> to) noexcept;
  bool write(std::span<const std::byte> from, std::uint64_t address) noexcept;

 private:
  bool is_reachable() noexcept;

  const process_identity* other_;
  std::optional<bool> reachable_;
};

}  // namespace mpixx::detail
