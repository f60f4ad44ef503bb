/* ranks: 3 */
/* says: rank 1 & SIGKILL|signal 9 */
/* One rank is killed while the others wait for it. */
#include <mpi.h>
#include <signal.h>

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1) raise(SIGKILL);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
