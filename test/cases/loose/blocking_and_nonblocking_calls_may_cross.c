/* ranks: 3 */
/* checked: disagree & MPI_Iallreduce & MPI_Bcast */
/* Loose, not valid MPI: ranks start a nonblocking collective on different sides of a blocking one.
 */
#include <mpi.h>
#include <stdio.h>

#define CHECK(ok) \
  ((ok) ? 0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

int main(int argc, char** argv) {
  int rank, value, sum;
  MPI_Request request;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  value = rank == 0 ? 5 : 0;
  if (rank != 0) MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
  if (rank == 0) MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(value == 5 && sum == 3);
  return MPI_Finalize();
}
