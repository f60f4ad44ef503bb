// What programs built for MPICH import besides the standard's functions.
#include "capi/chapters/errors.hpp"
#include "capi/convert/predefined.hpp"

namespace {

using mpixx::capi::datatypes;

/// MPIX_C_FLOAT16, which mpi4py uses for NumPy's float16, and MPIX_BFLOAT16. The core has no
/// arithmetic for the second, so it is two bytes.
[[gnu::constructor]] void define_short_floats() {
  datatypes::define(0x4c000246, mpixx::predefined::real2);
  const auto bfloat = mpixx::datatype::contiguous(2, mpixx::predefined::byte).commit();
  datatypes::object_of(bfloat).handle = 0x4c00024c;
  datatypes::object_of(bfloat).name = "MPIX_BFLOAT16";
  datatypes::define(0x4c00024c, bfloat);
}

/// MPI::ERRORS_THROW_EXCEPTIONS. MPICH's C++ bindings throw once the call has returned its error.
[[gnu::constructor]] void define_throwing_handler() {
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

/// Many C++ programs are linked to MPICH's libmpicxx without using it, and it does not load without
/// these hooks. Their arguments differ from one release to the next.
static void refuse_cxx_callback() {
  mpixx::capi::end_job("libmpicxx",
                       "a callback of the C++ bindings, which MPI-3 removed, cannot run on mpixx\n"
                       "  make the operation, key or error handler with the C function",
                       MPI_ERR_UNSUPPORTED_OPERATION);
}
[[gnu::alias("refuse_cxx_callback")]] decltype(refuse_cxx_callback) MPII_Errhandler_set_cxx,
    MPII_Keyval_set_proxy, MPII_Op_set_cxx, MPIX_Comm_create_errhandler_x,
    MPIX_File_create_errhandler_x, MPIX_Op_create_x, MPIX_Win_create_errhandler_x;

}  // extern "C"
