// MPI_Sizeof as the procedures that MPICH's module `mpi` has for it, under both its spellings.

// For a scalar and for an array.
#define MPIXX_SIZEOF(type, bytes)                                                 \
  void __mpi_sizeofs_MOD_mpi_sizeof_##type(void* /*x*/, int* size, int* ierror) { \
    *size = (bytes);                                                              \
    *ierror = 0;                                                                  \
  }                                                                               \
  [[gnu::alias("__mpi_sizeofs_MOD_mpi_sizeof_" #type)]] void                      \
  __mpi_sizeofs_MOD_mpi_sizeof_##type##v(void*, int*, int*)

extern "C" {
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
