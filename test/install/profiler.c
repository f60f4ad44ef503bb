/* A profiling library in C, which prints the calls that it sees. */
#include <mpi-ext.h>
#include <stdio.h>

int MPI_Init(int* argc, char*** argv) {
  printf("init, CUDA %d\n", MPIX_CUDA_AWARE_SUPPORT && MPIX_Query_cuda_support());
  return PMPI_Init(argc, argv);
}

int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  printf("broadcast of %d\n", type == MPI_INTEGER && comm == MPI_COMM_WORLD ? *(int*)data : -1);
  return PMPI_Bcast(data, count, type, root, comm);
}

int MPI_Finalize(void) {
  puts("finalize");
  return PMPI_Finalize();
}
