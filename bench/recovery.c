/* Times recovery, from the moment at which a rank kills itself until the last survivor has finished
 * an allreduce on the shrunken communicator. The ranks must share a host, whose clock they compare.
 * Prints that time in microseconds. With an argument, nobody revokes.
 *
 *   mpiexec --with-ft ulfm -n 8 ./recovery */
#include <mpi.h>

#include <signal.h>
#include <stdio.h>
#include <time.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return 1e6 * (double)time.tv_sec + 1e-3 * (double)time.tv_nsec;
}

int main(int argc, char** argv) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm rest = MPI_COMM_NULL;
  int rank = 0;
  int size = 0;
  int survivors = 0;
  const int one = 1;
  MPI_Init(&argc, &argv);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  for (int warming = 0; warming < 100; ++warming) MPI_Barrier(comm);

  double death = now() + 2e4;
  MPI_Bcast(&death, 1, MPI_DOUBLE, size / 2, comm);
  if (rank == size / 2) {
    while (now() < death) continue;
    (void)raise(SIGKILL);
  }
  if (MPI_Allreduce(&one, &survivors, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS) return 1;
  if (argc == 1) MPIX_Comm_revoke(comm);
  MPIX_Comm_shrink(comm, &rest);
  MPI_Allreduce(&one, &survivors, 1, MPI_INT, MPI_SUM, rest);
  const double taken = now() - death;

  double longest = 0;
  MPI_Reduce(&taken, &longest, 1, MPI_DOUBLE, MPI_MAX, 0, rest);
  if (rank == 0 && survivors == size - 1) printf("%.0f\n", longest);
  MPI_Finalize();
  return survivors != size - 1;
}
