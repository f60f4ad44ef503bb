// Wraps a program's reduction functions and generalised requests for the core.
#pragma once

#include "capi/handles.hpp"

namespace mpixx::capi {

reduction user_reduction(MPI_User_function* function, bool commutative);
reduction user_reduction(MPI_User_function_c* function, bool commutative);

/// The functions may be null.
MPI_Request start_user_request(MPI_Grequest_query_function* on_query,
                               MPI_Grequest_free_function* on_free,
                               MPI_Grequest_cancel_function* on_cancel, void* extra_state);
/// This may come after MPI_Request_free, through a copy of the handle.
void complete_user_request(MPI_Request handle);

}  // namespace mpixx::capi
