/* ranks: 1 */
/* says: rank 0: MPI_Barrier: called after MPI_Finalize */
/* No error handler that the program set applies once MPI has ended. */
#include <mpi.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Finalize();
  MPI_Barrier(MPI_COMM_WORLD);
  return 0;
}
