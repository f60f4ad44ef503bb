// What programs built for Open MPI import besides the standard's functions and its objects.
#include "capi/convert/predefined.hpp"
#include "mpixx/core/datatype/derived_type.hpp"

namespace mpixx::capi {
namespace {

MPI_Datatype as_datatype(MPIXX_Object& object) { return reinterpret_cast<MPI_Datatype>(&object); }

void define_pair(MPIXX_Object& object, predefined element, const char* name) {
  const datatype pair = datatype::contiguous(2, element).commit();
  datatypes::object_of(pair).handle = bits_of(as_datatype(object));
  datatypes::object_of(pair).name = name;
  datatypes::define(as_datatype(object), pair);
}

[[gnu::constructor]] void define_datatypes() {
  if (!is_first_abi()) return;
  padding = padding_rule::open_mpi;
  define_type(as_datatype(ompi_mpi_short_float), predefined::c_float16);
  define_pair(ompi_mpi_2cplex, predefined::complex, "MPI_2COMPLEX");
  define_pair(ompi_mpi_2dblcplex, predefined::double_complex, "MPI_2DOUBLE_COMPLEX");
}

}  // namespace
}  // namespace mpixx::capi

// Each kind of object has its own name for a predefined callback.
#define MPIXX_CALLBACKS(name, original)                                \
  [[gnu::alias(#original)]] decltype(original) OMPI_C_MPI_##name##_FN, \
      OMPI_C_MPI_COMM_##name##_FN, OMPI_C_MPI_TYPE_##name##_FN, OMPI_C_MPI_WIN_##name##_FN

extern "C" {

static int copy_value(void* /*owner*/, int /*keyval*/, void* /*extra_state*/, void* in, void* out,
                      int* flag) {
  *static_cast<void**>(out) = in;
  *flag = 1;
  return MPI_SUCCESS;
}
MPIXX_CALLBACKS(DUP, copy_value);

static int copy_nothing(void* /*owner*/, int /*keyval*/, void* /*extra_state*/, void* /*in*/,
                        void* /*out*/, int* flag) {
  *flag = 0;
  return MPI_SUCCESS;
}
MPIXX_CALLBACKS(NULL_COPY, copy_nothing);

static int delete_nothing(void* /*owner*/, int /*keyval*/, void* /*value*/, void* /*extra_state*/) {
  return MPI_SUCCESS;
}
MPIXX_CALLBACKS(NULL_DELETE, delete_nothing);

int MPIX_Query_rocm_support() { return 0; }

}  // extern "C"
