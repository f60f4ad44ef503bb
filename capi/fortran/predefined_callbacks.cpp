// The attribute and conversion callbacks that the standard predefines, as Fortran procedures.
#include <cstdint>

namespace {

template <class Integer>
void duplicate(const Integer* in, Integer* out, int* flag, int* ierror) {
  *out = *in;
  *flag = 1;
  *ierror = 0;
}

}  // namespace

// Each kind of object has its own name for a callback; the last is that in MPICH's mpi_f08.
#define MPIXX_ALSO(symbol, original)                                             \
  [[gnu::weak, gnu::alias(#original)]] decltype(original) symbol##_, symbol##__, \
      __mpi_f08_callbacks_MOD_##symbol

extern "C" {

static void copy_address(void* /*owner*/, void* /*keyval*/, void* /*extra_state*/,
                         const std::intptr_t* in, std::intptr_t* out, int* flag, int* ierror) {
  duplicate(in, out, flag, ierror);
}
MPIXX_ALSO(mpi_comm_dup_fn, copy_address);
MPIXX_ALSO(mpi_type_dup_fn, copy_address);
MPIXX_ALSO(mpi_win_dup_fn, copy_address);

static void copy_integer(void* /*owner*/, void* /*keyval*/, void* /*extra_state*/, const int* in,
                         int* out, int* flag, int* ierror) {
  duplicate(in, out, flag, ierror);
}
MPIXX_ALSO(mpi_dup_fn, copy_integer);

static void copy_nothing(void* /*owner*/, void* /*keyval*/, void* /*extra_state*/, void* /*in*/,
                         void* /*out*/, int* flag, int* ierror) {
  *flag = *ierror = 0;
}
MPIXX_ALSO(mpi_null_copy_fn, copy_nothing);
MPIXX_ALSO(mpi_comm_null_copy_fn, copy_nothing);
MPIXX_ALSO(mpi_type_null_copy_fn, copy_nothing);
MPIXX_ALSO(mpi_win_null_copy_fn, copy_nothing);

static void delete_nothing(void* /*owner*/, void* /*keyval*/, void* /*value*/,
                           void* /*extra_state*/, int* ierror) {
  *ierror = 0;
}
MPIXX_ALSO(mpi_null_delete_fn, delete_nothing);
MPIXX_ALSO(mpi_comm_null_delete_fn, delete_nothing);
MPIXX_ALSO(mpi_type_null_delete_fn, delete_nothing);
MPIXX_ALSO(mpi_win_null_delete_fn, delete_nothing);

/// This function is never called, since `procedure` in arguments.hpp knows it by its address.
static void no_conversion() {}
MPIXX_ALSO(mpi_conversion_fn_null, no_conversion);
MPIXX_ALSO(mpi_conversion_fn_null_c, no_conversion);

}  // extern "C"
