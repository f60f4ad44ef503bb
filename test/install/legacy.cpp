// Prints the language standard that it was built with, once per job, through the C API.
#include <mpi.h>

#include <iostream>

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) std::cout << __cplusplus << '\n';
  return MPI_Finalize();
}
