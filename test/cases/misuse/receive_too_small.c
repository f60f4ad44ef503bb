/* ranks: 2 */
/* says: MPI_Recv & truncat & 400|100 */
/* A message of 100 integers meets a buffer for 10. */
#include <mpi.h>

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int values[100] = {0};
  if (rank == 0)
    MPI_Send(values, 100, MPI_INT, 1, 0, MPI_COMM_WORLD);
  else
    MPI_Recv(values, 10, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
