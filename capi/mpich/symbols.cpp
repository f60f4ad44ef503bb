// What programs built for MPICH import besides the standard's functions.
#include "capi/chapters/errors.hpp"
#include "capi/convert/predefined.hpp"
#include "mpixx/core/datatype/derived_type.hpp"

namespace {

/// mpi4py uses MPIX_C_FLOAT16 for NumPy's float16.
[[gnu::constructor]] void define_datatypes() {
  if (!mpixx::capi::is_first_abi()) return;
  mpixx::capi::define_type(0x4c000246, mpixx::predefined::c_float16);
  mpixx::capi::define_type(0x4c00024c, mpixx::predefined::bfloat16);
  mpixx::detail::padding = mpixx::detail::padding_rule::mpich;
}

/// MPI::ERRORS_THROW_EXCEPTIONS. MPICH's C++ bindings throw once the call has returned its error.
[[gnu::constructor]] void define_throwing_handler() {
  if (!mpixx::capi::is_first_abi()) return;
  mpixx::capi::define_error_handler(0x54000002, mpixx::detail::error_handler::action::return_code);
}

}  // namespace

extern "C" {

// MPICH's header declares these constants as variables, and ours as macros.
extern int* const unweighted asm("MPI_UNWEIGHTED") = MPI_UNWEIGHTED;
extern int* const weights_empty asm("MPI_WEIGHTS_EMPTY") = MPI_WEIGHTS_EMPTY;
extern void* const all_handles asm("MPI_T_PVAR_ALL_HANDLES") = MPI_T_PVAR_ALL_HANDLES;

/// MPI_COMM_DUP_FN and its like.
int MPIR_Dup_fn(MPI_Comm /*owner*/, int /*keyval*/, void* /*extra_state*/, void* in, void* out,
                int* flag) {
  *static_cast<void**>(out) = in;
  *flag = 1;
  return MPI_SUCCESS;
}

int MPIX_Query_hip_support() { return 0; }
int MPIX_Query_ze_support() { return 0; }

int MPIX_GPU_query_support(int gpu_type, int* is_supported) {
  constexpr int cuda = 0;
  *is_supported = gpu_type == cuda ? PMPIX_Query_cuda_support() : 0;
  return MPI_SUCCESS;
}

// PETSc does not load without these. No communicator here has a stream, so they act at once.
int MPIX_Isend_enqueue(const void* data, int count, MPI_Datatype type, int to, int tag,
                       MPI_Comm comm, MPI_Request* request) {
  return PMPI_Isend(data, count, type, to, tag, comm, request);
}
int MPIX_Irecv_enqueue(void* data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
                       MPI_Request* request) {
  return PMPI_Irecv(data, count, type, from, tag, comm, request);
}
int MPIX_Waitall_enqueue(int count, MPI_Request* requests, MPI_Status* statuses) {
  return PMPI_Waitall(count, requests, statuses);
}

}  // extern "C"
