// The check of its communicator that every algorithm begins with.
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

}  // namespace mpixx::detail
