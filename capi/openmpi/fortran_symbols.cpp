// The sentinels of Open MPI's Fortran bindings, and the procedures behind its MPI_Sizeof.
#include <array>

// Each type has a procedure for every rank of array, and a twin of that for profilers.
#define MPIXX_RANK(type, rank) mpi_sizeof_##type##_##rank##_, pmpi_sizeof_##type##_##rank##_
#define MPIXX_SIZEOF(type, bytes)                                                                \
  static void size_of_##type(void* /*x*/, int* size, int* ierror) {                              \
    *size = (bytes);                                                                             \
    if (ierror != nullptr) *ierror = 0;                                                          \
  }                                                                                              \
  [[gnu::alias("size_of_" #type)]] decltype(size_of_##type) MPIXX_RANK(type, scalar),            \
      MPIXX_RANK(type, r1), MPIXX_RANK(type, r2), MPIXX_RANK(type, r3), MPIXX_RANK(type, r4),    \
      MPIXX_RANK(type, r5), MPIXX_RANK(type, r6), MPIXX_RANK(type, r7), MPIXX_RANK(type, r8),    \
      MPIXX_RANK(type, r9), MPIXX_RANK(type, r10), MPIXX_RANK(type, r11), MPIXX_RANK(type, r12), \
      MPIXX_RANK(type, r13), MPIXX_RANK(type, r14), MPIXX_RANK(type, r15)

extern "C" {
// These are common blocks, so a program that uses one has its own, which then serves everyone.
int mpi_fortran_bottom_, mpi_fortran_in_place_, mpi_fortran_errcodes_ignore_;
int mpi_fortran_unweighted_, mpi_fortran_weights_empty_, mpi_fortran_buffer_automatic_;
std::array<int, 6> mpi_fortran_status_ignore_, mpi_fortran_statuses_ignore_;
char mpi_fortran_argv_null_, mpi_fortran_argvs_null_;

MPIXX_SIZEOF(character, 1);
MPIXX_SIZEOF(logical, 4);
MPIXX_SIZEOF(int8, 1);
MPIXX_SIZEOF(int16, 2);
MPIXX_SIZEOF(int32, 4);
MPIXX_SIZEOF(int64, 8);
MPIXX_SIZEOF(real32, 4);
MPIXX_SIZEOF(real64, 8);
MPIXX_SIZEOF(real128, 16);
MPIXX_SIZEOF(complex32, 8);
MPIXX_SIZEOF(complex64, 16);
MPIXX_SIZEOF(complex128, 32);
}
