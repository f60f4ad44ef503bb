/* ranks: 3 */
/* checked: disagree & MPI_Bcast */
/* Loose, not valid MPI: a broadcast of no elements that only some ranks call leaves later
   collectives in step. */
#include <mpi.h>
#include <stdio.h>

#define CHECK(ok) \
  ((ok) ? 0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

int main(int argc, char** argv) {
  int rank, value;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank != 0) MPI_Bcast(&value, 0, MPI_INT, 0, MPI_COMM_WORLD);
  value = rank == 0 ? 5 : 0;
  MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
  CHECK(value == 5);
  return MPI_Finalize();
}
