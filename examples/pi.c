// Integrates 4 / (1 + x^2) from 0 to 1, which is pi, through the standard's C interface.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  int strips = rank == 0 ? 1000000 : 0;
  MPI_Bcast(&strips, 1, MPI_INT, 0, MPI_COMM_WORLD);

  double area = 0;
  for (int strip = rank; strip < strips; strip += size) {
    const double x = (strip + 0.5) / strips;
    area += 4 / (1 + x * x) / strips;
  }
  MPI_Allreduce(MPI_IN_PLACE, &area, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);

  if (rank == 0) printf("pi: %.10f on %d ranks\n", area, size);
  MPI_Finalize();
  const double error = area - 3.141592653589793;
  return error > -1e-9 && error < 1e-9 ? 0 : 1;
}
