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
class collective_error {
 public:
  explicit collective_error(int rank) noexcept : rank_{rank} {}

  /// Runs `work` and keeps its error, unless earlier work has failed.
  void attempt(const std::function<void()>& work);
  [[nodiscard]] bool failed() const noexcept { return worst_ != 0; }

  /// The allreduce that tells every rank of the worst error.
  collective::allreduce exchange() noexcept;
  /// Throws this rank's error, or else one with the class and the cause of another rank's.
  void raise(const system_file& file) const;
  /// Throws this rank's error, if it has one. It serves where the exchange has failed.
  void raise_own() const {
    if (own_) std::rethrow_exception(own_);
  }

 private:
  int rank_;
  std::int64_t worst_ = 0;  ///< From the top bits down: an error class, any `errno`, and a rank.
  std::exception_ptr own_;
};

/// Runs `work` on every rank and returns when all have finished. If it throws on one, all throw.
void run_collectively(comm_state& comm, const system_file& file, const std::function<void()>& work);
void run_collectively(file_state& file, const std::function<void()>& work);

/// Throws if the ranks pass different values. No rank returns before all have called.
void require_same(comm_state& comm, std::int64_t value, std::string_view what);

/// Whether every rank passes true.
bool holds_for_all(comm_state& comm, bool mine);

}  // namespace mpixx::detail
