/* ranks: 3 */
/* A wildcard receive that got a message never reports itself cancelled. One that
 * got none can be cancelled, and takes nothing from the messages sent later. */
#include <mpi.h>
#include <stdio.h>

#define CHECK(ok) \
  ((ok) ? 0 : (printf("line %d: %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

enum { EACH = 20, POSTED = 2 * EACH + 10 };

int main(int argc, char** argv) {
  int rank, values[POSTED], cancelled;
  MPI_Request requests[POSTED];
  MPI_Status statuses[POSTED];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; rank == 0 && i < POSTED; i++)
    MPI_Recv_init(&values[i], 1, MPI_INT, MPI_ANY_SOURCE, 4, MPI_COMM_WORLD, &requests[i]);
  for (int round = 0; round < 3; round++) {
    for (int i = 0; rank == 0 && i < POSTED; i++) {
      int slot = round % 2 ? POSTED - 1 - i : i;
      values[slot] = -1;
      MPI_Start(&requests[slot]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; rank && i < EACH; i++)
      MPI_Ssend(&(int){1000 * round + 100 * rank + i}, 1, MPI_INT, 0, 4, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank) continue;
    for (int i = 0; i < POSTED; i++)
      if (round == 2 || (round ? POSTED - 1 - i : i) >= 2 * EACH) MPI_Cancel(&requests[i]);
    MPI_Waitall(POSTED, requests, statuses);
    for (int i = 0, next[3] = {0}; i < POSTED; i++) {
      int slot = round % 2 ? POSTED - 1 - i : i, from = statuses[slot].MPI_SOURCE;
      MPI_Test_cancelled(&statuses[slot], &cancelled);
      CHECK(!cancelled == (i < 2 * EACH));
      if (cancelled)
        CHECK(values[slot] == -1);
      else
        CHECK((from == 1 || from == 2) && values[slot] == 1000 * round + 100 * from + next[from]++);
    }
  }
  for (int i = 0; rank == 0 && i < POSTED; i++) MPI_Request_free(&requests[i]);
  return MPI_Finalize();
}
