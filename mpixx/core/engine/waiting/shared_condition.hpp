// What other processes of this machine make true by writing to shared memory, with no packet.
#pragma once

#include "mpixx/core/engine/waiting/wait_account.hpp"

namespace mpixx::detail {

/// The lane is held.
class shared_condition {
 public:
  virtual bool holds() noexcept = 0;
  /// Names the processes that have yet to write, for a report of deadlock.
  virtual void explain(wait_account& account) const = 0;

 protected:
  ~shared_condition() = default;
};

}  // namespace mpixx::detail
