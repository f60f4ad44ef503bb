/* ranks: 2 */
/* A receive is matched however many unmatched sends were started before its own. */
#include <mpi.h>

enum { BACKLOG = 20000, INTS = 256 };
static int sent[BACKLOG][INTS];
static MPI_Request requests[BACKLOG];

int main(int argc, char** argv) {
  int rank, wrong = 0, got[INTS] = {0};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    for (int i = 0; i < BACKLOG; i++) {
      sent[i][INTS - 1] = i;
      MPI_Isend(sent[i], INTS, MPI_INT, 1, i == BACKLOG - 1, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(BACKLOG, requests, MPI_STATUSES_IGNORE);
  } else {
    for (int i = -1; i < BACKLOG - 1; i++) {
      MPI_Recv(got, INTS, MPI_INT, 0, i < 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      wrong |= got[INTS - 1] != (i + BACKLOG) % BACKLOG;
    }
  }
  MPI_Finalize();
  return wrong;
}
