/* ranks: 3 */
/* checked: not valid MPI|own block */
/* Loose, not valid MPI: each rank gives MPI_Scatterv the capacity of its buffer as the receive
   count, and gets its shorter share with the rest untouched. */
#include <mpi.h>
#include <stdio.h>

#define CHECK(ok) \
  ((ok) ? 0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

int main(int argc, char** argv) {
  int rank, all[6] = {10, 20, 21, 30, 31, 32}, counts[3] = {1, 2, 3}, starts[3] = {0, 1, 3},
            mine[16];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < 16; i++) mine[i] = -1;
  MPI_Scatterv(all, counts, starts, MPI_INT, mine, 16, MPI_INT, 0, MPI_COMM_WORLD);
  for (int i = 0; i < 16; i++) CHECK(mine[i] == (i <= rank ? 10 * (rank + 1) + i : -1));
  return MPI_Finalize();
}
