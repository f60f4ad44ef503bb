/* ranks: 2 */
/* says: MPI_DOUBLE & MPI_INT */
/* The type signatures of a send and its receive differ. Needs MPIXX_CHECK=1. */
#include <mpi.h>

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double sent = 1.5;
  int received[2];
  if (rank == 0)
    MPI_Send(&sent, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
  else
    MPI_Recv(received, 2, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
