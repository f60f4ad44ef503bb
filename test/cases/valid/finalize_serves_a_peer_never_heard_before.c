/* ranks: 2 */
/* A rank that is already in MPI_Finalize still answers a peer's first message. */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char** argv) {
  int rank, cancelled = 1;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1) {
    MPI_Request request;
    MPI_Status status;
    usleep(100000);
    MPI_Issend(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
  }
  MPI_Finalize();
  return !cancelled;
}
