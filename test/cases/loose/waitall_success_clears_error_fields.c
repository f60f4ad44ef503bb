/* ranks: 2 */
/* Loose, the standard says that the field is left alone: after an MPI_Waitall that succeeds,
   MPI_ERROR of a status is MPI_SUCCESS. */
#include <mpi.h>
#include <stdio.h>

#define CHECK(ok) \
  ((ok) ? 0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

int main(int argc, char** argv) {
  int rank, got;
  MPI_Request requests[2];
  MPI_Status statuses[2] = {{.MPI_ERROR = 77}, {.MPI_ERROR = 77}};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Irecv(&got, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Waitall(2, requests, statuses);
  CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[1].MPI_ERROR == MPI_SUCCESS);
  return MPI_Finalize();
}
