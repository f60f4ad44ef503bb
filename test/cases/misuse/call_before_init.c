/* ranks: 2 */
/* says: mpixx: MPI_Comm_rank: called before MPI_Init */
/* A program forgets to initialise MPI. */
#include <mpi.h>

int main(void) {
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return 0;
}
