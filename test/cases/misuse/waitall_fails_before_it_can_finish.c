/* ranks: 1 */
/* says: MPI_Waitall: request 0: .*truncat */
/* A fatal error is reported at once, although a later request never completes. */
#include <mpi.h>

int main(int argc, char** argv) {
  int two[2] = {1, 2}, one, never;
  MPI_Request requests[2];
  MPI_Init(&argc, &argv);
  MPI_Irecv(&one, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(&never, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &requests[1]);
  MPI_Send(two, 2, MPI_INT, 0, 0, MPI_COMM_WORLD);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  return MPI_Finalize();
}
