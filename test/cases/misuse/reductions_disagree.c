/* ranks: 2 */
/* says: MPI_SUM & MPI_MAX */
/* Ranks pass different operations to one reduction. Needs MPIXX_CHECK=1. */
#include <mpi.h>

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int value = rank + 1;
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, rank ? MPI_MAX : MPI_SUM, MPI_COMM_WORLD);
  return MPI_Finalize();
}
