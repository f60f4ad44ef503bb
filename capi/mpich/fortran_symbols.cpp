// The procedures behind MPI_Sizeof and the comparison of handles in MPICH's modules.

// Each type has one procedure for a scalar, and one for an array.
#define MPIXX_SIZEOF(type, bytes)                                                 \
  void __mpi_sizeofs_MOD_mpi_sizeof_##type(void* /*x*/, int* size, int* ierror) { \
    *size = (bytes);                                                              \
    *ierror = 0;                                                                  \
  }                                                                               \
  [[gnu::alias("__mpi_sizeofs_MOD_mpi_sizeof_" #type)]] void                      \
  __mpi_sizeofs_MOD_mpi_sizeof_##type##v(void*, int*, int*)

// The module `mpi` compares two handles, and `mpi_f08` a handle and an integer.
#define MPIXX_COMPARISON(kind, test)                                     \
  [[gnu::alias(#test)]] decltype(test) __mpi_constants_MOD_##kind##test, \
      __mpi_f08_types_MOD_mpi_##kind##_f08_##test##_f,                   \
      __mpi_f08_types_MOD_mpi_##kind##_f_##test##_f08
#define MPIXX_COMPARISONS(kind) \
  MPIXX_COMPARISON(kind, eq);   \
  MPIXX_COMPARISON(kind, neq)

extern "C" {
static int eq(const int* left, const int* right) { return *left == *right ? 1 : 0; }
static int neq(const int* left, const int* right) { return 1 - eq(left, right); }
MPIXX_COMPARISONS(comm);
MPIXX_COMPARISONS(datatype);
MPIXX_COMPARISONS(errhandler);
MPIXX_COMPARISONS(file);
MPIXX_COMPARISONS(group);
MPIXX_COMPARISONS(info);
MPIXX_COMPARISONS(message);
MPIXX_COMPARISONS(op);
MPIXX_COMPARISONS(request);
MPIXX_COMPARISONS(session);
MPIXX_COMPARISONS(win);

MPIXX_SIZEOF(ch, 1);
MPIXX_SIZEOF(ch1, 1);
MPIXX_SIZEOF(cx, 8);
MPIXX_SIZEOF(cx8, 8);
MPIXX_SIZEOF(cx16, 16);
MPIXX_SIZEOF(d, 8);
MPIXX_SIZEOF(i, 4);
MPIXX_SIZEOF(i1, 1);
MPIXX_SIZEOF(i2, 2);
MPIXX_SIZEOF(i4, 4);
MPIXX_SIZEOF(i8, 8);
MPIXX_SIZEOF(l, 4);
MPIXX_SIZEOF(l4, 4);
MPIXX_SIZEOF(r, 4);
MPIXX_SIZEOF(r4, 4);
MPIXX_SIZEOF(r8, 8);
}
