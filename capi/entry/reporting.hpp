// Chooses the error handler that the standard prescribes for a call that has failed.
//
// An entry point of C or Fortran ends with one of these while it handles an exception, and returns
// the code that it gives. An error whose object is not valid counts as an error of no object.
#pragma once

#include <mpi.h>

#include "mpixx/error.hpp"

namespace mpixx::capi {

/// An error of an argument that is wrong whatever object the call is on. It is that object's only
/// if the program chose the object's handler.
struct stray_error : error {
  using error::error;
};

[[gnu::cold]] int report(const char* call);
[[gnu::cold]] int report_on_comm(const char* call, MPI_Comm comm);
[[gnu::cold]] int report_on_win(const char* call, MPI_Win win);
[[gnu::cold]] int report_on_session(const char* call, MPI_Session session);

/// An error of no valid file goes to the handler of MPI_FILE_NULL.
[[gnu::cold]] int report_on_file(const char* call, MPI_File file);
inline int report_on_null_file(const char* call, const char* /*name*/) {
  return report_on_file(call, MPI_FILE_NULL);
}

/// These two serve the calls that are given the error handler of the object that they make.
[[gnu::cold]] int report_on_comm_errhandler(const char* call, MPI_Errhandler handler);
[[gnu::cold]] int report_on_session_errhandler(const char* call, MPI_Errhandler handler);

/// Reads a handle that is passed by address. A null address gives 0, which is no object's handle.
template <class Handle>
Handle value_at(const Handle* address) noexcept {
  return address != nullptr ? *address : Handle{};
}

}  // namespace mpixx::capi
