// The way that an entry point takes under MPIXX_CHECK, MPIXX_PROFILE or ThreadSanitizer: it calls
// itself again from within `inspect`. A plain call pays nothing, as it must ask whether MPI is
// running anyway.
#pragma once

#include <atomic>
#include <type_traits>

#include "capi/chapters/initialization.hpp"
#include "mpixx/core/debug/pending_requests.hpp"
#include "mpixx/type/datatype.hpp"

namespace mpixx::capi {

/// Whether this call is still to be inspected, which the inner call of `inspect` is not. It throws
/// if MPI is not running.
bool must_inspect();

template <class... Parameters>
[[gnu::noinline]] int inspect(const char* name, const void* caller, int (*entry)(Parameters...),
                              std::type_identity_t<Parameters>... arguments) {
  inspected_call call{name, caller};
  const int code = entry(arguments...);
  if (inspecting.checks && code == MPI_SUCCESS) check_buffers(call);
  return code;
}

/// Marks a predefined type that gets a handle as a derived one does, so that it is not reported as
/// leaked.
datatype never_freed(datatype type);

/// Prints which handles the program has not freed. That is no error.
void warn_of_leaked_handles();

}  // namespace mpixx::capi
