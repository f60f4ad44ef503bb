/* ranks: 3 */
/* says: rank 1: MPI_Abort: .* 42 */
/* One rank aborts while the others wait for it. */
#include <mpi.h>

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1) MPI_Abort(MPI_COMM_WORLD, 42);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
