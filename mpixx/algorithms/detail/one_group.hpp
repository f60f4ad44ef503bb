// How an algorithm takes the communicator that it is given.
#pragma once

#include <string>

#include "mpixx/mpixx.hpp"

namespace mpixx::detail {

inline const communicator& one_group(const communicator& comm, const char* algorithm) {
  if (comm.is_inter()) {
    throw error{errc::comm, std::string{algorithm} +
                                " works within one group, and this is an intercommunicator\n"
                                "  merge() joins its two groups"};
  }
  return comm;  // NOLINT(bugprone-return-const-ref-from-parameter): no caller keeps it.
}

/// Collectively makes a duplicate for an algorithm's messages. They end with a `process_failure`
/// once any member has failed, or `comm` is revoked.
[[nodiscard]] communicator private_duplicate(const communicator& comm);

}  // namespace mpixx::detail
