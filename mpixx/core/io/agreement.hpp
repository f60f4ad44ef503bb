// Makes the ranks of a collective call on a file all succeed or all fail.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <string_view>

#include "mpixx/comm/detail/collectives.hpp"
#include "mpixx/core/io/file_state.hpp"

namespace mpixx::detail {

/// Holds back a rank's error until the others have heard of it.
class shared_outcome {
 public:
  explicit shared_outcome(int rank) noexcept : rank_{rank} {}

  /// Does nothing after a failure.
  void attempt(const std::function<void()>& work);
  [[nodiscard]] bool failed() const noexcept { return worst_ != 0; }

  /// The collective that tells everyone.
  collective::allreduce exchange() noexcept;
  /// Throws this rank's error, or else one with the class and the cause of another rank's.
  void raise(const system_file& file) const;

 private:
  int rank_;
  std::int64_t worst_ = 0;  ///< From the top: an error class, any `errno`, and a rank.
  std::exception_ptr own_;
};

/// Runs `work` on every rank, and returns when all have finished it.
void together(comm_state& comm, const system_file& file, const std::function<void()>& work);
void together(file_state& file, const std::function<void()>& work);

/// Refuses ranks that pass different values. No rank returns before all have called.
void require_same(comm_state& comm, std::int64_t value, std::string_view what);

/// Whether every rank passes true.
bool holds_for_all(comm_state& comm, bool mine);

/// Begins a blocking collective call: earlier collective accesses must not mix with it.
void finish_collective_accesses(file_state& file);

}  // namespace mpixx::detail
