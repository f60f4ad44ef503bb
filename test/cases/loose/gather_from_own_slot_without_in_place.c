/* ranks: 2 */
/* checked: MPI_Gather & MPI_IN_PLACE */
/* Loose, not valid MPI: the root gathers from its own slot of the result, without
   MPI_IN_PLACE. */
#include <mpi.h>
#include <stdio.h>

#define CHECK(ok) \
  ((ok) ? 0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

int main(int argc, char** argv) {
  int rank, all[2];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  all[rank] = 5 + rank;
  MPI_Gather(&all[rank], 1, MPI_INT, all, 1, MPI_INT, 0, MPI_COMM_WORLD);
  CHECK(rank != 0 || (all[0] == 5 && all[1] == 6));
  return MPI_Finalize();
}
