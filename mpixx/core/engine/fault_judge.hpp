// How operations learn that a failure or a revocation keeps them from completing.
#pragma once

#include <cstdint>
#include <exception>

#include "mpixx/core/base/process_id.hpp"

namespace mpixx::detail {

class envelope;
struct comm_state;

/// core/fault implements this. A lane has none until the first failure or revocation, so each hook
/// costs one test of a pointer. An *obstacle* is the error that an operation must end with, or null
/// if the operation may go on. Contexts are this process's own. The lane is held.
class fault_judge {
 public:
  /// For a receive or a probe that no message has matched.
  virtual std::exception_ptr obstacle_to_receive(const envelope& pattern) noexcept = 0;
  /// For a probe. A message that has come is found in spite of its sender's failure, but not of a
  /// revocation.
  std::exception_ptr obstacle_to_match(const envelope& pattern, bool has_come) noexcept;
  /// For anything that involves one other process.
  virtual std::exception_ptr obstacle_to_reach(std::uint32_t context,
                                               process_id other) noexcept = 0;
  /// For anything that involves no particular process: only revocation stands in its way.
  virtual std::exception_ptr obstacle_to_use(std::uint32_t context) noexcept = 0;
  /// For a collective that is about to start, under the contexts of `members` or of its parent.
  virtual std::exception_ptr obstacle_to_start(const comm_state& members,
                                               std::uint32_t context) noexcept = 0;
  /// For a collective that has started. A member that has failed may have done its part, so the
  /// call gets a short time to finish before that counts as an obstacle.
  virtual std::exception_ptr obstacle_to_finish(const comm_state& members,
                                                std::uint32_t context) noexcept = 0;

  /// Gives the error of an operation that a failure has cut short.
  virtual std::exception_ptr failure_of(std::uint32_t context) noexcept = 0;
  /// Gives the error that leaves a receive from any source pending, while a failure has not been
  /// acknowledged.
  virtual std::exception_ptr stall_of_wildcard(std::uint32_t context) noexcept = 0;
  [[nodiscard]] virtual bool has_failed(process_id other) const noexcept = 0;
  /// Has every pending operation look for its obstacle again, at the next poll.
  virtual void review_soon() noexcept = 0;
  /// Follows the arrival of an unexpected message, which no receive may ever be able to take.
  virtual void screen(const envelope& message) = 0;

 protected:
  ~fault_judge() = default;
};

}  // namespace mpixx::detail
