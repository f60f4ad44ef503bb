/* ranks: 2 */
/* A quiet rank closes its standard streams before MPI_Init, and still prints. Those writes must
   reach nothing of the library's. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char** argv) {
  static char noise[1 << 16];
  int rank, sum, wrong = 0;
  close(0), close(1), close(2);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  memset(noise, 'x', sizeof noise);
  for (int step = 0; step < 100; step++) {
    for (int stream = 1; stream <= 2; stream++) (void)!write(stream, noise, sizeof noise);
    MPI_Allreduce(&step, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    wrong |= sum != 2 * step;
  }
  MPI_Finalize();
  return wrong;
}
