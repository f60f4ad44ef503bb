/* ranks: 2 */
/* checked: deadlock & buffered */
/* Unsafe by the standard, as it relies on buffering: both ranks send 50,000 messages of 1 KiB
   before either receives. */
#include <mpi.h>
#include <stdio.h>

#define CHECK(ok) \
  ((ok) ? 0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

int main(int argc, char** argv) {
  enum { messages = 50000 };
  int rank, data[256] = {0};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (data[0] = 0; data[0] < messages; data[0]++)
    MPI_Send(data, 256, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
  for (int i = 0; i < messages; i++) {
    MPI_Recv(data, 256, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(data[0] == i);
  }
  return MPI_Finalize();
}
