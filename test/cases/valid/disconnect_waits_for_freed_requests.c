/* ranks: 2 */
/* After MPI_Comm_disconnect, transfers whose requests were freed are complete on both sides. */
#include <mpi.h>
#include <string.h>

static char data[8 << 20];

int main(void) {
  MPI_Init(NULL, NULL);
  int rank;
  MPI_Comm comm;
  MPI_Request request;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  if (rank == 0) {
    memset(data, 7, sizeof data);
    MPI_Isend(data, sizeof data, MPI_CHAR, 1, 0, comm, &request);
  } else {
    MPI_Irecv(data, sizeof data, MPI_CHAR, 0, 0, comm, &request);
  }
  MPI_Request_free(&request);
  MPI_Comm_disconnect(&comm);
  if (rank == 0) memset(data, 0, sizeof data);
  if (rank == 1 && (data[sizeof data - 1] != 7 || memchr(data, 0, sizeof data) != NULL)) {
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
  return 0;
}
