/* ranks: 2 */
/* Wildcards, probes and cancels find their message among 200,000, newest first. If each searched
   the backlog, this would not end within its time limit. */
#include <mpi.h>
#include <stdio.h>

#define CHECK(ok) \
  ((ok) ? 0 : (printf("line %d: %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

enum { MESSAGES = 200000 };
static int rank, values[MESSAGES];
static MPI_Request requests[MESSAGES];

static void cancel_newest_first(void) {
  for (int i = MESSAGES - 1, cancelled; i >= 0; i--) {
    MPI_Status status;
    MPI_Cancel(&requests[i]);
    if (i % 1000 != 0) continue;
    for (int done = i; done < i + 1000; done++) {
      MPI_Wait(&requests[done], &status);
      MPI_Test_cancelled(&status, &cancelled);
      CHECK(cancelled);
    }
  }
}

int main(int argc, char** argv) {
  MPI_Comm other;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_dup(MPI_COMM_WORLD, &other);
  for (int tag = 0; rank == 1 && tag < MESSAGES; tag++) {
    MPI_Send(&tag, 1, MPI_INT, 0, tag, MPI_COMM_WORLD);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  for (int tag = MESSAGES - 1, value, found; rank == 0 && tag >= 0; tag--) {
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, other, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
    MPI_Iprobe(0, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(value == tag);
  }

  for (int i = 0; i < MESSAGES; i++) MPI_Irecv(&values[i], 1, MPI_INT, 0, 0, other, &requests[i]);
  cancel_newest_first();
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; rank == 0 && i < MESSAGES; i++) {
    MPI_Issend(&values[i], 1, MPI_INT, 1, 0, other, &requests[i]);
  }
  if (rank == 0) cancel_newest_first();
  MPI_Comm_free(&other);
  return MPI_Finalize();
}
